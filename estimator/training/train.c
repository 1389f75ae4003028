/* mr_train: a run from its options to its result. */
#include "estimator/training/saving.h"

#include "core/base/threads/clock.h"
#include "core/context/ranks.h"
#include "core/storage/lock.h"
#include "estimator/steps/profile.h"
#include "estimator/steps/weights.h"

#include <inttypes.h>
#include <math.h>

#define AUTOMATIC_LOOP_SECONDS 0.25 /* long enough to hide the host's work, short enough for a lively log */

#define LOCK_SECONDS 5.0 /* for the ranks of a job that has just crashed to be ended */

enum {
    MOST_AUTOMATIC_LOOP = 4096
};

/* No hook could rank such a score, and training would go on unwatched. */
static bool check_finite(error_state *error, const mr_scores *scores)
{
    for (size_t i = 0; i < scores->count; i++)
        if (!isfinite(scores->values[i]))
            return FAIL(error, MR_NOT_FINITE,
                        "step %" PRId64
                        ": the validation data's %s is not finite; look for NaN or unscaled values "
                        "in that data, or lower the learning rate",
                        scores->global_step, scores->names[i]);
    return true;
}

static bool evaluate(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    score_totals *totals = &estimator->validation_scores;
    double start = clock_seconds();
    double compiling = estimator->steps.compile_seconds;
    bool scored = evaluate_dataset(estimator, run->evaluation_dataset, run->evaluation_classes,
                                   run->options.evaluation_batches, totals);
    run->evaluation_seconds = clock_seconds() - start;
    run->result->evaluation_seconds +=
        run->evaluation_seconds - (estimator->steps.compile_seconds - compiling);
    if (!scored || !check_finite(run->memory.error, score_totals_finish(totals, run->progress.global_step)))
        return false;
    run->result->evaluation = run->view.evaluation = &totals->scores;
    run->progress.evaluated_step = run->progress.global_step;
    run->has_unsaved = true;
    return run_hooks(run, AFTER_EVALUATION);
}

/* A run that failed in an evaluation owes it when it resumes. */
static bool evaluate_if_due(training_run *run)
{
    const progress *now = &run->progress;
    bool is_due = run->options.evaluate && now->global_step > now->evaluated_step &&
                  (now->global_step - now->round_start) % run->options.evaluate_every_steps == 0;
    return !is_due || (saving_stand_by(run, run->evaluation_seconds) && evaluate(run));
}

static int64_t cut_at_multiple(int64_t length, int64_t step, int64_t every)
{
    return every && every - step % every < length ? every - step % every : length;
}

static int64_t next_loop_length(const training_run *run)
{
    const mr_estimator_new_options *options = &run->estimator->options;
    int64_t step = run->progress.global_step;
    int64_t length = run->loop_length < run->step_limit - step ? run->loop_length : run->step_limit - step;
    length = cut_at_multiple(length, step - run->progress.round_start, run->options.evaluate_every_steps);
    for (size_t i = 0; i < run->hooks.count; i++)
        length = cut_at_multiple(length, step, run->hooks.items[i]->every_steps);
    return options->iterations_per_loop ? length
                                        : cut_at_multiple(length, step, options->save_checkpoints_steps);
}

/* It grows by degrees, since the first steps are slowed by compiling and sped up by prefetching. */
static void tune_loop_length(training_run *run, double seconds)
{
    double fitting = AUTOMATIC_LOOP_SECONDS * (double)run->view.loss_count / seconds;
    double most = fmin(8 * (double)run->loop_length, MOST_AUTOMATIC_LOOP);
    run->loop_length = (int64_t)fmax(1, fmin(fitting, most));
}

static bool train_one_loop(training_run *run)
{
    mr_train_result *result = run->result;
    const double *compiling = &run->estimator->steps.compile_seconds;
    double start = clock_seconds();
    double elsewhere = result->input_seconds + result->hook_seconds + *compiling;
    bool going = run_loop(run);
    double seconds = clock_seconds() - start;
    result->compute_seconds +=
        seconds - (result->input_seconds + result->hook_seconds + *compiling - elsewhere);
    run->update_seconds = seconds / fmax(1, (double)run->view.loss_count);
    if (run->view.loss_count && !run->estimator->options.iterations_per_loop)
        tune_loop_length(run, seconds);
    if (going && run->data_ended && !run->cursor.count)
        going = input_is_empty(run->view.context);
    if (going && run->data_ended && run->estimator->training_scores.examples)
        run_end_epoch(run, run->progress.epoch + 1);
    run->view.loss_count = 0;
    stream_forget(&run->stream);
    return going && evaluate_if_due(run) && saving_after_loop(run) &&
           saving_stand_by(run, run->update_seconds);
}

/* Returns false if the run goes on. */
static bool find_stop_reason(const training_run *run, mr_stop_reason *reason)
{
    *reason = run->progress.stopped_by                       ? MR_STOP_EARLY
              : run->progress.global_step >= run->step_limit ? MR_STOP_MAX_STEPS
              : run->data_ended                              ? MR_STOP_END_OF_DATA
                                                             : MR_STOP_INTERRUPTED;
    return *reason != MR_STOP_INTERRUPTED || run->interrupted;
}

static bool may_leave_outcome(const training_run *run)
{
    for (size_t i = 0; i < run->hooks.count; i++)
        if (run->hooks.items[i]->may_leave_outcome)
            return true;
    return outcome_exists(run->estimator); /* which the last weights then replace */
}

static bool end_hooks(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    void *last_weights =
        object_ready(estimator) && may_leave_outcome(run) ? outcome_copy_weights(estimator) : NULL;
    run_hooks(run, END);
    if (last_weights && outcome_note(estimator, last_weights) && object_ready(estimator))
        saving_outcome(run);
    return object_ready(estimator);
}

/* What follows the last checkpoint is left out of it, so a run that is resumed later goes on exactly as one
 * that never stopped here. */
static void close_run(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    if (!run->result->steps) /* the model still needs the learning rate that hooks once left */
        run_fetch_model(run);
    run->is_closing = true;
    const mr_scores *latest = run->view.evaluation;
    if (run->options.evaluate && !run->interrupted &&
        (!latest || latest->global_step != run->progress.global_step))
        evaluate(run);
    if (end_hooks(run))
        run_agree(run);
    /* A phase that was over already has loaded the checkpoint under its own optimizer, not the
     * next phase's. */
    if (run->result->resumed_from >= 0 && !run->result->steps)
        estimator->weights = WEIGHTS_STALE;
    if (object_ready(estimator) && !run->interrupted)
        increment_close(run);
}

static void train(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    beginning begun = run_begin(run);
    if (begun == RUN_IS_PAST)
        return;
    bool going = begun == RUN_BEGUN && evaluate_if_due(run);
    while (going) {
        run->next_length = next_loop_length(run);
        going = run_agree(run) && !find_stop_reason(run, &run->result->stop_reason) && train_one_loop(run);
    }
    run->result->device_bytes = team_count(estimator->steps.team).held_bytes;
    steps_trim(&estimator->steps);
    if (!estimator->is_trial)
        saving_end(run);
    record_copy_borrowed(&estimator->record); /* only now, in memory that the activations have left */
    if (object_ready(estimator)) {
        close_run(run);
    } else {
        if (run->is_spoiled && steps_train_in_place(&estimator->steps) &&
            (run->result->steps || steps_are_ahead(&estimator->steps)))
            estimator_recover(estimator);
        steps_discard(&estimator->steps);
        estimator->weights = run->is_spoiled ? WEIGHTS_STALE : estimator->weights;
    }
    estimator->is_training = false;
}

static mr_cache_use cache_use_since(loop_counts before, const step_runner *steps)
{
    if (!before.has_cache)
        return MR_CACHE_OFF;
    return team_count(steps->team).kernels_built > before.kernels_built ? MR_CACHE_MISS : MR_CACHE_HIT;
}

static void log_result(mr_context *mr, const mr_train_result *result)
{
    static const char *const reasons[] = {"its steps are done", "its epochs of data are done",
                                          "a hook has stopped it", "it was interrupted"};
    static const char *const cache_uses[] = {"", " (cache hit)", " (cache miss)"};
    if (!result->steps && result->stop_reason != MR_STOP_INTERRUPTED) {
        mr_log(mr, MR_LOG_INFO, "nothing is left to train at step %" PRId64 ": %s%s", result->global_step,
               reasons[result->stop_reason],
               result->stop_reason == MR_STOP_EARLY ? "; a new round or another learning rate lets it go on"
                                                    : "");
        return;
    }
    if (result->skipped_steps)
        mr_log(mr, MR_LOG_INFO,
               "%" PRId64 " of %" PRId64 " updates were skipped, since the scaled loss overflowed",
               result->skipped_steps, result->steps);
    mr_log(
        mr, MR_LOG_INFO,
        "training ended at step %" PRId64 ", as %s: %" PRId64 " steps in %" PRId64
        " loops (%.1f a loop) took %.2f s: "
        "computing %.2f, waiting for input %.2f, hooks %.2f, evaluating %.2f, saving %.2f, compiling %.2f%s",
        result->global_step, reasons[result->stop_reason], result->steps, result->loops,
        result->loops ? (double)result->steps / (double)result->loops : 0, result->seconds,
        result->compute_seconds, result->input_seconds, result->hook_seconds, result->evaluation_seconds,
        result->save_seconds, result->compile_seconds, cache_uses[result->cache]);
}

static void take_profile(step_runner *steps, arena *memory, mr_train_result *result)
{
    result->profile = steps_take_profile(steps, memory);
    result->kernels = steps_take_kernel_times(steps, memory);
    result->stage_count = (size_t)steps->placed.stage_count;
    result->stages = steps->pipeline ? pipeline_take_profile(steps->pipeline, memory) : NULL;
}

const mr_train_result *mr_train_ex(const mr_train_options *given)
{
    mr_train_options options;
    if (!OPTIONS_READ(&options, given) || !run_check_options(options.estimator->base.memory.error, &options))
        return NULL;
    mr_estimator *estimator = options.estimator;
    mr_context *mr = estimator->base.context;
    const char *folder = estimator->options.model_dir;
    int lock = folder ? model_dir_lock(&mr->error, folder, ranks_place(mr).count > 1 ? LOCK_SECONDS : 0) : -1;
    mr_scope *scope = mr_scope_begin(mr);
    mr_train_result *result = &estimator->train_result;
    *result = (mr_train_result){.resumed_from = -1, .metrics = &estimator->training_scores.scores};
    score_totals_free(&estimator->validation_scores);
    estimator->steps.compile_seconds = 0;
    loop_counts before = team_count(estimator->steps.team);
    double start = clock_seconds();

    training_run run = {.view = {.context = mr, .model_dir = folder, .metrics = result->metrics},
                        .estimator = estimator,
                        .options = options,
                        .result = result,
                        .evaluation_seconds = INFINITY,
                        .absent_hooks = {.memory = {.error = &mr->error}},
                        .recent_scores = {.memory = {.error = &mr->error}},
                        .memory = {.error = &mr->error}};
    if (scope)
        train(&run);
    estimator->steps.class_weights = (mr_numbers){0};
    score_totals_free(&run.recent_scores);
    record_clear(&run.absent_hooks);
    arena_free(&run.memory);
    mr_scope_end(scope);
    folder_unlock(lock);

    result->global_step = run.progress.global_step;
    result->round = run.progress.round;
    result->loss = run.progress.loss;
    result->compile_seconds = estimator->steps.compile_seconds;
    result->cache = cache_use_since(before, &estimator->steps);
    result->launches = team_count(estimator->steps.team).launches - before.launches;
    result->seconds = clock_seconds() - start;
    arena_free(&estimator->call_memory);
    if (object_ready(mr) && estimator->options.profile)
        take_profile(&estimator->steps, &estimator->call_memory, result);
    if (!estimator_conclude(estimator))
        return NULL;
    if (options.round && options.round < result->round)
        mr_log(mr, MR_LOG_INFO, "round %" PRId64 " is past: this run is in round %" PRId64, options.round,
               result->round);
    else
        log_result(mr, result);
    return result;
}
