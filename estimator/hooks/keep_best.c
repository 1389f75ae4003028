/* Keeps the weights of the best evaluation, and gives them back to the model at the end. */
#include "estimator/hooks/monitor.h"

#include <millrace/saving.h>

#include <inttypes.h>
#include <string.h>

/* The weights are the hook's state, so that they are always in step with the checkpoint. */
typedef struct best_model {
    best_score best;
    float weights[];
} best_model;

typedef struct keep_best {
    monitor monitor;
    const char *path;
} keep_best;

static bool fit_state(mr_hook *hook, const mr_model *model)
{
    size_t size = sizeof(best_model);
    for (size_t i = 0; i < model->weights.count; i++)
        size += (size_t)mr_shape_size(model->weights.items[i].weight->shape) * sizeof(float);
    if (size != hook->state_size) {
        hook->state = arena_allocate(&hook->base.memory, 1, size);
        hook->state_size = hook->state ? size : 0;
    }
    const char *path = ((keep_best *)hook)->path;
    return hook->state && (!path || file_check_writable(hook->base.memory.error, path));
}

static void exchange_weights(const keep_best *self, mr_model *model, bool into_model)
{
    float *kept = ((best_model *)self->monitor.hook.state)->weights;
    for (size_t i = 0; model && i < model->weights.count; i++) {
        weight *w = model->weights.items[i].weight;
        size_t size = (size_t)mr_shape_size(w->shape);
        memcpy(into_model ? weight_storage(w) : kept, into_model ? kept : w->values, size * sizeof *kept);
        kept += size;
    }
    if (self->path)
        mr_model_save(model, self->path);
}

static void after_evaluation(mr_run *run, void *user_data)
{
    keep_best *self = user_data;
    best_model *kept = self->monitor.hook.state;
    best_score best = kept->best;
    mr_model *model = monitor_improved(&self->monitor, run, &best) ? mr_run_model(run) : NULL;
    if (!model)
        return;
    kept->best = best;
    exchange_weights(self, model, false);
}

static void end(mr_run *run, void *user_data)
{
    keep_best *self = user_data;
    const best_score *best = &((best_model *)self->monitor.hook.state)->best;
    if (!best->seen || run_was_interrupted(run))
        return;
    exchange_weights(self, mr_run_model(run), true);
    mr_log(run->context, MR_LOG_INFO,
           "the model has the weights of step %" PRId64 ", whose %s of %.4g was the best", best->step,
           self->monitor.score, best->value);
}

mr_hook *mr_keep_best_ex(const mr_keep_best_options *given)
{
    mr_keep_best_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    monitor_options watched = {options.monitor, options.maximize, .others_are_valid = true};
    keep_best *self = monitor_new(options.context, "keep_best", sizeof *self, watched, after_evaluation);
    if (!self)
        return NULL;
    self->path = arena_string(&self->monitor.hook.base.memory, options.path);
    self->monitor.hook.fit_state = fit_state;
    self->monitor.hook.callbacks[END] = end;
    return object_ready(self) ? &self->monitor.hook : NULL;
}
