/* A folder is replaced whole, and nothing outside it is touched. */
#include "tests/support/support.h"

#include "core/storage/folder_writer.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *listing(fixture *test, const char *name)
{
    name_list names;
    assert_true(folder_list(&test->memory, scratch_path(test, name), &names));
    text joined = {.memory = &test->memory};
    for (size_t i = 0; i < names.count; i++)
        text_append(&joined, "%s%s", i ? " " : "", names.items[i]);
    return text_string(&joined);
}

static void start(fixture *test, folder_writer *writer, const char *name)
{
    assert_true(folder_writer_open(writer, &test->error, scratch_path(test, name)));
    const char *file = arena_format(&test->memory, "%s/new", writer->temporary);
    assert_true(file_replace(&test->error, file, "new", 3));
}

static void save(fixture *test, const char *name)
{
    folder_writer writer;
    start(test, &writer, name);
    assert_true(folder_writer_commit(&writer));
}

static void a_new_folder_appears_with_its_parents(void **state)
{
    fixture *test = *state;
    save(test, "models/first//");
    assert_string_equal(listing(test, "models"), "first");
    assert_string_equal(listing(test, "models/first"), "new");
}

static void the_old_folder_stays_until_the_commit(void **state)
{
    fixture *test = *state;
    scratch_file(test, "saved/inner/old", "old", 3);
    assert_int_equal(chmod(scratch_path(test, "saved"), 0750), 0);
    folder_writer writer;
    start(test, &writer, "saved");
    assert_string_equal(listing(test, "saved"), "inner");
    assert_true(folder_writer_commit(&writer));
    assert_string_equal(listing(test, "saved"), "new");
    assert_string_equal(listing(test, "."), "saved");
    struct stat status;
    assert_int_equal(stat(scratch_path(test, "saved"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0750);
}

static void an_abandoned_folder_leaves_no_trace(void **state)
{
    fixture *test = *state;
    scratch_file(test, "saved/old", "old", 3);
    folder_writer writer;
    start(test, &writer, "saved/");
    folder_writer_abandon(&writer);
    assert_string_equal(listing(test, "saved"), "old");
    assert_string_equal(listing(test, "."), "saved");
}

static void a_link_keeps_leading_to_the_folder(void **state)
{
    fixture *test = *state;
    assert_int_equal(symlink("real", scratch_path(test, "link")), 0);
    save(test, "link/");
    scratch_file(test, "real/old", "old", 3);
    save(test, "link/");
    assert_string_equal(listing(test, "real"), "new");
    assert_string_equal(listing(test, "."), "link real");
}

static void links_in_the_old_folder_are_not_followed(void **state)
{
    fixture *test = *state;
    scratch_file(test, "saved/old", "old", 3);
    scratch_file(test, "photos/rose", "rose", 4);
    assert_int_equal(symlink("../photos", scratch_path(test, "saved/photos")), 0);
    save(test, "saved");
    assert_string_equal(listing(test, "photos"), "rose");
    assert_string_equal(listing(test, "."), "photos saved");
}

static void only_a_dead_writers_folder_is_swept(void **state)
{
    fixture *test = *state;
    folder_writer writer;
    pid_t child = fork();
    if (child == 0) {
        start(test, &writer, "dead");
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_contains(listing(test, "."), "dead");
    start(test, &writer, "first");
    save(test, "second");
    assert_true(folder_writer_commit(&writer));
    assert_string_equal(listing(test, "."), "first second");
    assert_string_equal(listing(test, "first"), "new");
}

static void assert_refused(const char *path, const char *reason)
{
    error_state error = {0};
    assert_false(folder_writer_open(&(folder_writer){0}, &error, path));
    assert_contains(error.message, reason);
}

static void a_file_and_the_current_folder_are_refused(void **state)
{
    fixture *test = *state;
    scratch_file(test, "notes", "old", 3);
    assert_refused(scratch_path(test, "notes/"), "it is a file");
    assert_refused("", "empty");
    const char *before = getcwd(arena_allocate(&test->memory, 4096, 1), 4096);
    assert_int_equal(chdir(test->folder), 0);
    assert_refused("./", "current folder");
    assert_int_equal(chdir(before), 0);
    assert_string_equal(listing(test, "."), "notes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_new_folder_appears_with_its_parents),     TEST(the_old_folder_stays_until_the_commit),
        TEST(an_abandoned_folder_leaves_no_trace),       TEST(a_link_keeps_leading_to_the_folder),
        TEST(links_in_the_old_folder_are_not_followed),  TEST(only_a_dead_writers_folder_is_swept),
        TEST(a_file_and_the_current_folder_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
