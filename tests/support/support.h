/* What every test program needs: CMocka, a scratch folder, a context that records its log, and checks. */
#ifndef TESTS_SUPPORT_SUPPORT_H
#define TESTS_SUPPORT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/text/text.h"
#include "core/storage/zip.h"

#include <millrace/millrace.h>

/* A test's `*state`. An error still pending on `mr` when the test ends fails it. */
typedef struct fixture {
    mr_context *mr;
    error_state error; /* for internal functions */
    arena memory;
    const char *folder; /* empty at first, and removed afterwards */
    text log;           /* every message of the fixture's contexts, a line each */
} fixture;

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, fixture_setup, fixture_teardown)

/* For a test whose point is its size. The sanitizers see the same code run on small cases. */
void skip_test(void **state);
#define HUGE_TEST(function) \
    { \
#function, IS_SANITIZED ? skip_test : (function), fixture_setup, fixture_teardown, NULL \
    }

/* Another context that logs to the fixture. The test finishes it. */
mr_context *fixture_context(fixture *test, int threads, uint64_t seed);

/* A path in the scratch folder, and one in the source tree. */
const char *scratch_path(fixture *test, const char *name);
const char *source_path(fixture *test, const char *name);

/* Writes a file in the scratch folder, making its folders, and returns its path. */
const char *scratch_file(fixture *test, const char *name, const void *bytes, size_t size);

/* Removes a folder, if there is one, with all that is in it. */
void remove_folder(const char *path);

/* Seeded values in [-1, 1), which last as long as the fixture. */
float *random_floats(fixture *test, size_t count, uint64_t seed);

#define assert_ok(mr) assert_string_equal(mr_error_message(mr), "")

/* The text holds each of the words. */
#define assert_contains(string, ...) check_contains((string), MR_NAMES(__VA_ARGS__), __FILE__, __LINE__)

/* An error is pending whose message holds each of the words. Clears it. */
#define assert_error(mr, ...) (assert_contains(mr_error_message(mr), __VA_ARGS__), mr_error_clear(mr))

/* No value is further from its expected one than `tolerance` times that one's magnitude, or times the median
 * magnitude if that is more, since a sum that nearly cancels keeps the error of its terms. Infinities are
 * equal. */
#define assert_close(got, expected, count, tolerance) \
    check_close((got), (expected), (count), (tolerance), __FILE__, __LINE__)

/* The place of the first value that is not close, or `count`. */
size_t first_difference(const float *got, const float *expected, size_t count, double tolerance);

typedef struct zip_content {
    const char *name;
    const void *bytes;
    size_t size;
} zip_content;

/* Writes an archive in place of `path`. */
bool zip_save(error_state *error, const char *path, const zip_content *contents, size_t count);

/* For a suite that cannot make all its checks here. Its main returns the status, which reports a skip. */
void note_lack(const char *what);
int suite_status(int failures);

void check_contains(const char *string, const char *const *words, const char *file, int line);
void check_close(const float *got, const float *expected, size_t count, double tolerance, const char *file,
                 int line);

#endif
