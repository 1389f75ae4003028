/* Sources: folders as they are found on disks, array files by name, and files too large to keep in memory. */
#include "tests/data/samples.h"

#include "core/storage/hdf5/hdf5.h"
#include "core/storage/zip.h"
#include "data/sources/byte_file.h"

#include <hdf5.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static void a_folder_keeps_its_cursor_and_its_split_when_it_is_moved_or_grows(void **state)
{
    fixture *test = *state;
    for (int i = 0; i < 20; i++)
        scratch_image(test, arena_format(&test->memory, "here/%s/%d.png", i % 2 ? "a" : "b", i), 1, 1,
                      (uint8_t)i);
    mr_dataset *before =
        mr_dataset_decode_image(mr_dataset_image_folder(test->mr, scratch_path(test, "here")), 1);
    const char *held_out = dataset_text(test, mr_dataset_split(before, 0.5, .validation = true), "x");
    size_t size;
    const void *cursor = mr_iterator_save(mr_iterator_new(before), &size);
    assert_true(file_rename(&test->error, scratch_path(test, "here"), scratch_path(test, "there")));
    mr_dataset *moved = mr_dataset_decode_image(mr_dataset_open(test->mr, scratch_path(test, "there/")), 1);
    assert_true(mr_iterator_accepts(mr_iterator_new(moved), cursor, size));
    scratch_image(test, "there/a/0.png", 1, 1, 99);
    mr_dataset *grown = mr_dataset_decode_image(mr_dataset_open(test->mr, scratch_path(test, "there")), 1);
    assert_false(mr_iterator_accepts(mr_iterator_new(grown), cursor, size));
    assert_yields(test, mr_dataset_split(mr_dataset_skip(grown, 1), 0.5, .validation = true), held_out);
}

static void links_are_followed_unless_they_lead_back(void **state)
{
    fixture *test = *state;
    scratch_image(test, "set/a/1.png", 1, 1, 1);
    scratch_image(test, "set/loose.png", 1, 1, 2);
    scratch_image(test, "elsewhere/3.png", 1, 1, 3);
    assert_int_equal(symlink("..", scratch_path(test, "set/a/up")), 0);
    assert_int_equal(symlink("../elsewhere", scratch_path(test, "set/b")), 0);
    mr_dataset *folder = mr_dataset_image_folder(test->mr, scratch_path(test, "set"));
    assert_yields(test, mr_dataset_decode_image(folder, 1), "[1] [3]");
    assert_contains(text_string(&test->log), "loose.png");
    assert_labels(test, mr_dataset_image_folder(test->mr, scratch_path(test, "elsewhere")), "none");
    assert_refused(test, mr_dataset_image_folder(test->mr, scratch_path(test, "missing")), "missing",
                   "No such");
}

static void a_folder_of_texts_comes_as_utf8(void **state)
{
    fixture *test = *state;
    scratch_text(test, "neg/1.txt", "caf\xe9 \x80");
    scratch_file(test, "pos/1.TXT",
                 "\xff\xfe"
                 "a\0\x3d\xd8\x00\xde",
                 8);
    scratch_text(test, "pos/2.txt",
                 "\xef\xbb\xbf"
                 "é");
    assert_refused(test, mr_dataset_open(test->mr, test->folder), "neg/1.txt line 1", "--encoding");
    mr_dataset *texts = mr_dataset_open(test->mr, test->folder, .encoding = "windows-1252");
    assert_yields(test, texts, "<café €> <a\xf0\x9f\x98\x80> <é>");
    assert_labels(test, texts, "0 1 1");
}

static void a_folder_of_our_outputs_is_no_class(void **state)
{
    fixture *test = *state;
    scratch_image(test, "a/1.png", 1, 1, 1);
    scratch_image(test, "z/2.png", 1, 1, 2);
    scratch_image(test, "a/run/preview.png", 1, 1, 3);
    scratch_image(test, "run/preview.png", 1, 1, 4);
    for (const char *const *name =
             MR_NAMES("a/run/ckpt-1.h5", "run/curves.svg", "run/train/events.out.tfevents.1", "new/.lock",
                      "runs/may/1/ckpt-20.h5", "models/best.keras", "models/notes.txt", "logs/history.csv",
                      "z/labels.csv", "z/old.keras", "empty/notes.txt");
         *name; name++)
        scratch_text(test, *name, "");
    mr_dataset *folder = mr_dataset_open(test->mr, test->folder);
    assert_yields(test, mr_dataset_decode_image(folder, 1), "[1] [2]");
    assert_labels(test, folder, "0 2");
    assert_string_equal(mr_dataset_class_names(folder)[1], "empty");
    assert_contains(text_string(&test->log), "/runs: left out", "/a/run: left out");
    scratch_image(test, "a/run/more.png", 1, 1, 5);
    assert_refused(test, mr_dataset_open(test->mr, test->folder), "a/run", "model directory", "2 examples");
}

/* A .npy file's header, with room for the values after it. */
static char *npy_of(fixture *test, const char *type, const char *shape, size_t value_bytes, size_t *size)
{
    enum {
        HEADER_BYTES = 128
    };
    *size = HEADER_BYTES + value_bytes;
    char *bytes = arena_allocate(&test->memory, *size + 1, 1);
    const char *dictionary =
        arena_format(&test->memory, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", type, shape);
    snprintf(bytes, HEADER_BYTES + 1, "\x93NUMPY\1%c%c%c%-117s\n", 0, HEADER_BYTES - 10, 0, dictionary);
    return bytes;
}

static void arrays_reach_a_model_by_name_from_npz_and_hdf5(void **state)
{
    fixture *test = *state;
    size_t size;
    char *array = npy_of(test, "|u1", "(2, 1)", 2, &size);
    array[size - 1] = 5;
    zip_content members[] = {{"inputs/a.npy", array, size},
                             {"labels/b.npy", array, size},
                             {"weight.npy", array, size},
                             {"notes.npy", "?", 1}};
    assert_true(zip_save(&test->error, scratch_path(test, "data.npz"), members, COUNT_OF(members)));
    mr_dataset *packed = mr_dataset_array_file(test->mr, scratch_path(test, "data.npz"));
    assert_int_equal(
        mr_iterator_write(mr_iterator_new(mr_dataset_batch(packed, 8)), scratch_path(test, "data.h5")),
        MR_OK);
    mr_dataset *both[] = {packed, mr_dataset_open(test->mr, scratch_path(test, "data.h5"))};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        assert_int_equal(mr_element_count(mr_dataset_peek(both[i])), 3);
        assert_int_equal(mr_element_find(mr_dataset_peek(both[i]), "inputs/a")->dtype, MR_UINT8);
        assert_string_equal(dataset_text(test, both[i], "labels/b"), "[0] [5]");
    }
    assert_yields(test, mr_dataset_open(test->mr, scratch_file(test, "one.npy", array, size)), "[0] [5]");
    assert_refused(test, mr_dataset_open(test->mr, scratch_file(test, "cut.npy", array, size - 1)), "cut.npy",
                   "truncated");
    assert_true(zip_save(&test->error, scratch_path(test, "other.npz"),
                         &(zip_content){"x_train.npy", array, size}, 1));
    assert_refused(test, mr_dataset_open(test->mr, scratch_path(test, "other.npz")), "no array \"x\"",
                   "x_train");
    array = npy_of(test, "<U3", "(1,)", 12, &size);
    assert_refused(test, mr_dataset_open(test->mr, scratch_file(test, "words.npy", array, size)), "<U3");
    array = npy_of(test, "<f8", "(4611686018427387904, 4)", 8, &size);
    assert_refused(test, mr_dataset_open(test->mr, scratch_file(test, "huge.npy", array, size)),
                   "4611686018427387904x4");
}

static void written_class_names_are_read_back(void **state)
{
    fixture *test = *state;
    scratch_image(test, "set/cat/1.png", 1, 1, 1);
    scratch_image(test, "set/dog/1.png", 1, 1, 2);
    mr_dataset *images = mr_dataset_decode_image(mr_dataset_open(test->mr, scratch_path(test, "set")));
    mr_iterator_write(mr_iterator_new(images), scratch_path(test, "set.h5"));
    assert_string_equal(mr_dataset_class_names(mr_dataset_open(test->mr, scratch_path(test, "set.h5")))[1],
                        "dog");
}

/* Large files whose rows are zero but for their number, in their first byte. */
enum {
    LARGE_ROWS = 70,
    ROW_BYTES = MEMORY_BUDGET / 64,
};

static void assert_shuffles_every_row(fixture *test, mr_dataset *rows)
{
    mr_iterator *iterator = mr_iterator_new(mr_dataset_shuffle(rows));
    bool seen[LARGE_ROWS] = {0};
    int in_place = 0;
    for (int i = 0; i < LARGE_ROWS; i++) {
        const mr_element *element = mr_iterator_next(iterator);
        assert_ok(test->mr);
        uint8_t row = *(const uint8_t *)mr_element_at(element, 0)->data;
        assert_false(seen[row]);
        assert_contains(mr_element_origin(element, 0), arena_format(&test->memory, "row %d", row));
        seen[row] = true;
        in_place += row == i;
    }
    assert_true(in_place < LARGE_ROWS / 4);
}

static void a_large_plain_file_is_read_by_rows(void **state)
{
    fixture *test = *state;
    size_t size;
    const char *header =
        npy_of(test, "|u1", arena_format(&test->memory, "(%d, %d)", LARGE_ROWS, ROW_BYTES), 0, &size);
    const char *path = scratch_file(test, "large.npy", header, size);
    assert_int_equal(truncate(path, (off_t)(size + (size_t)LARGE_ROWS * ROW_BYTES)), 0);
    FILE *file = fopen(path, "r+");
    for (int row = 0; row < LARGE_ROWS; row++)
        assert_true(fseek(file, (long)(size + (size_t)row * ROW_BYTES), SEEK_SET) == 0 &&
                    fputc(row, file) == row);
    fclose(file);
    assert_shuffles_every_row(test, mr_dataset_open(test->mr, path));
}

/* Each row's first value and label are its number. Enough are read that some come from looking ahead. */
static void assert_rows_come_in_shuffled_order(fixture *test, mr_dataset *rows, int64_t count)
{
    mr_dataset *sources[] = {rows, numbers(test, test->mr, 0, count)};
    mr_iterator *iterators[2];
    for (int i = 0; i < 2; i++) {
        mr_dataset *shuffled = mr_dataset_shuffle(mr_dataset_skip(sources[i], 3), .seed = 5);
        iterators[i] = mr_iterator_new(mr_dataset_repeat(mr_dataset_take(shuffled, count / 8), 2));
    }
    for (const mr_element *expected; (expected = mr_iterator_next(iterators[1]));) {
        int64_t number = *(const int64_t *)mr_element_at(expected, 0)->data;
        const mr_element *row = mr_iterator_next(iterators[0]);
        assert_ok(test->mr);
        assert_true(*(const float *)mr_element_at(row, 0)->data == (float)number);
        assert_int_equal(*(const int64_t *)mr_element_find(row, "y")->data, number);
    }
    assert_null(mr_iterator_next(iterators[0]));
}

enum {
    SHORT_ROW_BYTES = 480,
    SHORT_ROWS = MEMORY_BUDGET / SHORT_ROW_BYTES + 100,
};

static void short_rows_of_a_large_archive_keep_their_order_and_labels(void **state)
{
    fixture *test = *state;
    zip_content members[] = {{.name = "x.npy"}, {.name = "y.npy"}};
    const char *x_shape = arena_format(&test->memory, "(%d, %d)", SHORT_ROWS, SHORT_ROW_BYTES / 4);
    size_t x_bytes = (size_t)SHORT_ROWS * SHORT_ROW_BYTES, y_bytes = SHORT_ROWS * sizeof(int64_t);
    members[0].bytes = npy_of(test, "<f4", x_shape, x_bytes, &members[0].size);
    members[1].bytes =
        npy_of(test, "<i8", arena_format(&test->memory, "(%d,)", SHORT_ROWS), y_bytes, &members[1].size);
    char *x = (char *)members[0].bytes + members[0].size - x_bytes;
    char *y = (char *)members[1].bytes + members[1].size - y_bytes;
    for (int64_t row = 0; row < SHORT_ROWS; row++) {
        memcpy(x + row * SHORT_ROW_BYTES, &(float){(float)row}, sizeof(float));
        memcpy(y + (size_t)row * sizeof row, &row, sizeof row);
    }
    const char *path = scratch_path(test, "large.npz");
    assert_true(zip_save(&test->error, path, members, COUNT_OF(members)));
    assert_rows_come_in_shuffled_order(test, mr_dataset_open(test->mr, path), SHORT_ROWS);
}

static void uneven_rows_of_a_large_table_keep_their_order_and_labels(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "large.csv");
    FILE *file = fopen(path, "w");
    for (int row = 0; row < SHORT_ROWS; row++) {
        const char *remark = row % 50 ? "plain" : "\"two\nlines\"";
        int width = row % 1000 == 1 ? 9000 : SHORT_ROW_BYTES - 50 + row % 80;
        fprintf(file, "%s%d,%-*s,%d\r\n", row % 700 ? "" : "a,remark,label\r\n", row, width, remark, row);
    }
    assert_int_equal(fclose(file), 0);
    mr_dataset *rows = mr_dataset_table(test->mr, path, .features = MR_NAMES("a"));
    assert_rows_come_in_shuffled_order(test, rows, SHORT_ROWS);
}

static void a_large_chunked_file_is_shuffled_by_chunks(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "large.h5");
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(layout, 2, (hsize_t[]){3, 1 << 16});
    H5Pset_deflate(layout, 1);
    hid_t whole = H5Screate_simple(2, (hsize_t[]){LARGE_ROWS, ROW_BYTES}, NULL);
    hid_t column = H5Screate_simple(1, (hsize_t[]){LARGE_ROWS}, NULL);
    hid_t x = H5Dcreate2(file, "x", H5T_NATIVE_UINT8, whole, H5P_DEFAULT, layout, H5P_DEFAULT);
    uint8_t numbers_of_rows[LARGE_ROWS];
    for (int row = 0; row < LARGE_ROWS; row++)
        numbers_of_rows[row] = (uint8_t)row;
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, (hsize_t[]){0, 0}, NULL, (hsize_t[]){LARGE_ROWS, 1}, NULL);
    assert_true(H5Dwrite(x, H5T_NATIVE_UINT8, column, whole, H5P_DEFAULT, numbers_of_rows) >= 0);
    assert_true(H5Dclose(x) + H5Sclose(column) + H5Sclose(whole) + H5Pclose(layout) + H5Fclose(file) == 0);
    assert_shuffles_every_row(test, mr_dataset_open(test->mr, path));
}

static void append_gzip(const char *path, const void *bytes, size_t size)
{
    gzFile file = gzopen(path, "ab1");
    assert_int_equal(gzwrite(file, bytes, (unsigned)size), size);
    assert_int_equal(gzclose(file), Z_OK);
}

static void a_large_gzip_file_is_a_stream_that_tells_where_it_is_cut(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "large-idx2.gz");
    append_gzip(path,
                "\0\0\x0b\2"
                "\x10\0\0\0"
                "\0\0\0\1",
                12); /* 2^28 rows of one int16 */
    append_gzip(path, "\0\1\0\2\xff\xfd", 6);
    mr_dataset *rows = mr_dataset_open(test->mr, path);
    assert_int_equal(mr_dataset_size(rows), 1 << 28);
    assert_yields(test, mr_dataset_repeat(mr_dataset_skip(mr_dataset_take(rows, 3), 1), 2),
                  "[2] [-3] [2] [-3]");
    assert_yields(test, rows, "[1] [2] [-3]");
    assert_error(test->mr, "large-idx2.gz", "truncated");
}

static void shards_are_read_in_order_whether_plain_or_gzip(void **state)
{
    fixture *test = *state;
    size_t size;
    const char *path = source_path(test, "tests/cli/data_cases/tfrecord-plain/train-00000-of-00001");
    char *records = file_read(&test->error, path, 1 << 20, &size);
    const char *once = dataset_text(test, mr_dataset_open(test->mr, path), "y");
    scratch_file(test, "part-0", records, size);
    scratch_file(test, "part-1", "", 0);
    scratch_file(test, "part-2", records, size);
    mr_dataset *plain = mr_dataset_open(test->mr, scratch_path(test, "part-*"));
    assert_labels(test, plain, arena_format(&test->memory, "%s %s", once, once));
    append_gzip(scratch_path(test, "part-3"), records, size);
    mr_dataset *mixed = mr_dataset_tfrecord(test->mr, scratch_path(test, "part-?"));
    assert_labels(test, mixed, arena_format(&test->memory, "%s %s %s", once, once, once));
    records[100] ^= 1;
    assert_refused(test, mr_dataset_open(test->mr, scratch_file(test, "flipped", records, size)),
                   "flipped record 0", "damaged");
    assert_refused(test, mr_dataset_open(test->mr, scratch_path(test, "none-*")), "none-*");
    memory_free(records);
}

static void one_changed_label_among_many_changes_the_input(void **state)
{
    fixture *test = *state;
    enum {
        COUNT = 1 << 19
    };
    float *values = random_floats(test, COUNT, 1);
    mr_array y = {.dtype = MR_FLOAT32, .shape = MR_SHAPE(COUNT), .data = values};
    size_t size;
    const void *cursor = mr_iterator_save(mr_iterator_new(mr_dataset_arrays(test->mr, .y = y)), &size);
    values[1] = 2;
    assert_false(mr_iterator_accepts(mr_iterator_new(mr_dataset_arrays(test->mr, .y = y)), cursor, size));
}

static void endless_rows_of_nothing_are_refused(void **state)
{
    fixture *test = *state;
    static const char file[] = "\x93NUMPY\1\0\x2c\0{'descr':'<f4','shape':(     10000000000,0)}";
    assert_null(mr_dataset_open(test->mr, scratch_file(test, "x.npy", file, sizeof file)));
    assert_error(test->mr, "x.npy", "hold nothing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_folder_keeps_its_cursor_and_its_split_when_it_is_moved_or_grows),
        TEST(links_are_followed_unless_they_lead_back),
        TEST(a_folder_of_texts_comes_as_utf8),
        TEST(a_folder_of_our_outputs_is_no_class),
        TEST(arrays_reach_a_model_by_name_from_npz_and_hdf5),
        TEST(written_class_names_are_read_back),
        TEST(a_large_plain_file_is_read_by_rows),
        TEST(short_rows_of_a_large_archive_keep_their_order_and_labels),
        HUGE_TEST(uneven_rows_of_a_large_table_keep_their_order_and_labels),
        TEST(a_large_chunked_file_is_shuffled_by_chunks),
        TEST(a_large_gzip_file_is_a_stream_that_tells_where_it_is_cut),
        TEST(shards_are_read_in_order_whether_plain_or_gzip),
        TEST(one_changed_label_among_many_changes_the_input),
        TEST(endless_rows_of_nothing_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
