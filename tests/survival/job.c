/* The job that these tests break. */
#include "tests/survival/job.h"

#include "core/model/model.h"
#include "tests/estimator/jobs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static void count_warning(mr_log_level level, const char *message, void *outcome)
{
    (void)message;
    ((job_outcome *)outcome)->warnings += level >= MR_LOG_WARNING;
}

static void note_checkpoint(mr_run *run, void *outcome)
{
    ((job_outcome *)outcome)->saved_step = strtol(strrchr(run->checkpoint, '-') + 1, NULL, 10);
}

static uint64_t digest_weights(mr_model *model, uint64_t digest)
{
    for (size_t i = 0; model && i < model->weights.count; i++) {
        mr_array values = mr_model_weight(model, i);
        if (values.data)
            digest = XXH64(values.data, (size_t)mr_shape_size(values.shape) * sizeof(float), digest);
    }
    return digest;
}

static void train(mr_context *mr, const char *folder, int64_t steps, job_outcome *outcome)
{
    char saved[PATH_MAX], history[PATH_MAX];
    snprintf(saved, sizeof saved, "%s/model.keras", folder);
    snprintf(history, sizeof history, "%s/history.csv", folder);
    mr_model *model = image_model(mr);
    mr_estimator *estimator = mr_estimator_new(model, folder, .iterations_per_loop = 1, .accumulate = 2,
                                               .save_checkpoints_steps = 1, .keep_checkpoints = 2);
    mr_hook *watcher = mr_hook_new(mr, "watch", .after_checkpoint = note_checkpoint, .user_data = outcome);
    const mr_train_result *result = mr_train_and_evaluate(
        estimator, images, .max_steps = steps, .evaluate_every_steps = 2, .evaluation_batches = 1,
        .hooks = MR_HOOKS(watcher, mr_csv_history(mr, history)));
    if (result && steps < JOB_STEPS)
        outcome->resumed_from = result->resumed_from;
    if (!result || steps < JOB_STEPS)
        return;
    mr_model_save(model, saved);
    outcome->digest = digest_weights(mr_model_load(mr, saved), digest_weights(model, 0));
}

void job_run(const char *folder, job_outcome *outcome)
{
    *outcome = (job_outcome){0};
    for (int64_t steps = JOB_STEPS / 2; steps <= JOB_STEPS && !outcome->error.code; steps *= 2) {
        mr_context *mr = mr_context_new(.threads = 1, .log = count_warning, .user_data = outcome);
        train(mr, folder, steps, outcome);
        if (mr_error_code(mr))
            error_set(&outcome->error, mr_error_code(mr), "%s", mr_error_message(mr));
        mr_error_clear(mr);
        mr_context_finish(mr);
    }
}

bool job_finishes_exactly(const char *folder, uint64_t digest, int64_t least_step)
{
    job_outcome resumed;
    job_run(folder, &resumed);
    if (resumed.error.code)
        print_error("it does not resume: %s\n", resumed.error.message);
    else if (resumed.digest != digest || resumed.warnings)
        print_error("it resumes %s\n", resumed.warnings ? "with a warning" : "to other weights");
    else if (least_step && resumed.resumed_from < least_step)
        print_error("it resumes from %d, but %d was saved\n", (int)resumed.resumed_from, (int)least_step);
    else
        return true;
    return false;
}
