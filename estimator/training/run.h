/* One call of mr_train, from the inside. */
#ifndef ESTIMATOR_TRAINING_RUN_H
#define ESTIMATOR_TRAINING_RUN_H

#include "checkpoints/saver.h"
#include "estimator/estimator.h"
#include "estimator/hooks/hook.h"
#include "estimator/progress.h"

typedef struct training_run {
    mr_run view; /* what hooks see. It is first, so that their calls find the rest */
    mr_estimator *estimator;
    mr_train_options options;
    mr_train_result *result;
    arena memory;

    progress progress;
    int64_t step_limit;               /* INT64_MAX if there is none */
    int64_t iterations;               /* the optimizer's count */
    int64_t loop_length, next_length; /* the second is the first, cut short where something is due */

    mr_dataset *dataset, *evaluation_dataset;
    const char *const *classes, *const *evaluation_classes; /* to number their labels by, or NULL */
    bool is_finished;                                       /* max_steps was reached before this call */
    mr_iterator *iterator;                                  /* NULL if it was */
    batch_stream stream;
    LIST(char) cursor; /* follows the last batch that was trained on */
    bool data_ended, interrupted;
    bool may_start_pass; /* it is a call with `steps` that has taken no batch yet */

    score_totals recent_scores; /* see run_take_recent_scores */
    LIST(mr_hook *) hooks;
    run_record absent_hooks; /* the states of those that earlier calls had */
    const mr_hook *calling;  /* the hook that is running */
    bool may_change_training;
    bool is_closing; /* the last checkpoint is taken, so nothing that hooks decide now is kept */

    checkpoint_saver saver;
    char last_checkpoint[PATH_MAX];
    int64_t saved_step;
    double saved_time, next_standby;
    double update_seconds, evaluation_seconds; /* the last of each took */
    bool has_unsaved;
    bool is_spoiled; /* the device's state, a hook or the disk has failed: nothing more may be saved */
} training_run;

/* The batches in an update, on all replicas. */
static inline int64_t run_batches_per_update(const training_run *run)
{
    return run->estimator->options.accumulate * steps_all_replicas(&run->estimator->steps);
}

/* begin.c */

bool run_check_options(error_state *error, const mr_train_options *options);

typedef enum beginning {
    RUN_FAILED,
    RUN_BEGUN,
    RUN_IS_PAST, /* a later round has begun, so this call has nothing to do and changes nothing */
} beginning;

/* Opens the inputs, resumes, and calls the hooks' begin. */
beginning run_begin(training_run *run);

/* class_balance.c */

/* Sets the options' class weights from the input, once the model has agreed with it on the classes. */
bool run_balance_classes(training_run *run);

/* increment.c */

/* Returns the step at which a call with `steps` ends: that of the last call, if it never returned. */
int64_t increment_open(training_run *run);
void increment_close(training_run *run);

/* changes.c */

/* Brings the progress up to date with this call's settings. */
void run_take_settings(training_run *run);
bool run_record_settings(const training_run *run, run_record *record);
void run_report_changes(training_run *run, const progress *before);

/* resume.c */

/* Takes up the rest of the estimator's record: the input's position and the hooks' state. Logs what has
 * changed. */
bool run_resume(training_run *run);

/* Brings the model and the estimator's record up to date with the device. */
bool run_fetch_model(training_run *run);
bool run_record_progress(training_run *run);

/* batches.c */

/* Queues the batches of the update that follows `step`, or those that are left. False on failure. */
bool run_queue_batches(training_run *run, int64_t step);

/* loop.c */

/* Runs up to `next_length` updates with a single wait, and takes in their results. After bad input, the
 * updates before it count. */
bool run_loop(training_run *run);

/* Reports the epoch to the hooks, if it has had any examples, and moves on to `next`. */
void run_end_epoch(training_run *run, int64_t next);

/* hook_calls.c */

/* Does nothing while an error is pending. */
bool run_hooks(training_run *run, hook_event event);

/* Gives every rank what rank 0 and its hooks have decided. */
bool run_agree(training_run *run);

#endif
