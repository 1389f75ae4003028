/* Making layers, and the storage of their weights. */
#include "core/model/layer.h"

#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/model/adapters.h"
#include "core/model/model.h"

const layer_conventions default_conventions = {0};

static void destroy_layer(void *handle)
{
    mr_layer *layer = handle;
    for (size_t i = 0; i < layer->weights.count; i++) {
        const weight *own = layer->weights.items[i];
        memory_free(own->values);
        if (own->adapter) {
            memory_free(own->adapter->a.values);
            memory_free(own->adapter->b.values);
        }
    }
}

static mr_layer *empty_layer(mr_context *mr, const layer_type *type)
{
    mr_layer *layer = object_new(mr, sizeof *layer, destroy_layer);
    if (!layer)
        return NULL;
    layer->type = type;
    layer->trainable = true;
    layer->conventions = &default_conventions;
    layer->options = arena_allocate(&layer->base.memory, 1, type->options_size);
    return layer->options ? layer : NULL;
}

static mr_layer *take_name(mr_layer *layer)
{
    layer->name = layer_named_option(layer, "name");
    if (layer->name && !*layer->name)
        layer->name = NULL;
    return layer;
}

mr_layer *layer_new(const layer_type *type, const void *options, size_t size)
{
    mr_layer *layer = empty_layer(options_handle(options), type);
    if (!layer || !options_read(layer->options, size, options))
        return NULL;
    if (options_complete(&layer->base.memory, type->options, layer->options))
        return take_name(layer);
    error_prefix(layer->base.memory.error, "%s", type->class_name);
    return NULL;
}

mr_layer *layer_from_json(mr_context *mr, const layer_type *type, const json_t *config,
                          const char *const *others)
{
    mr_layer *layer = empty_layer(mr, type);
    if (!layer || !options_from_json(&layer->base.memory, type->options, config, others, layer->options))
        return NULL;
    return take_name(layer);
}

mr_layer *layer_wrap(mr_layer *wrapper, mr_layer *inner)
{
    if (!object_ready(wrapper) || !object_hold(wrapper, inner))
        return NULL;
    if (!inner->name)
        inner->name = name_of_class(&inner->base.memory, layer_class_name(inner));
    return LIST_PUSH(&wrapper->base.memory, &wrapper->children, inner) ? wrapper : NULL;
}

mr_layer *layer_like(const mr_layer *like, const layer_type *type, json_t *config)
{
    if (!config)
        error_out_of_memory(like->base.memory.error);
    mr_layer *layer = layer_from_json(like->base.context, type, config, NULL);
    json_decref(config);
    if (layer) {
        layer->trainable = like->trainable;
        layer->conventions = like->conventions;
        layer->policy = like->policy;
        layer->activity_regularizer = like->activity_regularizer;
    }
    return layer;
}

json_t *layer_to_json(const mr_layer *layer)
{
    json_t *config;
    if (layer->type == &custom_layer_type) {
        const char *stored = ((const custom_options *)layer->options)->config;
        config = stored ? json_loads(stored, 0, NULL) : json_object();
    } else {
        config = options_to_json(layer->type->options, layer->options);
    }
    if (json_object_set_new(config, "name", layer->name ? json_string(layer->name) : json_null()) == 0)
        return config;
    json_decref(config);
    return NULL;
}

const char *layer_class_name(const mr_layer *layer)
{
    if (layer->type == &custom_layer_type)
        return ((const custom_options *)layer->options)->given.class_name;
    return layer->nested && layer->nested->sequential ? "Sequential" : layer->type->class_name;
}

const void *layer_option(const mr_layer *layer, const char *key, option_kind kind)
{
    for (const option *row = layer->type->options; row->key; row++)
        if (row->kind == kind && text_equal(row->key, key))
            return (const char *)layer->options + row->offset;
    return NULL;
}

const char *layer_named_option(const mr_layer *layer, const char *key)
{
    const char *const *name = layer_option(layer, key, OPTION_NAME);
    return name ? *name : NULL;
}

bool layer_flag(const mr_layer *layer, const char *key)
{
    const bool *flag = layer_option(layer, key, OPTION_FLAG);
    return flag && *flag;
}

padding_rule layer_padding(const mr_layer *layer)
{
    return layer->type->padding ? layer->type->padding(layer->options) : (padding_rule){0};
}

void layer_set_trainable(mr_layer *layer, bool trainable)
{
    layer->trainable = trainable;
    for (size_t i = 0; i < layer->children.count; i++)
        layer_set_trainable(layer->children.items[i], trainable);
    for (size_t i = 0; layer->nested && i < layer->nested->layers.count; i++)
        layer_set_trainable(layer->nested->layers.items[i], trainable);
}

bool layer_holds(const mr_layer *layer, bool (*test)(const mr_layer *))
{
    bool holds = test(layer);
    for (size_t i = 0; !holds && i < layer->children.count; i++)
        holds = layer_holds(layer->children.items[i], test);
    for (size_t i = 0; !holds && layer->nested && i < layer->nested->layers.count; i++)
        holds = layer_holds(layer->nested->layers.items[i], test);
    return holds;
}

bool layer_makes_mask(const mr_layer *layer)
{
    return layer_padding(layer).kind != PADS_NOTHING;
}

bool layer_penalizes_activity(const mr_layer *layer)
{
    return layer->activity_regularizer.l1 != 0 || layer->activity_regularizer.l2 != 0;
}

bool layer_takes_statistics(const mr_layer *layer)
{
    return layer->trainable && layer->type->takes_statistics;
}

float *weight_storage(weight *changed)
{
    if (!changed->values)
        changed->values = memory_allocate_aligned(changed->layer->base.memory.error,
                                                  (size_t)mr_shape_size(changed->shape), sizeof(float));
    if (changed->values)
        changed->stored = NULL;
    changed->is_spoiled = changed->is_adapted = false;
    changed->version++;
    return changed->values;
}
