/* mr_model_add_lora: choosing the kernels that get adapters, and freezing the rest. */
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/model/adapters.h"
#include "core/training/training.h"

#include <millrace/lora.h>

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define VOCABULARY_LAYER "lm_head"

static bool is_new(const mr_layer *layer)
{
    for (size_t i = 0; i < layer->weights.count; i++)
        if (weight_is_given(layer->weights.items[i]))
            return false;
    return true;
}

/* The pattern may match from any layer's name on, up to the end of any name. */
static bool is_chosen(const model_weight *entry, const char *pattern)
{
    if (!pattern)
        return !text_equal(entry->weight->layer->name, VOCABULARY_LAYER);
    for (const char *rest = entry->path; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL)
        if (fnmatch(pattern, rest, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

/* A table that is a kernel too could not have its adapter merged. */
static bool can_adapt(const weight *w)
{
    return w->product_depth && w->learned && !w->is_looked_up && !is_new(w->layer);
}

static bool check_same(const mr_model *model, adapter_settings wanted)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const adapter *own = model->weights.items[i].weight->adapter;
        adapter_settings had = own ? own->settings : wanted;
        if (had.rank != wanted.rank || had.alpha != wanted.alpha || !text_equal(had.layers, wanted.layers))
            return FAIL(model->base.memory.error, MR_INVALID_ARGUMENT,
                        "the model has adapters already, of rank %" PRId64 " and alpha %g on %s%s; ask for "
                        "the same, or save the model, which merges them, and adapt what was saved",
                        had.rank, had.alpha, had.layers ? "the layers " : "the usual layers",
                        had.layers ? had.layers : "");
    }
    return true;
}

static bool refuse_for_nothing(const mr_model *model, const char *pattern)
{
    bool has_kernel = false, has_given_kernel = false;
    for (size_t i = 0; i < model->weights.count; i++) {
        has_kernel |= model->weights.items[i].weight->product_depth != 0;
        has_given_kernel |= can_adapt(model->weights.items[i].weight);
    }
    error_state *error = model->base.memory.error;
    if (pattern && has_given_kernel)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "LoRA would adapt nothing: no trained dense or attention layer matches \"%s\"; "
                    "`millrace inspect` lists the names",
                    pattern);
    return FAIL(error, MR_INVALID_ARGUMENT, "LoRA would adapt nothing: %s",
                has_kernel
                    ? "the model has no dense or attention layer with trained weights, besides perhaps "
                      "its head; load weights first, or train it without LoRA"
                    : "the model has no dense or attention layer; train it without LoRA");
}

static void log_counts(const mr_model *model, size_t adapted)
{
    int64_t trained = 0, all = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        all += mr_shape_size(w->shape);
        trained += weight_is_trainable(w) ? mr_shape_size(w->shape) : 0;
    }
    mr_log(model->base.context, MR_LOG_INFO,
           "LoRA adapts %zu kernels: %" PRId64 " of %" PRId64 " parameters will train", adapted, trained,
           all);
}

static bool add_adapters(mr_model *model, adapter_settings settings)
{
    size_t adapted = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (!can_adapt(entry->weight) || !is_chosen(entry, settings.layers))
            continue;
        if (!model_add_adapter(model, i, settings))
            return false;
        adapted++;
    }
    if (!adapted)
        return refuse_for_nothing(model, settings.layers);
    for (size_t i = 0; i < model->weights.count; i++) {
        mr_layer *layer = model->weights.items[i].weight->layer;
        layer->trainable = is_new(layer);
    }
    model_reset_optimizer(model);
    training_suit_adapters(model);
    if (model_list_weights(model))
        log_counts(model, adapted);
    return object_ready(model);
}

static bool check_request(const mr_model *model, adapter_settings settings)
{
    error_state *error = model->base.memory.error;
    if (settings.rank < 1 || settings.rank > MOST_ADAPTER_RANK)
        return FAIL(error, MR_INVALID_ARGUMENT, "LoRA's rank must be from 1 to %d, such as 8",
                    MOST_ADAPTER_RANK);
    if (!(settings.alpha > 0) || isinf(settings.alpha))
        return FAIL(error, MR_INVALID_ARGUMENT, "LoRA's alpha must be a finite number above 0");
    if (model->function)
        return FAIL(error, MR_UNSUPPORTED, "a model_fn cannot have adapters; make the model of layers");
    return !model->in_hook.fetch ||
           FAIL(error, MR_INVALID_ARGUMENT, "a hook cannot add adapters to the model that is being trained");
}

mr_status mr_model_add_lora_ex(const mr_model_add_lora_options *given)
{
    mr_model_add_lora_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.model);
    mr_model *model = options.model;
    adapter_settings settings = {options.rank, options.alpha != 0 ? options.alpha : 2.0 * options.rank,
                                 options.layers};
    if (check_request(model, settings) && model_list_weights(model) && check_same(model, settings) &&
        !model_find_adapter(model))
        add_adapters(model, settings);
    return object_status(model);
}
