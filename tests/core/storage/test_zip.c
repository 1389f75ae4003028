/* Zip archives: members are read whole and in pieces, and damage is noticed. */
#include "tests/support/support.h"

#include "core/storage/zip.h"

#include <string.h>

enum {
    RAMP_SIZE = 100000
};

static uint8_t *ramp(fixture *test)
{
    uint8_t *bytes = arena_allocate(&test->memory, RAMP_SIZE, 1);
    for (int i = 0; i < RAMP_SIZE; i++)
        bytes[i] = i % 251;
    return bytes;
}

static const char *save_ramp(fixture *test)
{
    const char *path = scratch_path(test, "stored.zip");
    assert_true(
        zip_save(&test->error, path, (zip_content[]){{"empty", "", 0}, {"ramp", ramp(test), RAMP_SIZE}}, 2));
    return path;
}

static void members_are_read_whole_and_in_any_order(void **state)
{
    fixture *test = *state;
    const uint8_t *expected = ramp(test);
    const char *paths[] = {save_ramp(test), source_path(test, "tests/core/storage/cases/deflated.zip")};
    for (int deflated = 0; deflated < 2; deflated++) {
        zip_reader *reader = zip_reader_open(&test->error, paths[deflated]);
        const zip_member *member = zip_reader_find(reader, "ramp");
        assert_int_equal(member->is_compressed, deflated);
        assert_null(zip_reader_find(reader, "other"));
        const size_t offsets[] = {0, 10, 70000, 5, RAMP_SIZE - 10, 300};
        for (size_t i = 0; i < COUNT_OF(offsets); i++) {
            uint8_t piece[10];
            assert_true(zip_reader_read(&test->error, reader, member, offsets[i], piece, sizeof piece));
            assert_memory_equal(piece, expected + offsets[i], sizeof piece);
        }
        uint8_t *whole = zip_reader_unpack(&test->error, reader, member, RAMP_SIZE);
        assert_memory_equal(whole, expected, RAMP_SIZE);
        memory_free(whole);
        assert_null(zip_reader_unpack(&test->error, reader, member, RAMP_SIZE - 1));
        assert_contains(test->error.message, paths[deflated], "limit");
        error_clear(&test->error);
        zip_reader_close(reader);
    }
}

static void a_flipped_bit_and_a_missing_end_are_noticed(void **state)
{
    fixture *test = *state;
    size_t size;
    char *bytes = file_read(&test->error, save_ramp(test), 1 << 20, &size);
    assert_true(zip_has_signature(bytes, size));
    bytes[size / 2] ^= 4;
    zip_reader *reader = zip_reader_open(&test->error, scratch_file(test, "flipped.zip", bytes, size));
    assert_null(zip_reader_unpack(&test->error, reader, zip_reader_find(reader, "ramp"), RAMP_SIZE));
    assert_contains(test->error.message, "flipped.zip", "CRC");
    zip_reader_close(reader);
    error_clear(&test->error);
    assert_null(zip_reader_open(&test->error, scratch_file(test, "cut.zip", bytes, size / 2)));
    assert_contains(test->error.message, "cut.zip", "cut short");
    memory_free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(members_are_read_whole_and_in_any_order),
        TEST(a_flipped_bit_and_a_missing_end_are_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
