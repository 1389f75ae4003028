/* The public handles of optimizers and schedules: checked options, which compiling copies. */
#include "core/context/context.h"
#include "core/training/optimizers/optimizer.h"

struct mr_schedule {
    object base;
    component schedule;
};

struct mr_optimizer {
    object base;
    component optimizer;
    mr_schedule *schedule; /* or NULL */
};

static bool read_request(object *handle, const component_family *family, const char *kind,
                         const void *options, component *part)
{
    arena *memory = &handle->memory;
    json_t *request = component_request(memory->error, family, kind ? kind : "", NULL, options);
    bool done = request && component_from_json(memory, family, request, part) &&
                component_require(memory->error, part);
    json_decref(request);
    return done;
}

mr_schedule *mr_schedule_new_ex(const mr_schedule_new_options *given)
{
    schedule_options options = {0};
    if (!OPTIONS_READ(&options.given, given))
        return NULL;
    mr_schedule *self = object_new(options.given.context, sizeof *self, NULL);
    return self && read_request(&self->base, &schedule_family, options.given.kind, &options, &self->schedule)
               ? self
               : NULL;
}

static bool check_choices(const mr_optimizer_new_options *given)
{
    error_state *error = &given->context->error;
    if (given->schedule && given->learning_rate != 0)
        return FAIL(error, MR_INVALID_ARGUMENT, "give an optimizer a learning_rate or a schedule, not both");
    if (given->lazy != 0 && given->lazy != 1)
        return FAIL(error, MR_INVALID_ARGUMENT, "an optimizer's lazy must be true or false");
    int limits = (given->clipnorm != 0) + (given->global_clipnorm != 0) + (given->clipvalue != 0);
    return limits <= 1 || FAIL(error, MR_INVALID_ARGUMENT,
                               "give an optimizer only one of clipnorm, global_clipnorm and clipvalue");
}

mr_optimizer *mr_optimizer_new_ex(const mr_optimizer_new_options *given)
{
    optimizer_options options = {0};
    if (!OPTIONS_READ(&options.given, given) || !check_choices(&options.given))
        return NULL;
    options.lazy = options.given.lazy;
    mr_optimizer *self = object_new(options.given.context, sizeof *self, NULL);
    if (!self ||
        !read_request(&self->base, &optimizer_family, options.given.kind, &options, &self->optimizer))
        return NULL;
    self->schedule = options.given.schedule;
    return !self->schedule || object_hold(self, self->schedule) ? self : NULL;
}

json_t *optimizer_recipe(mr_context *mr, const mr_optimizer *optimizer)
{
    if (optimizer->base.context != mr) {
        error_set(&mr->error, MR_INVALID_ARGUMENT, "the optimizer belongs to another context");
        return NULL;
    }
    return optimizer_to_json(&optimizer->optimizer,
                             optimizer->schedule ? &optimizer->schedule->schedule : &(component){0});
}
