/* Between a run and its record: taking up where training stood, and writing down where it stands. */
#include "estimator/training/run.h"

#include "core/base/integers.h"
#include "data/iterator/passes.h"
#include "estimator/steps/weights.h"

#include <math.h>

#define CURSOR "cursor"
#define EPOCH_SUMS "epoch_sums"

static void start_round(training_run *run)
{
    progress *now = &run->progress;
    now->round_start = now->evaluated_step = now->input_salt = now->global_step;
    now->epoch = now->stopped_by = now->target_step = now->target_increment = 0;
    now->learning_rate = now->given_learning_rate;
    now->loss = NAN;
}

/* Whether the record's place in the input, if it has one, is in this call's. */
static bool has_same_input(training_run *run)
{
    const named_bytes *cursor = record_find(&run->estimator->record, CURSOR);
    if (!cursor || dataset_accepts_cursor(run->dataset, cursor->bytes, cursor->size))
        return true;
    run->result->has_other_input = true;
    if (run->is_finished)
        mr_log(
            run->view.context, MR_LOG_WARNING,
            "this input (its files, stages or seed) is not the one that was trained on, and the run has "
            "taken all its steps, so the model has learned nothing from it; raise the limit, or use another "
            "model directory");
    else
        mr_log(run->view.context, MR_LOG_WARNING,
               "the input (its files, stages or seed) is not the one that was trained on, "
               "so it starts afresh; the weights and the optimizer carry on");
    return false;
}

/* A stream's callback may have no way back, so the iterator that has read it so far is kept between calls. */
static mr_iterator *open_iterator(training_run *run, bool continues)
{
    mr_estimator *estimator = run->estimator;
    mr_iterator_new_options reading = {sizeof reading, run->dataset,
                                       run->options.steps_per_epoch ? MR_FOREVER : run->options.epochs,
                                       .class_names = run->classes};
    mr_iterator *kept = estimator->live_input;
    if (kept && (continues || iterator_outlasts_round(kept)) && iterator_reuse(kept, &reading))
        return kept;
    mr_iterator *fresh = iterator_for_training(&reading, (uint64_t)run->progress.input_salt);
    input_keep(estimator, fresh && iterator_may_be_live(fresh) ? fresh : NULL);
    return fresh;
}

/* `record` is NULL for an input that starts afresh. */
static bool resume_input(training_run *run, const run_record *record)
{
    const named_bytes *cursor = record ? record_find(record, CURSOR) : NULL;
    const named_bytes *sums = record ? record_find(record, EPOCH_SUMS) : NULL;
    if (cursor) {
        run->cursor.items = arena_copy(&run->memory, cursor->bytes, cursor->size, 1);
        run->cursor.count = run->cursor.capacity = cursor->size;
    }
    if (sums)
        score_totals_restore(&run->estimator->training_scores, sums->bytes, sums->size,
                             run->progress.epoch_examples);
    if (run->is_finished || !object_ready(run->estimator))
        return object_ready(run->estimator);
    run->iterator = open_iterator(run, cursor != NULL);
    run->stream = stream_start(&run->estimator->steps, run->iterator, MR_TRAIN);
    return run->iterator &&
           (!cursor || mr_iterator_restore(run->iterator, cursor->bytes, cursor->size) == MR_OK);
}

/* A call with `steps` alone goes on in the pass over the data that the last one was in. */
static void allow_more_passes(training_run *run)
{
    const mr_train_options *options = &run->options;
    if (!run->iterator || !options->steps || options->round || options->epochs || options->steps_per_epoch)
        return;
    iterator_finish_pass(run->iterator);
    run->may_start_pass = run->progress.global_step + options->steps == run->progress.target_step;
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

/* So that one call without validation does not lose the best weights. */
static void keep_absent_hooks(training_run *run, const run_record *record, bool continues)
{
    for (size_t i = 0; i < record->attachments.count; i++) {
        const named_bytes *part = &record->attachments.items[i];
        const char *owner = hook_owning(part, continues);
        for (size_t j = 0; owner && j < run->hooks.count; j++)
            owner = text_equal(owner, run->hooks.items[j]->name) ? NULL : owner;
        if (owner)
            record_attach(&run->absent_hooks, part->name, part->bytes, part->size);
    }
}

static bool resume_hooks(training_run *run, bool continues)
{
    run_record *record = &run->estimator->record;
    keep_absent_hooks(run, record, continues);
    bool stopper_is_here = false;
    for (size_t i = 0; i < run->hooks.count; i++) {
        mr_hook *hook = run->hooks.items[i];
        if (hook->fit && !hook->fit(hook, &run->view, run->estimator->model))
            return false;
        stopper_is_here |=
            hook_restore(hook, record, continues) && hook_identity(hook) == run->progress.stopped_by;
    }
    if (!stopper_is_here)
        run->progress.stopped_by = 0;
    return object_ready(run->estimator);
}

bool run_resume(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    const run_record *record = &estimator->record;
    progress *now = &run->progress;
    run->iterations = estimator->model->iterations;
    if (!record->facts)
        origin_record(estimator, run->dataset, now);
    progress stored = *now;
    run_take_settings(run);

    bool is_new_round = !run->is_finished && run->options.round > now->round;
    bool continues = record->facts && !is_new_round && (has_same_input(run) || run->is_finished);
    if (!continues) {
        /* New data without a new round keeps the rate that hooks have left. */
        progress before = *now;
        start_round(run);
        if (is_new_round)
            now->round = run->options.round;
        else if (record->facts)
            now->learning_rate = before.learning_rate;
    }
    if (!resume_input(run, continues ? record : NULL))
        return false;
    find_step_limit(run);
    allow_more_passes(run);
    run->data_ended =
        run->options.epochs && !run->options.steps_per_epoch && now->epoch >= run->options.epochs;
    if (now->global_step && now->global_step < run->step_limit && !run->data_ended)
        run_report_changes(run, &stored);
    return resume_hooks(run, continues);
}

bool run_fetch_model(training_run *run)
{
    mr_model *model = run->estimator->model;
    step_runner *steps = &run->estimator->steps;
    if (!steps_download(steps))
        return false;
    bool agrees = steps_are_current(steps);
    model->iterations = run->iterations;
    if (run->result->steps)
        signature_set_run(model,
                          (run_point){(uint64_t)run->progress.run_identity, run->progress.global_step});
    if (!isnan(run->progress.learning_rate))
        training_set_learning_rate(model, run->progress.learning_rate);
    if (agrees) /* the device gets these two with each update, so it is not out of date */
        steps_agree(steps);
    return object_ready(model);
}

bool run_record_progress(training_run *run)
{
    mr_estimator *estimator = run->estimator;
    const score_totals *totals = &estimator->training_scores;
    run->progress.epoch_examples = totals->examples;
    run_record record = {.memory = {.error = run->memory.error}};
    bool written =
        progress_write(&run->progress, &record) && run_record_settings(run, &record) &&
        (!run->cursor.count || record_attach(&record, CURSOR, run->cursor.items, run->cursor.count)) &&
        (!totals->examples ||
         record_attach(&record, EPOCH_SUMS, totals->sums, totals->sum_count * sizeof(double)));
    for (size_t i = 0; written && i < run->hooks.count; i++)
        written = hook_save(run->hooks.items[i], &record);
    for (size_t i = 0; written && i < run->absent_hooks.attachments.count; i++) {
        const named_bytes *part = &run->absent_hooks.attachments.items[i];
        written = record_borrow(&record, part->name, part->bytes, part->size);
    }
    written = written && run_fetch_model(run);
    record_clear(written ? &estimator->record : &record);
    if (written)
        estimator->record = record;
    return written;
}
