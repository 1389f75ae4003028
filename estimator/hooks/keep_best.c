/* Keeps the weights of the best evaluation, and gives them back to the model at the end. */
#include "estimator/hooks/monitor.h"

#include "estimator/reports/score_totals.h"
#include "estimator/state/flat_weights.h"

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

static size_t size_for(const mr_model *model)
{
    return sizeof(best_model) + flat_weights_bytes(model);
}

/* The model of a run, or NULL if a hook has made it one whose weights the state has no room for. */
static mr_model *model_of(const keep_best *self, mr_run *run)
{
    mr_model *model = mr_run_model(run);
    if (!model || size_for(model) == self->monitor.hook.state_size)
        return model;
    error_set(&run->context->error, MR_INVALID_ARGUMENT,
              "keep_best has no copy of the adapters' base, which a hook has changed or unfrozen; do that "
              "between calls of mr_train");
    return NULL;
}

static void free_state(void *handle)
{
    mr_hook *hook = handle;
    memory_free(hook->state);
    hook->state = NULL;
    hook->state_size = 0;
}

static bool fit(mr_hook *hook, const mr_run *run, mr_model *model)
{
    free_state(hook);
    hook->state = memory_allocate(&run->context->error, size_for(model), 1);
    hook->state_size = hook->state ? size_for(model) : 0;
    const char *path = ((keep_best *)hook)->path;
    return hook->state && monitor_fit(hook, run, model) &&
           (!path || (run_check_output(run, path) && mr_model_check_save(model, path) == MR_OK));
}

/* The hook's details are all the scores of the best evaluation: each as a double, then its name. */
static void note_scores(text *details, const mr_scores *scores)
{
    details->length = 0;
    for (size_t i = 0; i < scores->count; i++) {
        text_append_bytes(details, &scores->values[i], sizeof(double));
        text_append_bytes(details, scores->names[i], strlen(scores->names[i]) + 1);
    }
}

/* A checkpoint of format 1 has no details, and so only the score that was watched. */
static void report_scores(const keep_best *self, mr_run *run, const best_score *best)
{
    const text *details = &self->monitor.hook.details;
    arena scratch = {.error = &run->context->error};
    name_list names = {0};
    LIST(double) values = {0};
    for (size_t at = 0; at + sizeof(double) < details->length && !scratch.error->code;) {
        double value;
        memcpy(&value, details->bytes + at, sizeof value);
        const char *name = details->bytes + at + sizeof value;
        at += sizeof value + strlen(name) + 1;
        (void)(LIST_PUSH(&scratch, &values, value) && LIST_PUSH(&scratch, &names, name));
    }
    const char *const *watched = &run_validation(run)->columns[self->monitor.column].name;
    mr_scores scores = names.count ? (mr_scores){names.count, names.items, values.items, best->step, 0}
                                   : (mr_scores){1, watched, &best->value, best->step, 0};
    scores.examples = run_validation(run)->scores.examples;
    run_report_best(run, &scores);
    arena_free(&scratch);
}

static void after_evaluation(mr_run *run, void *user_data)
{
    keep_best *self = user_data;
    best_model *kept = self->monitor.hook.state;
    best_score best = kept->best;
    mr_model *model = monitor_improved(&self->monitor, run, &best) ? model_of(self, run) : NULL;
    if (!model)
        return;
    kept->best = best;
    flat_weights_get(model, kept->weights);
    note_scores(&self->monitor.hook.details, run->evaluation);
    if (self->path)
        mr_model_save(model, self->path);
}

static void end(mr_run *run, void *user_data)
{
    keep_best *self = user_data;
    const best_model *kept = self->monitor.hook.state;
    mr_model *model = kept->best.seen ? model_of(self, run) : NULL;
    if (!model)
        return;
    best_score best = kept->best;
    flat_weights_put(model, kept->weights);
    free_state(&self->monitor.hook); /* the record has it, and the outcome will need as much again */
    if (self->path)
        mr_model_save(model, self->path);
    report_scores(self, run, &best);
    mr_log(run->context, MR_LOG_INFO,
           "the model has the weights of step %" PRId64 ", whose %s of %.4g was the best", best.step,
           self->monitor.score, best.value);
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
    self->monitor.hook.base.destroy = free_state;
    self->monitor.hook.fit = fit;
    self->monitor.hook.lends_state = true;
    self->monitor.hook.may_leave_outcome = true;
    self->monitor.hook.callbacks[END] = end;
    return object_ready(self) ? &self->monitor.hook : NULL;
}
