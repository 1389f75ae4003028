/* Each allocation and each write of a whole job fails in turn: cleanly, and with nothing lost. */
#include "tests/survival/faults.h"
#include "tests/survival/job.h"

#include "core/storage/folder_writer.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct sweep {
    fault_kind kind;
    mr_status code;
    const char *words; /* of the error */
    bool lasting;
    int64_t sample; /* about how many calls to try, unless MILLRACE_EXHAUSTIVE is set */
} sweep;

/* A fault may be survived, as when a thread for summaries is not needed; then nothing else may differ. */
static bool survives(const char *folder, sweep wanted, int64_t failing, uint64_t digest)
{
    int64_t resources = resources_in_use();
    job_outcome broken;
    faults_begin(wanted.kind, failing, wanted.lasting);
    job_run(folder, &broken);
    faults_end();
    if (broken.error.code &&
        (broken.error.code != wanted.code || !strstr(broken.error.message, wanted.words)))
        print_error("the error is not clear: %s\n", broken.error.message);
    else if (!broken.error.code && broken.digest != digest)
        print_error("there is no error, but the weights differ\n");
    else if (resources_in_use() != resources)
        print_error("%d things leak\n", (int)(resources_in_use() - resources));
    else
        return job_finishes_exactly(folder, digest, broken.saved_step);
    return false;
}

static void print_crash(int number)
{
    faults_print_origin(); /* NOLINT(bugprone-signal-handler): the process is lost anyway */
    _exit(number);
}

/* In a process of its own, so that one run lists every fault that is mishandled. */
static bool survives_apart(const char *folder, sweep wanted, int64_t failing, uint64_t digest)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, print_crash);
        signal(SIGALRM, print_crash);
        alarm(120);
        if (!survives(folder, wanted, failing, digest))
            print_crash(1);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    if (status)
        print_error("after call %lld failed (status %#x)\n\n", (long long)failing, status);
    remove_folder(folder);
    return !status;
}

static void run_sweep(fixture *test, sweep wanted)
{
    const char *folder = scratch_path(test, "run");
    job_outcome whole;
    faults_begin(wanted.kind, 0, false);
    job_run(folder, &whole);
    int64_t calls = faults_end();
    assert_string_equal(whole.error.message, "");
    assert_true(calls > 20);
    remove_folder(folder);

    int64_t sample = IS_SANITIZED ? wanted.sample / 3 : wanted.sample;
    int64_t stride = getenv("MILLRACE_EXHAUSTIVE") ? 1 : (calls + sample - 1) / sample;
    int mishandled = 0;
    for (int64_t failing = 1; failing <= calls; failing += stride)
        mishandled += !survives_apart(folder, wanted, failing, whole.digest);
    print_message("%lld of %lld calls were failed\n", (long long)(calls + stride - 1) / stride,
                  (long long)calls);
    assert_int_equal(mishandled, 0);
}

static void any_allocation_may_fail(void **state)
{
    run_sweep(*state, (sweep){FAULT_MEMORY, MR_OUT_OF_MEMORY, "", .sample = 200});
}

static void memory_may_run_out_for_good(void **state)
{
    run_sweep(*state, (sweep){FAULT_MEMORY, MR_OUT_OF_MEMORY, "", .lasting = true, .sample = 30});
}

static void any_allocation_for_json_may_fail(void **state)
{
    run_sweep(*state, (sweep){FAULT_JSON, MR_OUT_OF_MEMORY, "", .sample = 100});
}

static void any_write_sync_or_rename_may_fail(void **state)
{
    run_sweep(*state, (sweep){FAULT_DISK, MR_IO_ERROR, ((fixture *)*state)->folder, .sample = 200});
}

static void the_disk_may_fail_for_good(void **state)
{
    run_sweep(*state, (sweep){FAULT_DISK, MR_IO_ERROR, ((fixture *)*state)->folder, true, .sample = 30});
}

/* Its one file is named for its version. */
static bool write_folder(error_state *error, const char *path, int version)
{
    folder_writer writer;
    if (!folder_writer_open(&writer, error, path))
        return false;
    char file[1024];
    snprintf(file, sizeof file, "%s/%d", writer.temporary, version);
    if (file_replace(error, file, "whole", 5))
        return folder_writer_commit(&writer);
    folder_writer_abandon(&writer);
    return false;
}

static void a_folder_is_old_or_new_whatever_fails(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "saved");
    for (fault_kind kind = FAULT_MEMORY; kind <= FAULT_DISK; kind++) {
        for (int64_t failing = 1, calls = 1; failing <= calls; failing++) {
            assert_true(write_folder(&test->error, path, 1));
            int64_t resources = resources_in_use();
            error_state error = {0};
            faults_begin(kind, failing, false);
            bool is_written = write_folder(&error, path, 2);
            calls = faults_end() + (error.code != MR_OK);
            assert_int_equal(resources_in_use(), resources);
            assert_int_equal(is_written, !error.code);
            name_list names;
            assert_true(folder_list(&test->memory, path, &names));
            assert_int_equal(names.count, 1);
            assert_true(text_equal(names.items[0], "2") || (!is_written && text_equal(names.items[0], "1")));
        }
    }
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        TEST(any_allocation_may_fail),          TEST(memory_may_run_out_for_good),
        TEST(any_allocation_for_json_may_fail), TEST(any_write_sync_or_rename_may_fail),
        TEST(the_disk_may_fail_for_good),       TEST(a_folder_is_old_or_new_whatever_fails),
    };
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
