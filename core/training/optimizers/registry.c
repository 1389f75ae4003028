/* The built-in optimizers, and how one is read from JSON and written to it. */
#include "core/training/optimizers/optimizer.h"

/* clang-format off */
#define OPTIMIZER_TYPES(X) \
    X(sgd_optimizer) \
    X(rmsprop_optimizer) \
    X(adam_optimizer) \
    X(adamw_optimizer) \
    X(adamax_optimizer) \
    X(nadam_optimizer) \
    X(lamb_optimizer) \
    X(adagrad_optimizer) \
    X(adadelta_optimizer)
/* clang-format on */

#define DECLARE(type) extern const optimizer_type type;
OPTIMIZER_TYPES(DECLARE)

static const component_type *const types[] = {OPTIMIZER_TYPES(COMPONENT_ADDRESS) NULL};
const component_family optimizer_family = {"optimizer", types, sizeof(optimizer_options)};

const char *optimizer_check(const void *options)
{
    const optimizer_options *all = options;
    const mr_optimizer_new_options *given = &all->given;
    if (given->learning_rate < 0)
        return "learning_rate cannot be negative";
    if (given->clipnorm < 0 || given->global_clipnorm < 0 || given->clipvalue < 0)
        return "a limit for clipping cannot be negative";
    if (given->weight_decay < 0 || all->decay < 0 || all->schedule_decay < 0)
        return "a decay cannot be negative";
    if (given->epsilon < 0 || given->initial_accumulator_value.value < 0)
        return "epsilon and initial_accumulator_value cannot be negative";
    if (given->momentum < 0 || given->momentum > 1 || given->rho < 0 || given->rho > 1)
        return "momentum and rho must be from 0 to 1";
    if (given->beta_1.value < 0 || given->beta_1.value >= 1 || given->beta_2 < 0 || given->beta_2 >= 1)
        return "beta_1 and beta_2 must be at least 0 and below 1";
    return NULL;
}

/* Old files say "lr". */
static bool rename_rate(json_t *config)
{
    json_t *old = json_object_get(config, "lr");
    if (old && !json_object_get(config, "learning_rate") && json_object_set(config, "learning_rate", old))
        return false;
    json_object_del(config, "lr");
    return true;
}

bool optimizer_from_json(arena *memory, const json_t *source, component *optimizer, component *schedule)
{
    json_t *copy = json_deep_copy(source);
    json_t *config = json_object_get(copy, "config");
    bool done = ((copy || !source) && rename_rate(config)) || error_out_of_memory(memory->error);
    const json_t *rate = json_object_get(config, "learning_rate");
    done =
        done && component_from_json(memory, &schedule_family, json_is_object(rate) ? rate : NULL, schedule);
    if (done && schedule->family)
        json_object_del(config, "learning_rate");
    done = done && component_from_json(memory, &optimizer_family, copy, optimizer);
    json_decref(copy);
    if (done && !optimizer->problem)
        optimizer->problem = schedule->problem;
    return done;
}

json_t *optimizer_to_json(const component *optimizer, const component *schedule)
{
    json_t *written = component_to_json(optimizer);
    if (!schedule->family || json_object_set_new(json_object_get(written, "config"), "learning_rate",
                                                 component_to_json(schedule)) == 0)
        return written;
    json_decref(written);
    return NULL;
}
