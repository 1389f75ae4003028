/* A model's weights and its optimizer's slots: listing, initializing, reading, setting and freezing. */
#include "core/base/random.h"
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/model/adapters.h"
#include "core/model/model.h"
#include "core/model/options/initializer.h"
#include "core/model/stored.h"

#include <fnmatch.h>
#include <string.h>

/* `prefix` has the names of the layers, up to `length`. */
static bool list_weight(mr_model *model, weight *own, const char *prefix, size_t length)
{
    if (own->mark < model->weights.count && model->weights.items[own->mark].weight == own)
        return true;
    arena *memory = &model->base.memory;
    own->mark = model->weights.count;
    const char *path = arena_format(memory, "%.*s%s", (int)length, prefix, own->name);
    return path && LIST_PUSH(memory, &model->weights, (model_weight){.weight = own, .path = path});
}

static bool list_adapter(mr_model *model, model_weight kernel)
{
    adapter *own = kernel.weight->adapter;
    size_t length = strlen(kernel.path) - strlen(kernel.weight->name);
    return !own || (list_weight(model, &own->a, kernel.path, length) &&
                    list_weight(model, &own->b, kernel.path, length));
}

static bool list_layer(mr_model *model, arena *scratch, const mr_layer *layer, const char *outer)
{
    const char *prefix = layer == model->function ? "" : arena_format(scratch, "%s%s/", outer, layer->name);
    bool listed = prefix;
    for (size_t i = 0; listed && i < layer->weights.count; i++)
        listed = list_weight(model, layer->weights.items[i], prefix, strlen(prefix));
    for (size_t i = 0; listed && i < layer->children.count; i++)
        listed = list_layer(model, scratch, layer->children.items[i], prefix);
    for (size_t i = 0; listed && layer->nested && i < layer->nested->layers.count; i++)
        listed = list_layer(model, scratch, layer->nested->layers.items[i], prefix);
    return listed;
}

bool model_list_weights(mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++)
        model->weights.items[i].weight->mark = i;
    arena scratch = {.error = model->base.memory.error};
    bool listed = true;
    for (size_t i = 0; listed && i < model->layers.count; i++)
        listed = list_layer(model, &scratch, model->layers.items[i], "");
    for (size_t i = 0; listed && i < model->weights.count; i++)
        listed = list_adapter(model, model->weights.items[i]);
    arena_free(&scratch);
    return listed;
}

bool model_has_in_base(const mr_model *model, const weight *w)
{
    return w->stored && weight_is_frozen(w) && model_find_adapter(model);
}

bool model_initialize(mr_model *model)
{
    uint64_t key = random_mix(model->base.context->seed, RANDOM_FOR_WEIGHTS);
    for (size_t i = 0; i < model->weights.count; i++) {
        weight *w = model->weights.items[i].weight;
        if (w->is_spoiled)
            return FAIL(
                model->base.memory.error, MR_INVALID_ARGUMENT,
                "a run failed while it trained %s in place, and had no checkpoint to go back to; load the "
                "weights or make the model again, and give the estimator a model_dir",
                model->weights.items[i].path);
        if (weight_has_values(w))
            continue;
        if (!weight_storage(w) || !initializer_fill(model->base.memory.error, w->initializer, w->shape,
                                                    random_mix(key, i), w->values)) {
            memory_free(w->values);
            w->values = NULL;
            return false;
        }
        w->version = 0;
    }
    return true;
}

float *model_slot_storage(mr_model *model, size_t weight_index, int slot)
{
    model_weight *entry = &model->weights.items[weight_index];
    if (!entry->slots[slot])
        entry->slots[slot] = memory_allocate_aligned(
            model->base.memory.error, (size_t)mr_shape_size(entry->weight->shape), sizeof(float));
    model->version++;
    return entry->slots[slot];
}

void model_reset_optimizer(mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        for (int slot = 0; slot < MOST_SLOTS; slot++) {
            memory_free(model->weights.items[i].slots[slot]);
            model->weights.items[i].slots[slot] = NULL;
        }
    }
    model->iterations = 0;
    model->scaling = (loss_scaling){0};
    model->version++;
}

bool model_fetch(mr_model *model)
{
    return !model->in_hook.fetch || model->in_hook.fetch(model->in_hook.run);
}

void model_spoil(mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        weight *w = model->weights.items[i].weight;
        w->is_spoiled |= weight_is_trainable(w) && weight_is_large(w);
        w->version += w->is_spoiled;
        w->stored = w->is_spoiled ? NULL : w->stored;
    }
    model_reset_optimizer(model);
}

uint64_t model_fingerprint(const mr_model *model)
{
    uint64_t fingerprint = random_mix(0, model->version);
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        fingerprint = random_mix(fingerprint,
                                 4 * w->version + 2 * (uint64_t)(w->adapter != NULL) + w->layer->trainable);
    }
    return fingerprint;
}

mr_array mr_model_weight(mr_model *model, size_t index)
{
    if (!object_ready(model) || index >= model->weights.count || !model_fetch(model))
        return (mr_array){0};
    const model_weight *entry = &model->weights.items[index];
    weight *w = entry->weight;
    if (((!weight_has_values(w) || w->is_spoiled) && !model_initialize(model)) || !weight_expand(w))
        return (mr_array){0};
    return (mr_array){entry->path, MR_FLOAT32, w->shape, w->values};
}

static const model_weight *find_weight(const mr_model *model, const char *name)
{
    if (!object_ready(model))
        return NULL;
    for (size_t i = 0; i < model->weights.count; i++)
        if (text_equal(model->weights.items[i].path, name))
            return &model->weights.items[i];
    error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
              "the model has no weight \"%s\"; mr_model_weight lists those that it has", name ? name : "");
    return NULL;
}

mr_array mr_model_find_weight(mr_model *model, const char *name)
{
    const model_weight *entry = find_weight(model, name);
    return entry ? mr_model_weight(model, (size_t)(entry - model->weights.items)) : (mr_array){0};
}

mr_status mr_model_set_weight(mr_model *model, mr_array values)
{
    const model_weight *entry = find_weight(model, values.name);
    if (!entry || !model_fetch(model))
        return object_status(model);
    weight *w = entry->weight;
    error_state *error = model->base.memory.error;
    if (!values.data || !dtype_is_valid(values.dtype) || values.dtype == MR_BYTES)
        error_set(error, MR_INVALID_ARGUMENT, "the new values of %s must be numbers", entry->path);
    else if (!shape_equal(values.shape, w->shape))
        error_set(error, MR_INVALID_ARGUMENT, "%s is %s, but the new values are %s", entry->path,
                  shape_text(w->shape).text, shape_text(values.shape).text);
    else if (weight_storage(w) && values.data != w->values)
        dtype_convert(w->values, MR_FLOAT32, values.data, values.dtype, (size_t)mr_shape_size(w->shape));
    return object_status(model);
}

/* Returns whether anything matched. */
static bool set_matching(mr_layer *layer, const char *pattern, bool trainable)
{
    bool matched = fnmatch(pattern, layer->name, 0) == 0;
    if (matched)
        layer_set_trainable(layer, trainable);
    for (size_t i = 0; i < layer->children.count; i++)
        matched |= set_matching(layer->children.items[i], pattern, trainable);
    for (size_t i = 0; layer->nested && i < layer->nested->layers.count; i++)
        matched |= set_matching(layer->nested->layers.items[i], pattern, trainable);
    layer->trainable |= matched && trainable; /* to Keras, all that is inside a frozen layer is frozen */
    return matched;
}

mr_status mr_model_set_trainable(mr_model *model, const char *pattern, bool trainable)
{
    if (!object_ready(model))
        return object_status(model);
    bool matched = false;
    for (size_t i = 0; pattern && i < model->layers.count; i++)
        matched |= set_matching(model->layers.items[i], pattern, trainable);
    if (!matched)
        error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
                  "no layer's name matches \"%s\"; `millrace inspect` lists the names",
                  pattern ? pattern : "");
    return object_status(model);
}
