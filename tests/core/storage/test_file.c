/* A file is replaced whole, and nothing but a file is ever replaced. */
#include "tests/support/support.h"

#include "core/storage/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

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

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static const char *link_to(fixture *test, const char *name, const char *target)
{
    const char *path = scratch_path(test, name);
    assert_int_equal(symlink(target, path), 0);
    return path;
}

static void permissions_and_owners_are_kept_from_the_first_byte(void **state)
{
    fixture *test = *state;
    const char *path = scratch_file(test, "private", "old", 3);
    gid_t group = chown(path, (uid_t)-1, 77) == 0 ? 77 : status_of(path).st_gid;
    const mode_t modes[] = {0600, 0640, 0666, 0750};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        assert_int_equal(chmod(path, modes[i]), 0);
        file_writer writer;
        assert_true(file_writer_open(&writer, &test->error, path));
        assert_int_equal(status_of(writer.temporary).st_mode & 0777 & ~modes[i], 0);
        assert_true(file_writer_commit(&writer));
        assert_int_equal(status_of(path).st_mode & 0777, modes[i]);
        assert_int_equal(status_of(path).st_gid, group);
    }
}

/* Root may write anything, so it becomes somebody else for this. */
static bool replace_as_user(fixture *test, const char *path)
{
    uid_t user = geteuid();
    assert_int_equal(seteuid(user ? user : 65534), 0);
    bool replaced = file_check_writable(&test->error, path) && file_replace(&test->error, path, "new", 3);
    assert_int_equal(seteuid(user), 0);
    return replaced;
}

static void a_read_only_file_is_refused(void **state)
{
    fixture *test = *state;
    const char *path = scratch_file(test, "protected", "old", 3);
    assert_int_equal(chmod(test->folder, 0777) + chmod(path, 0444), 0);
    assert_false(replace_as_user(test, path));
    assert_contains(test->error.message, path, "read-only");
}

static void a_folder_that_cannot_be_read_takes_files(void **state)
{
    fixture *test = *state;
    assert_int_equal(chmod(test->folder, 0333), 0);
    assert_true(replace_as_user(test, scratch_path(test, "model")));
    assert_int_equal(chmod(test->folder, 0700), 0);
}

static void an_access_list_is_kept(void **state)
{
    fixture *test = *state;
    const char *path = scratch_file(test, "shared", "old", 3);
    /* Version 2; the owner may write, user 77 may read, and the group and others may do nothing. */
    const uint32_t list[] = {2, 0x60001, ~0U, 0x40002, 77, 0x4, ~0U, 0x40010, ~0U, 0x20, ~0U};
    if (setxattr(path, "system.posix_acl_access", list, sizeof list, 0) != 0)
        skip();
    assert_true(file_replace(&test->error, path, "new", 3));
    uint32_t kept[COUNT_OF(list)];
    assert_int_equal(getxattr(path, "system.posix_acl_access", kept, sizeof kept), sizeof list);
    assert_memory_equal(kept, list, sizeof list);
}

static void chains_of_links_are_followed_even_to_a_file_that_is_missing(void **state)
{
    fixture *test = *state;
    scratch_file(test, "models/other", "", 0);
    const char *latest = link_to(test, "models/latest", "7");
    const char *current = link_to(test, "current", link_to(test, "middle", "models/latest"));
    for (size_t size = 1; size <= 2; size++) {
        assert_true(file_replace(&test->error, current, "ab", size));
        assert_int_equal(status_of(scratch_path(test, "models/7")).st_size, size);
        assert_true(S_ISLNK(status_of(current).st_mode) && S_ISLNK(status_of(latest).st_mode));
    }
}

static void the_longest_name_can_be_written(void **state)
{
    fixture *test = *state;
    int longest = (int)pathconf(test->folder, _PC_NAME_MAX);
    assert_true(
        file_replace(&test->error, arena_format(&test->memory, "%s/%0*d", test->folder, longest, 7), "a", 1));
}

static void two_writers_of_one_file_in_one_thread_keep_apart(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "cache");
    file_writer slow;
    assert_true(file_writer_open(&slow, &test->error, path) && file_writer_append(&slow, "slow", 4));
    assert_true(file_replace(&test->error, path, "quicker", 7));
    assert_true(file_writer_commit(&slow));
    assert_int_equal(status_of(path).st_size, 4);
}

static void only_what_dead_writers_left_is_removed(void **state)
{
    fixture *test = *state;
    pid_t child = fork();
    if (child == 0)
        _exit(!file_writer_open(&(file_writer){0}, &test->error, scratch_path(test, "killed")));
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    const char *old = scratch_file(test, "a.12-34-56-78-9a.millrace-partial", "", 0); /* another host's */
    assert_int_equal(utimensat(AT_FDCWD, old, (struct timespec[]){{1000, 0}, {1000, 0}}, 0), 0);
    scratch_file(test, arena_format(&test->memory, "a.%d.millrace-partial", (int)child), "", 0);
    const char *const kept[] = {"b.12-34-56-78-9a.millrace-partial", "c.millrace-partial", "d.1.partial",
                                "model"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        scratch_file(test, kept[i], "", 0);
    assert_true(file_replace(&test->error, scratch_path(test, "model"), "new", 3));
    name_list names;
    assert_true(folder_list(&test->memory, test->folder, &names));
    assert_int_equal(names.count, COUNT_OF(kept));
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_string_equal(names.items[i], kept[i]);
}

static void what_cannot_be_replaced_is_refused_beforehand(void **state)
{
    fixture *test = *state;
    const char *const cases[][2] = {{scratch_path(test, "queue"), "a pipe"},
                                    {test->folder, "a folder"},
                                    {"", "empty"},

                                    {link_to(test, "to-queue", "queue"), "a pipe"},
                                    {link_to(test, "loop", "loop"), "link"},
                                    {link_to(test, "astray", "missing/file"), "check the path"},
                                    {scratch_path(test, "model/"), "check the path"},
                                    {arena_format(&test->memory, "%s/%0300d", test->folder, 7), "shorter"}};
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
        TEST(permissions_and_owners_are_kept_from_the_first_byte),
        TEST(a_read_only_file_is_refused),
        TEST(a_folder_that_cannot_be_read_takes_files),
        TEST(an_access_list_is_kept),
        TEST(chains_of_links_are_followed_even_to_a_file_that_is_missing),
        TEST(the_longest_name_can_be_written),
        TEST(two_writers_of_one_file_in_one_thread_keep_apart),
        TEST(only_what_dead_writers_left_is_removed),
        TEST(what_cannot_be_replaced_is_refused_beforehand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
