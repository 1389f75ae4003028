/* What every test program needs: a scratch folder, a context that records its log, and checks. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/storage/file.h"

#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void record(mr_log_level level, const char *message, void *user_data)
{
    fixture *test = user_data;
    text_append(&test->log, "%s%s\n", level == MR_LOG_WARNING ? "warning: " : "", message);
}

mr_context *fixture_context(fixture *test, int threads, uint64_t seed)
{
    return mr_context_new(.threads = threads, .seed = seed, .log = record, .user_data = test);
}

void skip_test(void **state)
{
    (void)state;
    skip();
}

int fixture_setup(void **state)
{
    fixture *test = calloc(1, sizeof *test);
    if (!test)
        return -1;
    *state = test;
    test->memory.error = &test->error;
    test->log.memory = &test->memory;
    const char *parent = getenv("TMPDIR");
    test->folder = mkdtemp(arena_format(&test->memory, "%s/millrace-XXXXXX", parent ? parent : "/tmp"));
    test->mr = fixture_context(test, 2, 0);
    return test->folder && test->mr ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

void remove_folder(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int fixture_teardown(void **state)
{
    fixture *test = *state;
    if (mr_error_code(test->mr))
        print_error("pending error: %s\n", mr_error_message(test->mr));
    int failed = mr_context_finish(test->mr);
    remove_folder(test->folder);
    arena_free(&test->memory);
    free(test);
    return -failed;
}

const char *scratch_path(fixture *test, const char *name)
{
    return arena_format(&test->memory, "%s/%s", test->folder, name);
}

const char *source_path(fixture *test, const char *name)
{
    const char *root = getenv("MILLRACE_SOURCE");
    return arena_format(&test->memory, "%s/%s", root ? root : ".", name);
}

const char *scratch_file(fixture *test, const char *name, const void *bytes, size_t size)
{
    const char *path = scratch_path(test, name);
    assert_true(folder_create(&test->error, dirname(arena_string(&test->memory, path))));
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

float *random_floats(fixture *test, size_t count, uint64_t seed)
{
    float *values = arena_allocate(&test->memory, count, sizeof *values);
    random_stream stream = {.key = random_mix(seed, 0)};
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(2 * random_uniform(&stream) - 1);
    return values;
}

void check_contains(const char *string, const char *const *words, const char *file, int line)
{
    for (; *words; words++) {
        if (!string || !strstr(string, *words)) {
            print_error("\"%s\" is missing from \"%s\"\n", *words, string ? string : "(null)");
            _fail(file, line);
        }
    }
}

bool zip_save(error_state *error, const char *path, const zip_content *contents, size_t count)
{
    file_writer writer;
    if (!file_writer_open(&writer, error, path))
        return false;
    file_piece pieces[16];
    zip_entry entries[COUNT_OF(pieces)];
    assert_in_range(count, 0, COUNT_OF(pieces));
    for (size_t i = 0; i < count; i++) {
        pieces[i] = (file_piece){contents[i].bytes, contents[i].size};
        entries[i] = (zip_entry){contents[i].name, {&pieces[i], .count = contents[i].size > 0}};
    }
    if (zip_write(&writer, entries, count))
        return file_writer_commit(&writer);
    file_writer_abandon(&writer);
    return false;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Of those that are finite and not 0. */
static float median_magnitude(const float *values, size_t count)
{
    float *magnitudes = calloc(count + 1, sizeof *magnitudes);
    assert_non_null(magnitudes);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]) && values[i] != 0)
            magnitudes[kept++] = fabsf(values[i]);
    qsort(magnitudes, kept, sizeof *magnitudes, compare_floats);
    float median = magnitudes[kept ? (kept - 1) / 2 : 0];
    free(magnitudes);
    return median;
}

size_t first_difference(const float *got, const float *expected, size_t count, double tolerance)
{
    float median = median_magnitude(expected, count);
    double least = median != 0 ? median : 1e-6;
    for (size_t i = 0; i < count; i++) {
        bool is_close = isfinite(expected[i]) ? fabs((double)got[i] - expected[i]) <=
                                                    tolerance * fmax(fabsf(expected[i]), least)
                                              : got[i] == expected[i];
        if (!is_close)
            return i;
    }
    return count;
}

void check_close(const float *got, const float *expected, size_t count, double tolerance, const char *file,
                 int line)
{
    size_t i = first_difference(got, expected, count, tolerance);
    if (i == count)
        return;
    print_error("value %zu of %zu is %.9g, expected %.9g\n", i, count, got[i], expected[i]);
    _fail(file, line);
}

static bool lacks_something;

void note_lack(const char *what)
{
    if (!lacks_something)
        print_message("this machine lacks %s, so the suite is skipped\n", what);
    lacks_something = true;
}

int suite_status(int failures)
{
    enum {
        SKIPPED = 77 /* to meson */
    };
    return failures ? failures : lacks_something ? SKIPPED : 0;
}
