/* Power fails after each change that a job makes to the disk, and what was not synced is dropped or torn. */
#include "tests/survival/disk.h"
#include "tests/survival/job.h"

#include "core/storage/file.h"

#include <stdlib.h>

static size_t record_job(fixture *test, job_outcome *whole)
{
    disk_record(test->folder, &whole->saved_step);
    job_run(scratch_path(test, "run"), whole);
    size_t changes = disk_stop();
    assert_string_equal(whole->error.message, "");
    return changes;
}

static bool resumes_after(fixture *test, uint64_t digest, size_t changes, disk_loss loss, bool ignore_syncs,
                          random_stream *stream)
{
    const char *root = scratch_path(test, "after");
    assert_true(folder_create(&test->error, root));
    int64_t saved_step = disk_replay(root, changes, loss, ignore_syncs, stream);
    const char *model = scratch_path(test, "after/run/model.keras");
    bool resumes = (!file_exists(model) || mr_model_load(test->mr, model)) &&
                   job_finishes_exactly(scratch_path(test, "after/run"), digest, saved_step);
    if (mr_error_code(test->mr))
        print_error("%s\n", mr_error_message(test->mr));
    mr_error_clear(test->mr);
    remove_folder(root);
    return resumes;
}

static void a_job_resumes_exactly_wherever_power_fails(void **state)
{
    fixture *test = *state;
    job_outcome whole = {0};
    size_t changes = record_job(test, &whole);
    random_stream stream = {.key = 3};
    int rounds = getenv("MILLRACE_EXHAUSTIVE") ? LOSS_COUNT + 7 : LOSS_COUNT;
    for (size_t count = 1; count <= changes; count++) {
        for (int round = 0; round < rounds; round++) {
            if (IS_SANITIZED && (size_t)round != count % LOSS_COUNT) /* the losses take turns */
                continue;
            disk_loss loss = round < LOSS_COUNT ? (disk_loss)round : LOSE_SOME;
            if (!resumes_after(test, whole.digest, count, loss, false, &stream))
                fail_msg("after %zu of %zu changes, with loss %d", count, changes, loss);
        }
    }
    print_message("%zu points, %d losses at each\n", changes, IS_SANITIZED ? 1 : rounds);
}

static void the_simulation_would_notice_missing_syncs(void **state)
{
    fixture *test = *state;
    job_outcome whole = {0};
    size_t changes = record_job(test, &whole);
    random_stream stream = {.key = 3};
    assert_false(resumes_after(test, whole.digest, changes, LOSE_ALL, true, &stream));
    assert_false(resumes_after(test, whole.digest, changes, LOSE_DATA, true, &stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_job_resumes_exactly_wherever_power_fails),
        TEST(the_simulation_would_notice_missing_syncs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
