/* HDF5 files: what h5py wrote is read, what we build is stable, and damage becomes a message. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"
#include "core/storage/hdf5/file/file.h"
#include "core/storage/hdf5/hdf5.h"

#include <errno.h>
#include <hdf5.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define RAMP MR_SHAPE(10, 3, 2)

static const char *case_path(fixture *test, const char *name)
{
    return source_path(test, arena_format(&test->memory, "tests/core/storage/cases/%s", name));
}

static hdf5_file *open_case(fixture *test, const char *name)
{
    hdf5_file *file = hdf5_open(&test->error, case_path(test, name));
    assert_string_equal(test->error.message, "");
    return file;
}

static void expect_ramp(fixture *test, hdf5_file *file, const char *path)
{
    float values[60];
    hdf5_read_array(&test->error, file, path, MR_FLOAT32, RAMP, values);
    assert_string_equal(test->error.message, "");
    for (int i = 0; i < 60; i++)
        assert_true(values[i] == i);
}

static void every_number_type_is_read_in_either_byte_order(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "sound.h5");
    name_list codes;
    assert_true(hdf5_list(&test->memory, file, "big", &codes));
    assert_int_equal(codes.count, 11);
    for (size_t i = 0; i < codes.count; i++) {
        expect_ramp(test, file, arena_format(&test->memory, "big/%s", codes.items[i]));
        expect_ramp(test, file, arena_format(&test->memory, "/little/%s", codes.items[i]));
    }
    expect_ramp(test, file, "alias");
    expect_ramp(test, file, "chunked");
    float values[60];
    assert_true(hdf5_read_array(&test->error, file, "bool", MR_FLOAT32, RAMP, values));
    assert_close(values, ((float[]){1, 0, 0, 1}), 4, 0);
    assert_true(hdf5_read_array(&test->error, file, "unwritten", MR_FLOAT32, RAMP, values));
    assert_true(values[59] == 7);
    assert_true(hdf5_read_array(&test->error, file, "scalar", MR_FLOAT32, (mr_shape){0}, values));
    assert_true(values[0] == 2.5);
    assert_false(hdf5_read_array(&test->error, file, "alias", MR_FLOAT32, MR_SHAPE(60), values));
    assert_contains(test->error.message, "sound.h5", "10x3x2", "60");
    hdf5_close(file);
}

static void expect_rows_of_ramp(fixture *test, hdf5_file *file, const char *path)
{
    hdf5_dataset *dataset = hdf5_dataset_open(&test->error, file, path);
    assert_string_equal(test->error.message, "");
    for (int first = 0; first < 10; first++) {
        for (int count = 1; first + count <= 10; count++) {
            double stored[60];
            int32_t values[60];
            assert_true(hdf5_dataset_read_rows(&test->error, dataset, first, count, stored));
            dtype_convert(values, MR_INT32, stored, dataset->dtype, 6 * count);
            for (int i = 0; i < 6 * count; i++)
                assert_int_equal(values[i], 6 * first + i);
        }
    }
    hdf5_dataset_close(dataset);
}

static void any_rows_are_read_from_every_layout_and_filter(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "layouts.h5");
    name_list names;
    assert_true(hdf5_list(&test->memory, file, "ramps", &names));
    assert_int_equal(names.count, 11);
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], "top") != 0)
            expect_rows_of_ramp(test, file, arena_format(&test->memory, "ramps/%s", names.items[i]));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);

    static int16_t sparse[5000][2];
    assert_true(hdf5_read_array(&test->error, file, "sparse", MR_INT16, MR_SHAPE(5000, 2), sparse));
    for (int row = 0; row < 5000; row++)
        assert_int_equal(sparse[row][1], row == 40 ? 3 : 7);
    assert_true(hdf5_read_strings(&test->memory, file, "many_words", NULL, &names));
    assert_int_equal(names.count, 5000);
    assert_string_equal(names.items[4999], "tea");
    hdf5_close(file);
}

static void links_may_share_a_group_form_a_cycle_or_dangle(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "layouts.h5");
    expect_ramp(test, file, "same/top/./ramps//top/same/tiles");
    assert_true(hdf5_has(file, "dangling") && !hdf5_has(file, "sam") && !hdf5_has(file, "sparse/x"));
    assert_null(hdf5_dataset_open(&test->error, file, "dangling"));
    assert_contains(test->error.message, "layouts.h5", "dangling", "lacks");
    hdf5_close(file);
}

static void a_chunk_with_a_wrong_checksum_is_refused(void **state)
{
    fixture *test = *state;
    size_t size;
    char *bytes = file_read(&test->error, case_path(test, "layouts.h5"), 1 << 20, &size);
    hdf5_file *file = hdf5_open_bytes(&test->error, "flipped.h5", bytes, size, true);
    char values[7];
    assert_true(hdf5_read_array(&test->error, file, "checked", MR_UINT8, MR_SHAPE(7), values));
    ((char *)memmem(bytes, size, "seven b", 7))[6] ^= 1;
    assert_false(hdf5_read_array(&test->error, file, "checked", MR_UINT8, MR_SHAPE(7), values));
    assert_contains(test->error.message, "flipped.h5", "checksum");
    hdf5_close(file);
    memory_free(bytes);
}

static void *call_the_library(void *has_ended)
{
    while (!*(atomic_bool *)has_ended)
        H5Pclose(H5Pcreate(H5P_FILE_ACCESS));
    return NULL;
}

static void reap_children(int number)
{
    (void)number;
    int cause = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = cause;
}

static void the_program_may_reap_children_and_call_hdf5_meanwhile(void **state)
{
    fixture *test = *state;
    hbool_t is_thread_safe = false;
    H5is_library_threadsafe(&is_thread_safe);
    atomic_bool has_ended = !is_thread_safe;
    pthread_t thread;
    assert_true(thread_start(&test->error, &thread, call_the_library, &has_ended));
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_children}, NULL);
    for (int i = 0; i < 10; i++)
        hdf5_close(open_case(test, "reaching.h5"));
    signal(SIGCHLD, SIG_DFL);
    has_ended = true;
    pthread_join(thread, NULL);
}

static void the_library_never_opens_a_foreign_file_in_this_process(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "sound.h5");
    hdf5_dataset *dataset = hdf5_dataset_open(&test->error, file, "chunked");
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
    hdf5_dataset_close(dataset);
    hdf5_close(file);
}

static void *read_each_row(void *dataset)
{
    error_state error = {0};
    for (int row = 0; row < 9; row++) {
        int16_t values[12];
        if (!hdf5_dataset_read_rows(&error, dataset, row, 2, values) || values[11] != 6 * row + 11)
            return NULL;
    }
    return hdf5_dataset_read_rows(&error, dataset, 9, 2, NULL) ? NULL : dataset;
}

static void threads_read_rows_while_another_file_is_checked(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "sound.h5");
    hdf5_dataset *datasets[] = {hdf5_dataset_open(&test->error, file, "chunked"),
                                hdf5_dataset_open(&test->error, file, "big/i2")};
    assert_true(datasets[0]->chunk_rows == 4 && datasets[0]->is_compressed && datasets[0]->dtype == MR_INT16);
    assert_true(datasets[1]->chunk_rows == 0 && !datasets[1]->is_compressed);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_true(thread_start(&test->error, &threads[i], read_each_row, datasets[i % 2]));
    hdf5_close(open_case(test, "reaching.h5"));
    for (int i = 0; i < 4; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    hdf5_dataset_close(datasets[0]);
    hdf5_dataset_close(datasets[1]);
    hdf5_close(file);
}

static void strings_of_every_kind_are_read(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "sound.h5");
    assert_string_equal(hdf5_read_string(&test->memory, file, "/", "variable"), "café");
    name_list strings;
    assert_true(hdf5_read_strings(&test->memory, file, "/", "fixed", &strings));
    assert_string_equal(strings.items[0], "a");
    assert_string_equal(strings.items[1], "full");
    assert_true(hdf5_read_strings(&test->memory, file, "words", NULL, &strings));
    assert_string_equal(strings.items[1], "");
    assert_string_equal(strings.items[2], "tea");
    assert_true(hdf5_read_strings(&test->memory, file, "/", "empty", &strings));
    assert_int_equal(strings.count, 0);
    assert_true(hdf5_has(file, "big/f4") && hdf5_is_group(file, "big") &&
                hdf5_has_attribute(file, "/", "fixed"));
    assert_false(hdf5_has(file, "no/f4") || hdf5_is_group(file, "bool") ||
                 hdf5_has_attribute(file, "big", "no"));
    hdf5_close(file);
}

static void nothing_reaches_outside_the_file(void **state)
{
    fixture *test = *state;
    hdf5_file *file = open_case(test, "reaching.h5");
    const char *refusals[][2] = {{"linked/f4", "external link"}, {"stored", "external storage"},
                                 {"virtual", "virtual"},         {"filtered", "plugin"},
                                 {"records", "plain numbers"},   {"absent", "lacks"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        assert_null(hdf5_dataset_open(&test->error, file, refusals[i][0]));
        assert_contains(test->error.message, "reaching.h5", refusals[i][0], refusals[i][1]);
        error_clear(&test->error);
    }
    assert_true(hdf5_has(file, "linked/f4"));
    expect_ramp(test, file, "plain");
    hdf5_close(file);
}

static char *build_image(fixture *test, const char *long_text, size_t *size)
{
    error_state *error = &test->error;
    hdf5_file *file = hdf5_create(error, "built.h5", 512);
    float ramp[60];
    for (int i = 0; i < 60; i++)
        ramp[i] = i;
    for (mr_dtype dtype = 0; dtype <= MR_BOOL; dtype++) {
        double values[60];
        dtype_convert(values, dtype, ramp, MR_FLOAT32, 60);
        hdf5_write_array(error, file, arena_format(&test->memory, "a/b/%s", mr_dtype_name(dtype)), dtype,
                         RAMP, values);
    }
    hdf5_write_array(error, file, "none", MR_FLOAT32, MR_SHAPE(0, 3), NULL);
    hdf5_write_group(error, file, "a");
    hdf5_write_group(error, file, "c/d");
    hdf5_write_string(error, file, "text", NULL, long_text);
    hdf5_write_string(error, file, "/", "text", long_text);
    hdf5_write_strings(error, file, "c/d", "names", MR_NAMES("x", "é"), 2);
    char *bytes = hdf5_finish(error, file, size);
    assert_string_equal(error->message, "");
    return bytes;
}

static void equal_contents_give_equal_bytes_that_read_back(void **state)
{
    fixture *test = *state;
    const char *long_text = arena_format(&test->memory, "%0300000d", 7);
    size_t size, later_size;
    char *bytes = build_image(test, long_text, &size);
    clock_sleep(1.05); /* HDF5 stamps whole seconds */
    char *later = build_image(test, long_text, &later_size);
    assert_int_equal(size, later_size);
    assert_memory_equal(bytes, later, size);
    assert_memory_equal(bytes, (char[512]){0}, 512);
    assert_true(hdf5_has_signature(bytes, HDF5_HEAD_SIZE));

    hdf5_file *file = hdf5_open_bytes(&test->error, "built.h5", bytes, size, true);
    assert_string_equal(test->error.message, "");
    for (mr_dtype dtype = 0; dtype < MR_BOOL; dtype++)
        expect_ramp(test, file, arena_format(&test->memory, "a/b/%s", mr_dtype_name(dtype)));
    assert_string_equal(hdf5_read_string(&test->memory, file, "text", NULL), long_text);
    assert_string_equal(hdf5_read_string(&test->memory, file, "/", "text"), long_text);
    hdf5_close(file);
    assert_null(hdf5_open_bytes(&test->error, "built.h5", bytes, size - 600, true));
    assert_contains(test->error.message, "built.h5", "cut short");
    memory_free(bytes);
    memory_free(later);
}

/* A small array fills a gap, so HDF5 writes it without asking where the bytes now are. */
static void arrays_survive_the_growth_of_a_file_in_memory(void **state)
{
    fixture *test = *state;
    const float *values = random_floats(test, 2000, 1);
    float read[2000];
    for (int64_t large = 600; large < 2000; large += 100) {
        const mr_shape shapes[] = {MR_SHAPE(large), MR_SHAPE(135)};
        hdf5_file *file = hdf5_create(&test->error, "grown.h5", 0);
        for (int i = 0; i < 100; i++)
            hdf5_write_array(&test->error, file, arena_format(&test->memory, "%d/v", i), MR_FLOAT32,
                             shapes[i % 2], values);
        size_t size;
        void *bytes = hdf5_finish(&test->error, file, &size);
        file = hdf5_open_bytes(&test->error, "grown.h5", bytes, size, false);
        for (int i = 0; i < 100; i++) {
            assert_true(hdf5_read_array(&test->error, file, arena_format(&test->memory, "%d/v", i),
                                        MR_FLOAT32, shapes[i % 2], read));
            assert_memory_equal(read, values, shapes[i % 2].dims[0] * sizeof *read);
        }
        hdf5_close(file);
        memory_free(bytes);
    }
}

static void large_arrays_are_written_from_where_they_lie(void **state)
{
    fixture *test = *state;
    const float *values = random_floats(test, 30000, 1);
    const mr_shape shapes[] = {MR_SHAPE(20000), MR_SHAPE(135), MR_SHAPE(5001)};
    hdf5_file *file = hdf5_create(&test->error, "pieces.h5", 512);
    for (int i = 0; i < 300; i++)
        hdf5_refer_to_array(&test->error, file, arena_format(&test->memory, "%d/v", i), MR_FLOAT32,
                            shapes[i % 3], values + i);
    piece_list pieces;
    assert_true(hdf5_finish_in_pieces(&test->memory, file, &pieces));
    size_t in_place = 0;
    for (size_t i = 0; i < pieces.count; i++)
        in_place += (uintptr_t)pieces.items[i].bytes - (uintptr_t)values < 300 * sizeof *values;
    assert_int_equal(in_place, 200);

    assert_true(pieces_save(&test->error, scratch_path(test, "pieces.h5"), pieces));
    file = hdf5_open(&test->error, scratch_path(test, "pieces.h5"));
    float *read = random_floats(test, 20000, 2);
    for (int i = 0; i < 300; i++) {
        assert_true(hdf5_read_array(&test->error, file, arena_format(&test->memory, "%d/v", i), MR_FLOAT32,
                                    shapes[i % 3], read));
        assert_memory_equal(read, values + i, shapes[i % 3].dims[0] * sizeof *read);
    }
    hdf5_close(file);
}

static void read_whatever_is_there(hdf5_file *file, const char *group, int depth)
{
    error_state error = {0};
    arena memory = {.error = &error};
    name_list names, strings;
    hdf5_list(&memory, file, group, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = arena_format(&memory, "%s/%s", group, names.items[i]);
        if (depth)
            read_whatever_is_there(file, path, depth - 1);
        hdf5_read_strings(&memory, file, path, i % 2 ? NULL : "fixed", &strings);
        error_clear(&error);
        hdf5_dataset *dataset = hdf5_dataset_open(&error, file, path);
        float values[100];
        if (dataset && mr_shape_size(dataset->shape) <= (int64_t)COUNT_OF(values))
            hdf5_dataset_read(&error, dataset, MR_FLOAT32, values);
        hdf5_dataset_close(dataset);
        error_clear(&error);
    }
    arena_free(&memory);
}

static void damage_is_an_error_and_never_a_crash(void **state)
{
    fixture *test = *state;
    size_t size;
    char *bytes = file_read(&test->error, case_path(test, "sound.h5"), 1 << 20, &size);
    signal(SIGCHLD, SIG_IGN); /* as in a program that reaps its children itself */
    random_stream stream = {.key = 1};
    int refused = 0;
    for (int trial = 0; trial < 40; trial++) {
        char *damaged = arena_copy(&test->memory, bytes, size, 1);
        for (int flip = 0; flip < 20; flip++)
            damaged[random_below(&stream, size)] ^= 1 << random_below(&stream, 8);
        hdf5_file *file = hdf5_open_bytes(&test->error, "damaged.h5", damaged, size, true);
        if (!file)
            assert_contains(test->error.message, "damaged.h5");
        else
            read_whatever_is_there(file, "", 1);
        refused += !file;
        hdf5_close(file);
        error_clear(&test->error);
    }
    signal(SIGCHLD, SIG_DFL);
    assert_in_range(refused, 1, 39);
    char *heap = memmem(bytes, size, "GCOL", 4);
    heap[27] ^= 0x40; /* the first string is now a gigabyte long, which crashes HDF5 1.10 */
    assert_null(hdf5_open_bytes(&test->error, "damaged.h5", bytes, size, true));
    assert_contains(test->error.message, "damaged.h5: ", "is damaged");
    memory_free(bytes);
}

static void a_damaged_model_is_refused_by_default(void **state)
{
    fixture *test = *state;
    size_t size;
    const char *path = source_path(test, "tests/formats/keras_cases/adadelta_log_cosh_k2h5/model.h5");
    char *bytes = file_read(&test->error, path, 1 << 20, &size);
    char *heap = memmem(bytes, size, "GCOL", 4);
    heap[27] ^= 0x40;
    assert_null(mr_model_load(test->mr, scratch_file(test, "model.h5", bytes, size)));
    assert_error(test->mr, "model.h5", "damaged");
    memory_free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_number_type_is_read_in_either_byte_order),
        TEST(any_rows_are_read_from_every_layout_and_filter),
        TEST(links_may_share_a_group_form_a_cycle_or_dangle),
        TEST(a_chunk_with_a_wrong_checksum_is_refused),
        TEST(the_program_may_reap_children_and_call_hdf5_meanwhile),
        TEST(the_library_never_opens_a_foreign_file_in_this_process),
        TEST(threads_read_rows_while_another_file_is_checked),
        TEST(strings_of_every_kind_are_read),
        TEST(nothing_reaches_outside_the_file),
        TEST(equal_contents_give_equal_bytes_that_read_back),
        TEST(arrays_survive_the_growth_of_a_file_in_memory),
        TEST(large_arrays_are_written_from_where_they_lie),
        TEST(damage_is_an_error_and_never_a_crash),
        TEST(a_damaged_model_is_refused_by_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
