/* Between a run and its record: taking up where training stood, and writing down where it stands. */
#include "estimator/training/run.h"

#include "core/base/integers.h"
#include "core/base/random.h"

#include <inttypes.h>
#include <math.h>

#define CURSOR "cursor"
#define EPOCH_SUMS "epoch_sums"

static void start_round(training_run *run)
{
    progress *now = &run->progress;
    now->round_start = now->evaluated_step = now->global_step;
    now->epoch = now->stopped_by = now->target_step = now->target_increment = 0;
    now->learning_rate = now->given_learning_rate;
    now->loss = NAN;
}

/* Returns whether the run goes on with the stored input. A run that is finished has none to compare. */
static bool resume_input(training_run *run, const run_record *record)
{
    const named_bytes *cursor = record_find(record, CURSOR);
    const named_bytes *sums = record_find(record, EPOCH_SUMS);
    if (!cursor)
        return true; /* it stopped before its first update */
    if (run->iterator && !mr_iterator_accepts(run->iterator, cursor->bytes, cursor->size)) {
        mr_log(run->view.context, MR_LOG_WARNING,
               "the input (its files, stages or seed) is not the one that was trained on, "
               "so it starts afresh; the weights and the optimizer carry on");
        return false;
    }
    run->cursor.items = arena_copy(&run->memory, cursor->bytes, cursor->size, 1);
    run->cursor.count = run->cursor.capacity = cursor->size;
    if (run->iterator)
        mr_iterator_restore(run->iterator, cursor->bytes, cursor->size);
    if (sums)
        scoreboard_restore(&run->estimator->training_scores, sums->bytes, sums->size,
                           run->progress.epoch_examples);
    return true;
}

static void report_change(mr_context *mr, const char *what, double before, double now)
{
    if (before != now)
        mr_log(mr, MR_LOG_INFO, "%s changes from %.6g to %.6g", what, before, now);
}

static void report_changes(mr_context *mr, const progress *before, const progress *now)
{
    if (isnan(before->learning_rate) != isnan(now->learning_rate))
        mr_log(mr, MR_LOG_INFO, "the learning rate %s follows a schedule",
               isnan(now->learning_rate) ? "now" : "no longer");
    else if (!isnan(now->learning_rate))
        report_change(mr, "the learning rate", before->learning_rate, now->learning_rate);
    report_change(mr, "the batch size", (double)before->batch_size, (double)now->batch_size);
    report_change(mr, "the number of batches in an update", (double)before->accumulate,
                  (double)now->accumulate);
    if (now->frozen_hash != before->frozen_hash)
        mr_log(mr, MR_LOG_INFO, "other layers are frozen: %" PRId64 " weights now, %" PRId64 " before",
               now->frozen_weights, before->frozen_weights);
}

static void take_settings(training_run *run)
{
    const mr_model *model = run->estimator->model;
    progress *stored = &run->progress;
    progress now = *stored;
    now.batch_size = mr_dataset_batch_size(run->dataset);
    now.accumulate = run_window(run);
    now.frozen_weights = now.frozen_hash = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        if (model->weights.items[i].weight->layer->trainable)
            continue;
        now.frozen_weights++;
        now.frozen_hash = (int64_t)random_mix((uint64_t)now.frozen_hash, i);
    }
    /* The model may hold the rate that a hook left, and that is no new setting. */
    optimizer_info optimizer = training_optimizer_info(model);
    double rate = optimizer.has_schedule ? NAN : optimizer.learning_rate;
    bool same_rate = isnan(rate) ? isnan(stored->learning_rate)
                                 : rate == stored->given_learning_rate || rate == stored->learning_rate;
    if (!same_rate)
        now.given_learning_rate = now.learning_rate = rate;
    if (!same_rate || now.frozen_hash != stored->frozen_hash)
        now.stopped_by = 0;
    *stored = now;
}

static void find_step_limit(training_run *run)
{
    const mr_train_options *options = &run->options;
    progress *now = &run->progress;
    run->step_limit = options->max_steps ? options->max_steps : INT64_MAX;
    if (options->epochs && options->steps_per_epoch)
        run->step_limit =
            smaller(run->step_limit, now->round_start + options->epochs * options->steps_per_epoch);
    if (options->steps)
        run->step_limit = smaller(run->step_limit,
                                  options->round ? now->round_start + options->steps : increment_open(run));
}

static bool resume_hooks(training_run *run, const run_record *record)
{
    bool stopper_is_here = false;
    for (size_t i = 0; i < run->hooks.count; i++) {
        mr_hook *hook = run->hooks.items[i];
        stopper_is_here |= hook_identity(hook) == run->progress.stopped_by;
        if (!hook_restore(hook, run->estimator->model, record))
            return false;
    }
    if (!stopper_is_here)
        run->progress.stopped_by = 0;
    return true;
}

bool run_resume(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    const run_record *record = &estimator->record;
    progress *now = &run->progress;
    run->iterations = estimator->model->iterations;
    progress stored = *now;
    take_settings(run);

    bool is_new_round = run->iterator && run->options.round > now->round;
    bool continues = record->facts && !is_new_round && resume_input(run, record);
    if (!continues) {
        /* New data without a new round keeps the rate that hooks have left. */
        progress before = *now;
        start_round(run);
        if (is_new_round)
            now->round = run->options.round;
        else if (record->facts)
            now->learning_rate = before.learning_rate;
    }
    find_step_limit(run);
    run->data_ended =
        run->options.epochs && !run->options.steps_per_epoch && now->epoch >= run->options.epochs;
    if (now->global_step && now->global_step < run->step_limit && !run->data_ended)
        report_changes(run->view.context, &stored, now);
    return resume_hooks(run, continues ? record : NULL) && object_ready(estimator);
}

bool run_fetch_model(training_run *run)
{
    mr_model *model = run->estimator->model;
    step_runner *steps = &run->estimator->steps;
    if (!steps_download(steps))
        return false;
    bool agrees = steps_are_current(steps);
    model->iterations = run->iterations;
    if (!isnan(run->progress.learning_rate))
        training_set_learning_rate(model, run->progress.learning_rate);
    if (agrees) /* the device gets these two with each update, so it is not out of date */
        steps_agree(steps);
    return object_ready(model);
}

bool run_record_progress(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    const scoreboard *board = &estimator->training_scores;
    run->progress.epoch_examples = board->examples;
    run_record record = {.memory = {.error = run->memory.error}};
    bool written =
        progress_write(&run->progress, &record) &&
        (!run->cursor.count || record_attach(&record, CURSOR, run->cursor.items, run->cursor.count)) &&
        (!board->examples ||
         record_attach(&record, EPOCH_SUMS, board->sums, board->sum_count * sizeof(double)));
    for (size_t i = 0; written && i < run->hooks.count; i++)
        written = hook_save(run->hooks.items[i], &record);
    written = written && run_fetch_model(run);
    record_clear(written ? &estimator->record : &record);
    if (written)
        estimator->record = record;
    return written;
}
