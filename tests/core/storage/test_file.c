/* A file is replaced whole, and nothing but a file is ever replaced. */
#include "tests/support/support.h"

#include "core/storage/file.h"

#include <sys/stat.h>

static void replacing_a_file_leaves_nothing_else_behind(void **state)
{
    fixture *test = *state;
    const char *path = scratch_file(test, "notes", "older", 5);
    assert_true(file_replace(&test->error, path, "new", 3));
    char *bytes = file_read(&test->error, path, 10, &(size_t){0});
    assert_string_equal(bytes, "new");
    memory_free(bytes);
    name_list names;
    assert_true(folder_list(&test->memory, test->folder, &names));
    assert_int_equal(names.count, 1);
}

static void what_is_no_file_is_refused_beforehand(void **state)
{
    fixture *test = *state;
    const char *const cases[][2] = {
        {scratch_path(test, "queue"), "a pipe"}, {test->folder, "a folder"}, {"", "empty"}};
    assert_int_equal(mkfifo(cases[0][0], 0600), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(file_check_writable(&test->error, cases[i][0]));
        assert_contains(test->error.message, cases[i][1]);
        error_clear(&test->error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(replacing_a_file_leaves_nothing_else_behind),
        TEST(what_is_no_file_is_refused_beforehand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
