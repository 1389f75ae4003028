/* One loop of training: queue the updates, wait once, then take in what the devices reported. */
#include "estimator/training/run.h"

#include "core/base/threads/clock.h"
#include "core/context/context.h"
#include "estimator/steps/queue.h"
#include "estimator/steps/update.h"
#include "estimator/steps/weights.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct update_report {
    int64_t end; /* the position in the stream after its last batch */
    int64_t examples;
    float result[UPDATE_RESULT_SIZE];

    /* Once the batches have reported. */
    batch_report *const *batches;
    size_t batch_count;
    double loss;
} update_report;

typedef struct training_loop {
    training_run *run;
    update_report *updates;
    float *losses;
    int64_t count, examples;
    int64_t empty_since; /* the epoch since which accumulations have had no example, or -1 */
} training_loop;

/* Ranks divide the examples before a filter drops any, so an accumulation can be empty before the data has
 * ended. */
static void skip_accumulation(training_loop *loop)
{
    int64_t epoch = loop->run->stream.epoch;
    loop->empty_since = loop->empty_since < 0 ? epoch : loop->empty_since;
    loop->run->data_ended |= epoch > loop->empty_since + 1;
}

static bool apply_update(training_loop *loop, int64_t examples)
{
    training_run *run = loop->run;
    size_t size;
    const void *cursor = mr_iterator_save(run->iterator, &size);
    update_report *report = &loop->updates[loop->count];
    *report = (update_report){.end = run->stream.position, .examples = examples};
    double rate = run->progress.learning_rate;
    if (!steps_update(&run->estimator->steps, run->iterations + loop->count, isnan(rate) ? 1 : rate, examples,
                      report->result)) {
        run->is_spoiled = true;
        return false;
    }
    memcpy(run->cursor.items, cursor, size);
    run->cursor.count = size;
    loop->count++;
    loop->examples += examples;
    loop->empty_since = -1;
    return true;
}

/* Ranks can only stop together, so they finish the update at which they hear of the request. */
static bool queue_update(training_loop *loop)
{
    training_run *run = loop->run;
    accumulation_summary summary = {.wants_stop = atomic_exchange(&run->estimator->stop_requested, false)};
    if (summary.wants_stop)
        saver_release(&run->saver);
    run->interrupted = summary.wants_stop && ranks_place(run->view.context).count == 1;
    if (run->interrupted || !run_queue_batches(run, run->progress.global_step + loop->count))
        return false;
    summary.place = stream_place(&run->stream);
    if (!steps_end_accumulation(&run->estimator->steps, &summary))
        return false;
    run->interrupted = summary.wants_stop;
    if (!summary.examples)
        skip_accumulation(loop);
    return !summary.examples || apply_update(loop, summary.examples);
}

void run_end_epoch(training_run *run, int64_t next)
{
    score_totals *totals = &run->estimator->training_scores;
    /* A run that resumes at the very end of its data has the epoch's sums, but no batch has named them. */
    if (totals->examples && evaluate_name_scores(&run->stream, run->dataset, totals) && totals->examples) {
        run->progress.loss = score_totals_finish(totals, run->progress.global_step)->values[0];
        run_hooks(run, AFTER_EPOCH);
    }
    score_totals_reset(totals);
    run->progress.epoch = next;
    run->has_unsaved = true;
}

/* The state is spoiled on all ranks if it is on one. */
static bool collect_reports(training_loop *loop)
{
    training_run *run = loop->run;
    mr_context *mr = run->view.context;
    int ranks = ranks_place(mr).count;
    bool is_sound =
        ranks_meet(mr, MEET_OVER_RESULTS, (rank_note){.flag = run->is_spoiled}) && !run->is_spoiled;
    for (int i = 0; is_sound && ranks > 1 && i < ranks; i++)
        is_sound = !ranks_note(i).flag;
    if (!is_sound || !loop->count)
        return is_sound;
    if (!stream_gather(&run->stream))
        return false;
    batch_report *const *next = run->stream.reports.items;
    batch_report *const *end = next + run->stream.reports.count;
    for (update_report *report = loop->updates; report < loop->updates + loop->count; report++)
        for (report->batches = next; next < end && (*next)->position < report->end; next++) {
            report->loss += (double)(*next)->result[0] * (double)(*next)->examples / (double)report->examples;
            report->batch_count++;
        }
    return evaluate_name_scores(&run->stream, run->dataset, &run->estimator->training_scores) &&
           evaluate_name_scores(&run->stream, run->dataset, &run->recent_scores);
}

/* The whole loop is checked before any hook runs, since a hook can fetch the weights of its end. */
static bool check_finite(const training_loop *loop)
{
    const training_run *run = loop->run;
    for (int64_t i = 0; i < loop->count && !run->estimator->is_trial; i++) {
        const update_report *report = &loop->updates[i];
        const char *culprit = !isfinite(report->loss)                           ? "the loss"
                              : !isfinite(report->result[UPDATE_WEIGHTS_CHECK]) ? "a gradient or its update"
                              : !isfinite(report->result[UPDATE_MOVING_CHECK])  ? "a moving statistic"
                                                                                : NULL;
        if (culprit)
            return FAIL(run->memory.error, MR_NOT_FINITE,
                        "step %" PRId64
                        ": %s is not finite, so training stopped and this state was not saved; "
                        "look for NaN or unscaled values in the data, or lower the learning rate",
                        run->progress.global_step + 1 + i, culprit);
    }
    return true;
}

static void take_update(training_run *run, const update_report *report, float *losses)
{
    progress *now = &run->progress;
    int64_t steps_per_epoch = run->options.steps_per_epoch;
    for (size_t i = 0; i < report->batch_count; i++) {
        const batch_report *part = report->batches[i];
        if (!steps_per_epoch && part->epoch > now->epoch)
            run_end_epoch(run, part->epoch);
        run->is_spoiled |= !score_totals_add(&run->estimator->training_scores, part) ||
                           !score_totals_add(&run->recent_scores, part);
    }
    now->global_step++;
    run->iterations++;
    run->has_unsaved = true;
    run->result->steps++;
    run->result->skipped_steps += report->result[UPDATE_SKIPPED] != 0;
    run->result->examples += report->examples;
    run->view.learning_rate = report->result[UPDATE_RATE];
    losses[run->view.loss_count++] = (float)report->loss;
    run_hooks(run, AFTER_UPDATE);
    if (steps_per_epoch && (now->global_step - now->round_start) % steps_per_epoch == 0)
        run_end_epoch(run, (now->global_step - now->round_start) / steps_per_epoch);
}

/* Bad input is set aside meanwhile, so that hooks hear of the updates before it. */
static void take_updates(training_loop *loop, double seconds)
{
    training_run *run = loop->run;
    error_state *error = run->memory.error;
    error_state cause = *error;
    error_clear(error);
    run->is_spoiled = !collect_reports(loop) || !check_finite(loop);
    run->stream.last_step = NULL; /* hooks may compile others in its place */
    if (loop->count && !run->is_spoiled) {
        run->result->loops++;
        run->view.examples_per_second = (double)loop->examples / seconds;
    }
    for (int64_t i = 0; i < loop->count && !run->is_spoiled; i++)
        take_update(run, &loop->updates[i], loop->losses);
    if (loop->count && !run->is_spoiled) {
        run->progress.loss = mr_score(
            score_totals_finish(&run->estimator->training_scores, run->progress.global_step), "loss");
        run_hooks(run, AFTER_LOOP);
        run_hooks(run, AFTER_STEPS);
    }
    if (cause.code == MR_DEVICE_ERROR) /* it explains whatever failed after it */
        error_clear(error);
    error_adopt(error, &cause);
}

bool run_loop(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    arena *memory = &run->stream.memory;
    training_loop loop = {run, arena_allocate(memory, (size_t)run->next_length, sizeof *loop.updates),
                          arena_allocate(memory, (size_t)run->next_length, sizeof *loop.losses),
                          .empty_since = -1};
    run->view.losses = loop.losses;
    run->view.loss_count = 0;
    size_t cursor_size;
    mr_iterator_save(run->iterator, &cursor_size);
    bool going = loop.updates && loop.losses &&
                 arena_reserve(&run->memory, &run->cursor.items, &run->cursor.capacity, cursor_size, 1) &&
                 steps_upload(&estimator->steps, true); /* a hook may have changed the model */
    double start = clock_seconds();
    while (going && loop.count < run->next_length && !run->data_ended && !run->interrupted)
        going = queue_update(&loop);
    run->is_spoiled |= !steps_wait(&estimator->steps) || run->memory.error->code == MR_DEVICE_ERROR;
    run->result->input_seconds = run->stream.input_seconds;
    estimator_conclude(estimator);
    take_updates(&loop, clock_seconds() - start);
    return object_ready(estimator);
}
