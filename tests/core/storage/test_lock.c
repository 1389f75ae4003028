/* A model directory has one writer, also on a file system that can neither lock nor sync. */
#include "tests/support/support.h"

#include "checkpoints/model_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* These two take the place of libc's, and fail with this unless it is 0. */
static atomic_int refusal;

int fcntl(int descriptor, int command, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (!refusal || (command != F_OFD_SETLK && command != F_OFD_GETLK))
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    errno = refusal;
    return -1;
}

int fsync(int descriptor) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    (void)descriptor;
    errno = refusal == ENOLCK ? EINVAL : refusal;
    return refusal ? -1 : 0;
}

static size_t count_files(fixture *test, const char *folder)
{
    name_list names;
    assert_true(folder_list(&test->memory, folder, &names));
    return names.count;
}

static void a_second_writer_is_refused_and_a_reader_sees_the_first(void **state)
{
    fixture *test = *state;
    const int refusals[] = {0, ENOSYS, ENOLCK, EOPNOTSUPP};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        refusal = refusals[i];
        const char *folder = scratch_path(test, arena_format(&test->memory, "run%zu", i));
        int lock = model_dir_lock(&test->error, folder, 0);
        assert_string_equal(test->error.message, "");
        assert_true(file_replace(&test->error, model_dir_path(&test->memory, folder, 1), "", 0));
        assert_true(model_dir_has_writer(folder));
        assert_int_equal(model_dir_lock(&test->error, folder, 0), -1);
        assert_contains(test->error.message, folder, "another job");
        error_clear(&test->error);
        folder_unlock(lock);
        assert_false(model_dir_has_writer(folder));
        assert_int_equal(count_files(test, folder), 2);
    }
}

static void a_dead_writer_holds_nothing_and_its_leftovers_are_removed(void **state)
{
    fixture *test = *state;
    refusal = ENOSYS;
    pid_t child = fork();
    if (child == 0)
        _exit(model_dir_lock(&test->error, test->folder, 0) < 0);
    siginfo_t ended;
    assert_int_equal(waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT), 0); /* it stays a zombie */
    assert_int_equal(count_files(test, test->folder), 2);
    assert_false(model_dir_has_writer(test->folder));
    scratch_file(test, "ckpt-5.h5.12-34-56-78-9a.millrace-partial", "", 0);
    int lock = model_dir_lock(&test->error, test->folder, 0);
    assert_string_equal(test->error.message, "");
    folder_unlock(lock);
    assert_int_equal(count_files(test, test->folder), 1);
    waitpid(child, NULL, 0);
}

static void a_writer_on_another_host_counts_until_its_claim_runs_out(void **state)
{
    fixture *test = *state;
    refusal = ENOSYS;
    scratch_file(test, ".lock", "", 0);
    const char *claim = scratch_file(test, ".lock.12-34-56-78-9a.millrace-partial", "", 0);
    assert_true(model_dir_has_writer(test->folder));
    assert_int_equal(utimensat(AT_FDCWD, claim, (struct timespec[]){{1000, 0}, {1000, 0}}, 0), 0);
    assert_false(model_dir_has_writer(test->folder));
    folder_unlock(model_dir_lock(&test->error, test->folder, 0));
    assert_string_equal(test->error.message, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_dead_writer_holds_nothing_and_its_leftovers_are_removed),
        TEST(a_second_writer_is_refused_and_a_reader_sees_the_first),
        TEST(a_writer_on_another_host_counts_until_its_claim_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
