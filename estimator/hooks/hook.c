/* Making hooks, calling them, and what they may ask of a run. */
#include "estimator/training/run.h"

#include "core/base/clock.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum {
    MOST_NAME_LENGTH = 200
};

void *hook_new(mr_context *mr, const char *name, size_t size, void (*destroy)(void *hook))
{
    mr_hook *hook = object_new(mr, size, destroy);
    if (!hook)
        return NULL;
    hook->name = arena_string(&hook->base.memory, name);
    hook->user_data = hook;
    return hook->name ? hook : NULL;
}

mr_hook *mr_hook_new_ex(const mr_hook_new_options *given)
{
    mr_hook_new_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    if (!options.name || !*options.name || strlen(options.name) > MOST_NAME_LENGTH)
        error_set(&options.context->error, MR_INVALID_ARGUMENT, "a hook needs a name, of up to %d bytes",
                  MOST_NAME_LENGTH);
    else if (options.every_steps < 0 || !options.state != !options.state_size)
        error_set(&options.context->error, MR_INVALID_ARGUMENT,
                  "the hook \"%s\": every_steps must be positive, and state and state_size go together",
                  options.name);
    mr_hook *hook = hook_new(options.context, options.name, sizeof *hook, NULL);
    if (!hook)
        return NULL;
    hook->callbacks[BEGIN] = options.begin;
    hook->callbacks[AFTER_LOOP] = options.after_loop;
    hook->callbacks[AFTER_EPOCH] = options.after_epoch;
    hook->callbacks[AFTER_EVALUATION] = options.after_evaluation;
    hook->callbacks[AFTER_CHECKPOINT] = options.after_checkpoint;
    hook->callbacks[END] = options.end;
    hook->user_data = options.user_data;
    hook->every_steps = options.every_steps;
    hook->state = options.state;
    hook->state_size = options.state_size;
    hook->initial_state = arena_copy(&hook->base.memory, options.state, options.state_size, 1);
    return hook->initial_state ? hook : NULL;
}

int64_t hook_identity(const mr_hook *hook)
{
    return (int64_t)(XXH3_64bits(hook->name, strlen(hook->name)) | 1);
}

typedef struct attachment_name {
    char text[MOST_NAME_LENGTH + 8];
} attachment_name;

static attachment_name attachment_of(const mr_hook *hook)
{
    attachment_name name;
    snprintf(name.text, sizeof name.text, "hook %s", hook->name);
    return name;
}

bool hook_restore(mr_hook *hook, const mr_model *model, const run_record *record)
{
    if (hook->fit_state && !hook->fit_state(hook, model))
        return false;
    if (!hook->state_size)
        return true;
    const named_bytes *stored = record ? record_find(record, attachment_of(hook).text) : NULL;
    if (stored && stored->size != hook->state_size) {
        mr_log(hook->base.context, MR_LOG_WARNING,
               "the state of the hook \"%s\" has another size now, so it starts afresh", hook->name);
        stored = NULL;
    }
    const void *source = stored ? stored->bytes : hook->initial_state;
    if (source)
        memcpy(hook->state, source, hook->state_size);
    else
        memset(hook->state, 0, hook->state_size);
    return true;
}

bool hook_save(const mr_hook *hook, run_record *record)
{
    return !hook->state_size ||
           record_attach(record, attachment_of(hook).text, hook->state, hook->state_size);
}

bool run_hooks(training_run *run, hook_event event)
{
    mr_context *mr = run->view.context;
    double start = clock_seconds();
    run->view.global_step = run->progress.global_step;
    run->view.epoch = run->progress.epoch;
    for (size_t i = 0; i < run->hooks.count && object_ready(mr); i++) {
        const mr_hook *hook = run->hooks.items[i];
        bool is_timed = event == AFTER_LOOP && hook->every_steps;
        if (!hook->callbacks[event] || (is_timed && run->progress.global_step % hook->every_steps))
            continue;
        run->calling = hook;
        run->may_change_training = event == BEGIN || event == AFTER_EVALUATION || is_timed;
        hook->callbacks[event](&run->view, hook->user_data);
        error_prefix(&mr->error, "the hook \"%s\"", hook->name);
    }
    run->result->hook_seconds += clock_seconds() - start;
    return object_ready(mr);
}

bool run_is_closing(const mr_run *run)
{
    return ((const training_run *)run)->is_closing;
}

bool run_was_interrupted(const mr_run *run)
{
    return ((const training_run *)run)->interrupted;
}

int64_t run_epochs_begun(const mr_run *run)
{
    return run->epoch + (((const training_run *)run)->estimator->training_scores.examples > 0);
}

const mr_scores *run_take_recent_scores(mr_run *run)
{
    scoreboard *board = &((training_run *)run)->recent_scores;
    const mr_scores *scores = board->examples ? scoreboard_finish(board, run->global_step) : NULL;
    scoreboard_reset(board);
    return scores;
}

mr_model *mr_run_model(mr_run *run)
{
    training_run *inside = (training_run *)run;
    if (!run || !object_ready(run->context))
        return NULL;
    return inside->is_closing || run_fetch_model(inside) ? inside->estimator->model : NULL;
}

void mr_run_stop(mr_run *run)
{
    training_run *inside = (training_run *)run;
    if (!run)
        return;
    inside->progress.stopped_by = hook_identity(inside->calling);
    inside->has_unsaved = true;
}

void mr_run_set_learning_rate(mr_run *run, double learning_rate)
{
    training_run *inside = (training_run *)run;
    if (!run || !object_ready(run->context))
        return;
    error_state *error = &run->context->error;
    if (!inside->may_change_training)
        error_set(error, MR_INVALID_ARGUMENT,
                  "the learning rate can change only in begin, after_evaluation, or an after_loop with "
                  "every_steps");
    else if (isnan(inside->progress.learning_rate))
        error_set(error, MR_INVALID_ARGUMENT,
                  "the learning rate follows a schedule, so a hook cannot set it");
    else if (!(learning_rate >= 0) || isinf(learning_rate))
        error_set(error, MR_INVALID_ARGUMENT, "the learning rate %g must be finite and not negative",
                  learning_rate);
    else
        run->learning_rate = inside->progress.learning_rate = learning_rate;
}
