/* A damaged .npz or gzip file is refused before any example is read from it. */
#include "tests/support/support.h"

#include "core/storage/zip.h"
#include "data/arrays/formats.h"
#include "data/sources/byte_file.h"

#include <stdio.h>
#include <zlib.h>

enum {
    HEADER_BYTES = 128,
    ROW_BYTES = 1 << 16,
    MANY_ROWS = MEMORY_BUDGET / ROW_BYTES + 1,
};

/* An array of zeros that says it has `rows`, with one more after them. */
static zip_content npy(fixture *test, const char *name, int rows)
{
    size_t size = HEADER_BYTES + (size_t)(rows + 1) * ROW_BYTES;
    char *bytes = arena_allocate(&test->memory, size, 1);
    snprintf(bytes, HEADER_BYTES,
             "\x93NUMPY\1%c%c%c{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d)}", 0,
             HEADER_BYTES - 10, 0, rows, ROW_BYTES);
    return (zip_content){name, bytes, size};
}

static void flip(const char *path, long offset)
{
    FILE *file = fopen(path, "r+b");
    assert_int_equal(fseek(file, offset, offset < 0 ? SEEK_END : SEEK_SET), 0);
    int byte = fgetc(file);
    assert_int_equal(fseek(file, -1, SEEK_CUR), 0);
    fputc(byte ^ 1, file);
    assert_int_equal(fclose(file), 0);
}

static void expect_refusal(fixture *test, const zip_content *contents, size_t count, long damaged)
{
    const char *path = scratch_path(test, "data.npz");
    assert_true(zip_save(&test->error, path, contents, count));
    assert_non_null(npz_source(test->mr, path));
    flip(path, damaged);
    assert_null(npz_source(test->mr, path));
    assert_error(test->mr, path, "CRC");
}

static void an_array_that_is_read_lazily_is_verified_first(void **state)
{
    expect_refusal(*state, (zip_content[]){npy(*state, "x.npy", MANY_ROWS)}, 1, 30000000);
}

static void a_member_that_is_read_partly_or_not_at_all_is_verified(void **state)
{
    const zip_content contents[] = {npy(*state, "x.npy", 2), npy(*state, "unused.npy", 2)};
    expect_refusal(*state, contents, 2, 1000);
    expect_refusal(*state, contents, 2, -1000);
}

static void gzip_is_verified_past_the_last_row(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "x.npy.gz");
    zip_content array = npy(test, "x", 2);
    gzFile file = gzopen(path, "wb0");
    assert_int_equal(gzwrite(file, array.bytes, (unsigned)array.size), array.size);
    assert_int_equal(gzclose(file), Z_OK);
    assert_non_null(npy_source(test->mr, path));
    flip(path, 1000);
    assert_null(npy_source(test->mr, path));
    assert_error(test->mr, path, "data check");
}

static void what_follows_zeros_in_gzip_is_not_dropped(void **state)
{
    fixture *test = *state;
    const char empty_then_more[] = "\x1f\x8b\x08\0\0\0\0\0\0\3\3\0\0\0\0\0\0\0\0\0"
                                   "\0\x8b\x08 a member whose first byte was lost";
    const char *path = scratch_file(test, "two.gz", empty_then_more, sizeof empty_then_more);
    byte_file *file = byte_file_open(&test->error, path, true);
    assert_false(byte_file_verify(&test->error, file));
    assert_contains(test->error.message, path, "cannot be unpacked");
    byte_file_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_array_that_is_read_lazily_is_verified_first),
        TEST(a_member_that_is_read_partly_or_not_at_all_is_verified),
        TEST(gzip_is_verified_past_the_last_row),
        TEST(what_follows_zeros_in_gzip_is_not_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
