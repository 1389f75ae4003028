/* One loop of training: queue the updates, wait once, then take in what the device reported. */
#include "estimator/training/run.h"

#include "core/base/clock.h"
#include "core/base/random.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct batch_report {
    struct batch_report *next;
    int64_t examples, epoch;
    float result[];
} batch_report;

typedef struct update_report {
    struct update_report *next;
    batch_report *batches;
    int64_t examples;
    float result[UPDATE_RESULT_SIZE];
} update_report;

static step_controls controls_for(const training_run *run, int64_t step, int64_t position,
                                  int64_t examples_before, int64_t examples)
{
    uint64_t key = random_mix(run->view.context->seed, RANDOM_FOR_STEPS);
    step_controls controls = {random_mix(random_mix(key, (uint64_t)step), (uint64_t)position), position > 0,
                              1};
    mr_accumulation method = run->estimator->options.accumulation;
    if (method == MR_MEAN) {
        controls.take = (float)examples;
    } else if (method == MR_RUNNING_MEAN) {
        controls.take = (float)examples / (float)(examples_before + examples);
        controls.keep = 1 - controls.take;
    }
    return controls;
}

/* NULL at the end of the data, and on failure. */
static batch_report *queue_batch(training_run *run, int64_t step, int64_t position, int64_t examples_before,
                                 arena *memory)
{
    step_runner *steps = &run->estimator->steps;
    double start = clock_seconds();
    const mr_element *element = mr_iterator_next(run->iterator);
    run->result->input_seconds += clock_seconds() - start;
    if (!element) {
        run->data_ended = object_ready(run->estimator);
        return NULL;
    }
    batch data = batch_of(element);
    const step_program *compiled = steps_program(steps, MR_TRAIN, &data);
    if (!compiled || !scoreboard_expect(&run->estimator->training_scores, compiled) ||
        !scoreboard_expect(&run->recent_scores, compiled))
        return NULL;
    batch_report *report =
        arena_allocate(memory, 1, sizeof *report + compiled->device.result_size * sizeof(float));
    if (!report)
        return NULL;
    report->examples = compiled->examples;
    report->epoch = mr_element_epoch(element);
    step_controls controls = controls_for(run, step, position, examples_before, report->examples);
    return steps_run(steps, compiled, &data, controls, report->result) ? report : NULL;
}

/* `ahead` is the number of updates that this loop has queued already. NULL if there is no further one. */
static update_report *queue_update(training_run *run, int64_t ahead, arena *memory)
{
    const mr_estimator_new_options *options = &run->estimator->options;
    update_report *report = arena_allocate(memory, 1, sizeof *report);
    batch_report **last = report ? &report->batches : NULL;
    for (int64_t position = 0; last && position < options->accumulate; position++) {
        *last = queue_batch(run, run->progress.global_step + ahead, position, report->examples, memory);
        report->examples += *last ? (*last)->examples : 0;
        last = *last ? &(*last)->next : NULL;
    }
    if (!report || !report->batches || !object_ready(run->estimator))
        return NULL;
    size_t size;
    const void *cursor = mr_iterator_save(run->iterator, &size);
    double rate = run->progress.learning_rate;
    update_controls controls = {(float)(run->iterations + ahead), isnan(rate) ? 1 : (float)rate,
                                options->accumulation == MR_MEAN ? 1 / (float)report->examples : 1};
    if (!cursor || !arena_reserve(&run->memory, &run->cursor.items, &run->cursor.capacity, size, 1) ||
        !steps_update(&run->estimator->steps, controls, report->result))
        return NULL;
    memcpy(run->cursor.items, cursor, size);
    run->cursor.count = size;
    return report;
}

/* A run that resumes at the very end of its data has the epoch's sums, but no batch has given their names. */
static bool name_scores(training_run *run, scoreboard *board)
{
    batch first;
    const step_program *compiled = input_peek(run->view.context, run->dataset, &first)
                                       ? steps_program(&run->estimator->steps, MR_TRAIN, &first)
                                       : NULL;
    return compiled && scoreboard_expect(board, compiled) && board->examples;
}

void run_end_epoch(training_run *run, int64_t next)
{
    scoreboard *board = &run->estimator->training_scores;
    if (board->examples && (board->columns || name_scores(run, board))) {
        run->progress.loss = scoreboard_finish(board, run->progress.global_step)->values[0];
        run_hooks(run, AFTER_EPOCH);
    }
    scoreboard_reset(board);
    run->progress.epoch = next;
    run->has_unsaved = true;
}

static double loss_of(const update_report *report)
{
    double loss = 0;
    for (const batch_report *part = report->batches; part; part = part->next)
        loss += (double)part->result[0] * (double)part->examples / (double)report->examples;
    return loss;
}

/* The whole loop is checked before any hook runs, since a hook can fetch the weights of its end. */
static bool check_finite(training_run *run, const update_report *report)
{
    for (int64_t step = run->progress.global_step + 1; report && !run->estimator->is_trial;
         report = report->next, step++) {
        const char *culprit = !isfinite(loss_of(report))                        ? "the loss"
                              : !isfinite(report->result[UPDATE_WEIGHTS_CHECK]) ? "a gradient or its update"
                              : !isfinite(report->result[UPDATE_MOVING_CHECK])  ? "a moving statistic"
                                                                                : NULL;
        if (culprit)
            return FAIL(run->memory.error, MR_NOT_FINITE,
                        "step %" PRId64
                        ": %s is not finite, so training stopped and this state was not saved; "
                        "look for NaN or unscaled values in the data, or lower the learning rate",
                        step, culprit);
    }
    return true;
}

static void take_update(training_run *run, const update_report *report, float *losses)
{
    progress *now = &run->progress;
    int64_t steps_per_epoch = run->options.steps_per_epoch;
    for (const batch_report *part = report->batches; part; part = part->next) {
        if (!steps_per_epoch && part->epoch > now->epoch)
            run_end_epoch(run, part->epoch);
        scoreboard_add(&run->estimator->training_scores, part->result, part->examples);
        scoreboard_add(&run->recent_scores, part->result, part->examples);
    }
    now->global_step++;
    run->iterations++;
    run->has_unsaved = true;
    run->result->steps++;
    run->result->examples += report->examples;
    run->view.learning_rate = report->result[UPDATE_RATE];
    losses[run->view.loss_count++] = (float)loss_of(report);
    run_hooks(run, AFTER_UPDATE);
    if (steps_per_epoch && (now->global_step - now->round_start) % steps_per_epoch == 0)
        run_end_epoch(run, (now->global_step - now->round_start) / steps_per_epoch);
}

/* Bad input is set aside meanwhile, so that hooks hear of the updates before it. */
static void take_updates(training_run *run, const update_report *report, float *losses)
{
    error_state *error = run->memory.error;
    error_state cause = *error;
    error_clear(error);
    run->is_spoiled = !check_finite(run, report);
    for (; report && !run->is_spoiled; report = report->next)
        take_update(run, report, losses);
    if (!run->is_spoiled) {
        run->progress.loss =
            mr_score(scoreboard_finish(&run->estimator->training_scores, run->progress.global_step), "loss");
        run_hooks(run, AFTER_LOOP);
        run_hooks(run, AFTER_STEPS);
    }
    error_adopt(error, &cause);
}

bool run_loop(training_run *run, int64_t length, arena *loop_memory)
{
    mr_estimator *estimator = run->estimator;
    float *losses = arena_allocate(loop_memory, (size_t)length, sizeof *losses);
    run->view.losses = losses;
    run->view.loss_count = 0;
    /* A hook may have changed the model. */
    if (!losses || !steps_upload(&estimator->steps, true))
        return false;

    double start = clock_seconds();
    update_report *first = NULL;
    update_report **last = &first;
    int64_t examples = 0;
    for (int64_t ahead = 0; ahead < length && !run->data_ended; ahead++) {
        run->interrupted = atomic_exchange(&estimator->stop_requested, false);
        if (run->interrupted || !(*last = queue_update(run, ahead, loop_memory)))
            break;
        examples += (*last)->examples;
        last = &(*last)->next;
    }
    run->is_spoiled |= !steps_wait(&estimator->steps) || run->memory.error->code == MR_DEVICE_ERROR;
    if (first && !run->is_spoiled) {
        run->result->loops++;
        run->view.examples_per_second = (double)examples / (clock_seconds() - start);
        take_updates(run, first, losses);
    }
    return object_ready(estimator);
}
