/* When a run takes its checkpoints. */
#include "estimator/training/saving.h"

#include "core/base/threads/clock.h"
#include "core/context/ranks.h"
#include "estimator/steps/weights.h"

#include <inttypes.h>
#include <string.h>

#define SECONDS_TO_STAND_BY 0.25    /* mpirun kills its ranks a second after it has asked them to stop */
#define MOST_SHARE_FOR_STANDBY 0.05 /* of the run's time */

void saving_begin(training_run *run)
{
    const mr_estimator_new_options *options = &run->estimator->options;
    run->saver.folder = options->model_dir;
    run->saver.keep = options->keep_checkpoints;
    run->saved_step = run->progress.global_step;
    run->saved_time = clock_seconds();
    /* An earlier call's only write may have failed. */
    run->has_unsaved =
        options->model_dir && run->saved_step && run->saved_step > run->estimator->checkpoint_step;
    if (options->save_checkpoints_steps && options->iterations_per_loop > options->save_checkpoints_steps)
        mr_log(run->view.context, MR_LOG_INFO,
               "checkpoints are taken between loops, so they will come every %" PRId64
               " steps, not every %" PRId64,
               options->iterations_per_loop, options->save_checkpoints_steps);
}

static bool finish_write(training_run *run, bool tell_hooks)
{
    if (!run->saver.busy)
        return true;
    double start = clock_seconds();
    bool written = saver_finish(&run->saver, run->memory.error);
    run->result->save_seconds += clock_seconds() - start;
    if (written && run->saver.was_withheld)
        return true;
    if (!written) {
        run->is_spoiled = true;
        return false;
    }
    run->estimator->checkpoint_step = run->saver.step;
    run->view.checkpoint = memcpy(run->last_checkpoint, run->saver.path, sizeof run->last_checkpoint);
    mr_log(run->view.context, MR_LOG_DEBUG, "saved %s", run->saver.path);
    return !tell_hooks || run_hooks(run, AFTER_CHECKPOINT);
}

/* Only a checkpoint that training goes on past needs a snapshot. */
static bool start_saver(training_run *run, bool goes_on)
{
    mr_estimator *estimator = run->estimator;
    int64_t step = run->progress.global_step;
    return goes_on ? saver_start(&run->saver, estimator->model, &estimator->record, step, NULL)
                   : saver_start_in_place(&run->saver, estimator->model, &estimator->record, step);
}

static bool start_write(training_run *run, bool goes_on)
{
    double start = clock_seconds();
    bool started = run_record_progress(run) && (!run->saver.folder || start_saver(run, goes_on));
    run->is_spoiled |= !started;
    run->has_unsaved = false;
    run->saved_step = run->progress.global_step;
    run->saved_time = clock_seconds();
    run->result->save_seconds += run->saved_time - start;
    return started;
}

static bool is_due(const training_run *run)
{
    const mr_estimator_new_options *options = &run->estimator->options;
    int64_t steps = options->save_checkpoints_steps;
    double seconds = options->save_checkpoints_seconds;
    return (steps && run->progress.global_step / steps > run->saved_step / steps) ||
           (seconds > 0 && clock_seconds() - run->saved_time >= seconds);
}

bool saving_stand_by(training_run *run, double seconds_ahead)
{
    mr_estimator *estimator = run->estimator;
    double start = clock_seconds();
    bool is_needed = run->saver.folder && ranks_place(run->view.context).count > 1 && run->has_unsaved &&
                     seconds_ahead >= SECONDS_TO_STAND_BY;
    if (!is_needed || start < run->next_standby)
        return true;
    bool started = finish_write(run, true) && run_record_progress(run) &&
                   saver_start(&run->saver, estimator->model, &estimator->record, run->progress.global_step,
                               &estimator->stop_requested);
    run->is_spoiled |= !started;
    double seconds = clock_seconds() - start;
    run->result->save_seconds += seconds;
    run->next_standby = start + seconds / MOST_SHARE_FOR_STANDBY;
    return started;
}

bool saving_after_loop(training_run *run)
{
    /* With no folder, the record just keeps up with a model that a hook has fetched. */
    if (run->has_unsaved && (run->saver.folder ? is_due(run) : !steps_are_ahead(&run->estimator->steps)))
        return finish_write(run, true) && start_write(run, true) &&
               (!run->saver.is_in_place || finish_write(run, true));
    return !saver_is_ready(&run->saver) || finish_write(run, true);
}

static void say_where_work_is(training_run *run)
{
    int64_t step = run->estimator->checkpoint_step;
    const char *path = run->saver.folder && step != NO_CHECKPOINT
                           ? model_dir_path(&run->memory, run->saver.folder, step)
                           : NULL;
    if (path)
        mr_log(run->view.context, MR_LOG_INFO, "the work up to step %" PRId64 " is in %s%s", step, path,
               run->is_spoiled ? "" : "; run again to go on from there");
}

void saving_end(training_run *run)
{
    mr_context *mr = run->view.context;
    error_state cause = mr->error;
    error_clear(&mr->error);
    bool all_is_well = !cause.code;
    if (finish_write(run, all_is_well) && !run->is_spoiled && run->has_unsaved && start_write(run, false))
        finish_write(run, all_is_well);
    if (cause.code || mr->error.code || run->interrupted)
        say_where_work_is(run);
    if (cause.code && mr->error.code)
        mr_log(mr, MR_LOG_WARNING, "%s", mr->error.message);
    if (cause.code)
        mr->error = cause;
}

void saving_outcome(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    /* A checkpoint that a later phase took has that phase's optimizer and settings. */
    bool is_own = run->progress.global_step <= run->step_limit && estimator->model->iterations;
    if (!run->saver.folder || estimator->checkpoint_step != run->progress.global_step || !is_own)
        return;
    outcome_show(estimator, false);
    if (start_saver(run, false))
        finish_write(run, false);
    outcome_show(estimator, true);
}
