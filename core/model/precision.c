/* The number types that a model's layers compute in, and that its optimizer keeps its state in. */
#include "core/model/precision.h"
#include "core/base/text/json.h"

#include "core/base/random.h"
#include "core/base/text/text.h"
#include "core/model/model.h"

#include <fnmatch.h>

const precision_policy *precision_policy_find(const char *name)
{
    static const precision_policy policies[] = {
        {"float32", MR_FLOAT32}, {"mixed_float16", MR_FLOAT16}, {"mixed_bfloat16", MR_BFLOAT16},
        {"float16", MR_FLOAT16}, {"bfloat16", MR_BFLOAT16},
    };
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        if (text_equal(policies[i].name, name))
            return &policies[i];
    return NULL;
}

training_precision model_training_precision(const mr_model *model)
{
    training_precision settings = model->precision;
    settings.initial_scale = settings.initial_scale > 0 ? settings.initial_scale : 32768;
    settings.growth_steps = settings.growth_steps ? settings.growth_steps : 2000;
    return settings;
}

typedef struct policy_summary {
    uint64_t hash;
    bool has_float16, has_bfloat16;
} policy_summary;

static void summarize_layers(mr_layer *const *layers, size_t count, policy_summary *found)
{
    for (size_t i = 0; i < count; i++) {
        const mr_layer *layer = layers[i];
        found->hash = random_mix(found->hash, layer->policy ? layer->policy->compute : MR_FLOAT32);
        found->has_float16 |= layer->policy && layer->policy->compute == MR_FLOAT16;
        found->has_bfloat16 |= layer->policy && layer->policy->compute == MR_BFLOAT16;
        summarize_layers(layer->children.items, layer->children.count, found);
        if (layer->nested)
            summarize_layers(layer->nested->layers.items, layer->nested->layers.count, found);
    }
}

static policy_summary summarize_model(const mr_model *model)
{
    policy_summary found = {0};
    summarize_layers(model->layers.items, model->layers.count, &found);
    return found;
}

bool model_scales_loss(const mr_model *model)
{
    return summarize_model(model).has_float16;
}

int64_t model_applied_updates(const mr_model *model)
{
    return model->iterations - (int64_t)model->scaling.skipped;
}

uint64_t model_precision_hash(const mr_model *model)
{
    uint64_t hash = random_mix(summarize_model(model).hash, (uint64_t)model->precision.growth_steps);
    return random_mix(random_mix(hash, model->precision.momentum), model->precision.velocity);
}

double mr_model_loss_scale(const mr_model *model)
{
    if (!model || !model_scales_loss(model))
        return 1;
    return model->scaling.scale > 0 ? model->scaling.scale : model_training_precision(model).initial_scale;
}

/* A NULL pattern matches all. Returns whether anything matched. */
static bool set_policy(mr_layer *const *layers, size_t count, const char *pattern,
                       const precision_policy *policy)
{
    bool matched = false;
    for (size_t i = 0; i < count; i++) {
        mr_layer *layer = layers[i];
        bool matches = !pattern || (layer->name && fnmatch(pattern, layer->name, 0) == 0);
        if (matches && layer->type != &input_layer_type && !layer->nested)
            layer->policy = policy;
        const char *inner = matches ? NULL : pattern;
        matched |= matches;
        matched |= set_policy(layer->children.items, layer->children.count, inner, policy);
        if (layer->nested)
            matched |= set_policy(layer->nested->layers.items, layer->nested->layers.count, inner, policy);
    }
    return matched;
}

static bool read_state_type(error_state *error, const char *which, const char *name, mr_dtype *dtype)
{
    return !name || (dtype_from_name(name, dtype) && dtype_is_float(*dtype) && *dtype != MR_FLOAT64) ||
           FAIL(error, MR_INVALID_ARGUMENT,
                "the optimizer's %s cannot be \"%s\"; choose float32, bfloat16 or float16", which, name);
}

static bool read_settings(error_state *error, const mr_model_set_precision_options *given,
                          training_precision *settings)
{
    if (given->loss_scale != 0 &&
        !(given->loss_scale >= LEAST_LOSS_SCALE && given->loss_scale <= MOST_LOSS_SCALE))
        return FAIL(error, MR_INVALID_ARGUMENT, "the loss scale is %g, but must be from 2^-16 to 2^32",
                    given->loss_scale);
    if (given->loss_scale_steps < 0 || given->loss_scale_steps > MOST_FLOAT_COUNT)
        return FAIL(error, MR_INVALID_ARGUMENT, "loss_scale_steps must be from 1 to 2^24");
    if (given->loss_scale != 0)
        settings->initial_scale = given->loss_scale;
    if (given->loss_scale_steps)
        settings->growth_steps = given->loss_scale_steps;
    return read_state_type(error, "momentum", given->momentum, &settings->momentum) &&
           read_state_type(error, "velocity", given->velocity, &settings->velocity);
}

/* 16 bits hold a standardized prediction, but not one in the targets' own units. */
static void spare_target_units(mr_model *model)
{
    for (size_t i = model->signature.target_scales.count ? model->layers.count : 0; i--;) {
        mr_layer *layer = model->layers.items[i];
        if (!text_is_among(layer->type->class_name, MR_NAMES("Normalization", "Rescaling")))
            return;
        layer->policy = precision_policy_find("float32");
    }
}

static bool apply_policy(mr_model *model, const char *name, const char *pattern)
{
    error_state *error = model->base.memory.error;
    const precision_policy *policy = precision_policy_find(name);
    if (!policy)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "there is no precision policy \"%s\"; choose float32, mixed_bfloat16 or mixed_float16",
                    name ? name : "");
    bool matched = set_policy(model->layers.items, model->layers.count, pattern, policy);
    if (!pattern)
        spare_target_units(model);
    return matched || FAIL(error, MR_INVALID_ARGUMENT,
                           "no layer's name matches \"%s\"; `millrace inspect` lists the names", pattern);
}

mr_status mr_model_set_precision_ex(const mr_model_set_precision_options *given)
{
    mr_model_set_precision_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.model);
    mr_model *model = options.model;
    training_precision settings = model->precision;
    if (!read_settings(model->base.memory.error, &options, &settings) ||
        ((options.policy || options.layers) && !apply_policy(model, options.policy, options.layers)))
        return object_status(model);
    model->precision = settings;
    if (options.loss_scale != 0)
        model->scaling.scale = model->scaling.good_steps = 0;
    model->version++;
    return MR_OK;
}

static const char *narrowest_type(const mr_model *model)
{
    policy_summary found = summarize_model(model);
    return mr_dtype_name(found.has_float16 ? MR_FLOAT16 : found.has_bfloat16 ? MR_BFLOAT16 : MR_FLOAT32);
}

json_t *precision_describe(const mr_model *model)
{
    training_precision settings = model_training_precision(model);
    return json_pack("{ss ss ss sf sI}", "activations", narrowest_type(model), "momentum",
                     mr_dtype_name(settings.momentum), "velocity", mr_dtype_name(settings.velocity),
                     "loss_scale", settings.initial_scale, "loss_scale_steps",
                     (json_int_t)settings.growth_steps);
}

bool precision_restore(mr_model *model, const json_t *description)
{
    return mr_model_set_precision(model, .momentum = json_string_at(description, "momentum"),
                                  .velocity = json_string_at(description, "velocity"),
                                  .loss_scale = json_number_value(json_object_get(description, "loss_scale")),
                                  .loss_scale_steps = json_integer_value(
                                      json_object_get(description, "loss_scale_steps"))) == MR_OK;
}

void precision_report_changes(const mr_model *model, const json_t *before)
{
    const char *const types[][2] = {{"activations", narrowest_type(model)},
                                    {"momentum", mr_dtype_name(model->precision.momentum)},
                                    {"velocity", mr_dtype_name(model->precision.velocity)}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *earlier = json_string_value(json_object_get(before, types[i][0]));
        if (earlier && !text_equal(earlier, types[i][1]))
            mr_log(model->base.context, MR_LOG_INFO, "the precision of the %s changes from %s to %s",
                   types[i][0], earlier, types[i][1]);
    }
}
