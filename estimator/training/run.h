/* One call of mr_train, from the inside. */
#ifndef ESTIMATOR_TRAINING_RUN_H
#define ESTIMATOR_TRAINING_RUN_H

#include "checkpoints/saver.h"
#include "estimator/estimator.h"
#include "estimator/hooks/hook.h"
#include "estimator/training/progress.h"

typedef struct training_run {
    mr_run view; /* what hooks see. It is first, so that their calls find the rest */
    mr_estimator *estimator;
    mr_train_options options;
    mr_train_result *result;
    arena memory;

    progress progress;
    int64_t step_limit; /* INT64_MAX if there is none */
    int64_t iterations; /* the optimizer's count */
    int64_t loop_length;
    bool is_past_round; /* a later round has begun, so this call has nothing to do and changes nothing */

    mr_dataset *dataset, *evaluation_dataset;
    mr_iterator *iterator;
    LIST(char) cursor; /* follows the last batch that was trained on */
    bool data_ended, interrupted;

    scoreboard recent_scores; /* see run_take_recent_scores */
    LIST(mr_hook *) hooks;
    const mr_hook *calling; /* the hook that is running */
    bool may_change_training;
    bool is_closing; /* the last checkpoint is taken, so nothing that hooks decide now is kept */

    checkpoint_saver saver;
    int64_t saved_step;
    double saved_time;
    bool has_unsaved;
    bool is_spoiled; /* the device's state, or the disk, has failed: nothing more may be saved */
} training_run;

/* resume.c */

/* Takes up the estimator's record: the steps, the input's position, the hooks' state. Logs what has changed.
 * False on failure, and for a past round. */
bool run_resume(training_run *run);

/* Brings the model and the estimator's record up to date with the device. */
bool run_fetch_model(training_run *run);
bool run_record_progress(training_run *run);

/* loop.c */

/* Runs up to `length` updates with a single wait, and takes in their results. After bad input, the updates
 * before it count. */
bool run_loop(training_run *run, int64_t length, arena *loop_memory);

/* Reports the epoch to the hooks, if it has had any examples, and moves on to `next`. */
void run_end_epoch(training_run *run, int64_t next);

/* hooks/hook.c */

/* Does nothing while an error is pending. */
bool run_hooks(training_run *run, hook_event event);

#endif
