/* HDF5 files: what h5py wrote is read, what we build is stable, and damage becomes a message. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"
#include "core/storage/hdf5/hdf5.h"

#include <signal.h>
#include <string.h>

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_number_type_is_read_in_either_byte_order),
        TEST(threads_read_rows_while_another_file_is_checked),
        TEST(strings_of_every_kind_are_read),
        TEST(nothing_reaches_outside_the_file),
        TEST(equal_contents_give_equal_bytes_that_read_back),
        TEST(arrays_survive_the_growth_of_a_file_in_memory),
        TEST(damage_is_an_error_and_never_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
