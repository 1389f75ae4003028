/* A checkpoint with a flipped bit, or one that is cut short, never loads. */
#include "tests/survival/job.h"

#include "core/base/random.h"
#include "core/storage/file.h"

#include <string.h>

enum {
    PLACES = 1000,
    SEAL_BYTES = 64, /* the lines that identify a checkpoint, where a random place would seldom fall */
};

static unsigned char *sound_checkpoint(fixture *test, size_t *size)
{
    job_outcome whole;
    job_run(scratch_path(test, "run"), &whole);
    const char *path = scratch_path(test, "run/ckpt-4.h5");
    assert_non_null(mr_model_load(test->mr, path));
    unsigned char *bytes = file_read(&test->error, path, SIZE_MAX, size);
    assert_non_null(bytes);
    return bytes;
}

static void assert_refused(fixture *test, const void *bytes, size_t size)
{
    const char *path = scratch_file(test, "broken/ckpt-4.h5", bytes, size);
    assert_null(mr_model_load(test->mr, path));
    assert_int_equal(mr_error_code(test->mr), MR_BAD_DATA);
    assert_error(test->mr, path);
    assert_null(mr_model_load(test->mr, scratch_path(test, "broken")));
    assert_error(test->mr, "every checkpoint here is damaged");
}

static void a_flipped_bit_is_always_noticed(void **state)
{
    fixture *test = *state;
    size_t size;
    unsigned char *bytes = sound_checkpoint(test, &size);
    random_stream stream = {.key = 11};
    for (size_t i = 0; i < SEAL_BYTES + PLACES; i++) {
        size_t place = i < SEAL_BYTES ? i : random_below(&stream, size);
        unsigned char bit = 1U << random_below(&stream, 8);
        bytes[place] ^= bit;
        assert_refused(test, bytes, size);
        bytes[place] ^= bit;
    }
    memory_free(bytes);
}

static void a_cut_is_always_noticed(void **state)
{
    fixture *test = *state;
    size_t size;
    unsigned char *bytes = sound_checkpoint(test, &size);
    random_stream stream = {.key = 12};
    for (size_t i = 0; i < SEAL_BYTES + PLACES; i++)
        assert_refused(test, bytes, i < SEAL_BYTES ? i : random_below(&stream, size));
    memory_free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_flipped_bit_is_always_noticed),
        TEST(a_cut_is_always_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
