/* A model's architecture as JSON. docs/checkpoints.md gives the format. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/adapters.h"
#include "core/model/description/conventions.h"
#include "core/model/description/description.h"
#include "core/model/description/masks.h"

/* Layers of every depth of nesting share one table, since two models may share a layer. */
typedef struct writer {
    arena memory;
    LIST(mr_layer *) layers;
    json_t *table;
    bool failed;
} writer;

static json_t *describe_graph(writer *self, const mr_model *model);

static void append(writer *self, json_t *list, json_t *item)
{
    self->failed |= json_array_append_new(list, item) != 0;
}

/* The layers that a custom one applies are made by its code, so only their settings are kept. */
static json_t *describe_applied(const mr_layer *layer)
{
    json_t *applied = json_object();
    for (size_t i = 0; i < layer->children.count; i++) {
        const mr_layer *child = layer->children.items[i];
        applied = json_with(applied, child->name,
                            json_pack("{sb ss? so}", "trainable", child->trainable, "policy",
                                      child->policy ? child->policy->name : NULL, "applied",
                                      describe_applied(child)));
    }
    return applied;
}

static json_int_t layer_number(writer *self, mr_layer *layer)
{
    if (layer->mark < self->layers.count && self->layers.items[layer->mark] == layer)
        return (json_int_t)layer->mark;
    mr_regularizer activity = layer->activity_regularizer;
    json_t *entry = json_pack("{ss so sb}", "class", layer_class_name(layer), "config", layer_to_json(layer),
                              "trainable", layer->trainable);
    self->failed |= !conventions_write(entry, layer->conventions);
    entry = json_with(entry, "policy", layer->policy ? json_string(layer->policy->name) : json_null());
    entry = json_with(entry, "activity_regularizer", json_pack("[ff]", activity.l1, activity.l2));
    if (layer->type == &custom_layer_type)
        self->failed |= json_object_set_new(entry, "custom", json_true()) != 0;
    if (layer->nested)
        self->failed |= json_object_set_new(entry, "model", describe_graph(self, layer->nested)) != 0;
    if (layer->type->wraps) {
        json_t *inner = json_array();
        for (size_t i = 0; i < layer->children.count; i++)
            append(self, inner, json_integer(layer_number(self, layer->children.items[i])));
        self->failed |= json_object_set_new(entry, "wraps", inner) != 0;
    } else if (layer->children.count) {
        self->failed |= json_object_set_new(entry, "applied", describe_applied(layer)) != 0;
    }
    layer->mark = self->layers.count;
    self->failed |= !LIST_PUSH(&self->memory, &self->layers, layer);
    append(self, self->table, entry);
    return (json_int_t)layer->mark;
}

static json_t *describe_symbols(writer *self, mr_symbol *const *symbols, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        append(self, list,
               json_pack("[II]", (json_int_t)symbols[i]->call->mark, (json_int_t)symbols[i]->index));
    return list;
}

/* Empty if each operand has its own. */
static json_t *describe_masks(writer *self, const layer_call *call)
{
    json_t *list = json_array();
    bool are_own = true;
    for (size_t i = 0; i < call->operand_count; i++) {
        const call_mask *mask = &call->masks[i];
        are_own &= mask->source == MASK_OWN && !mask->symbol;
        append(self, list,
               json_pack("{ss so}", "source", mask_source_names[mask->source], "inputs",
                         describe_symbols(self, &mask->symbol, mask->symbol != NULL)));
    }
    if (are_own)
        json_array_clear(list);
    return list;
}

static json_t *describe_keys(writer *self, const char *const *keys, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; keys && i < count; i++)
        append(self, list, json_string(keys[i]));
    return list;
}

static json_t *describe_graph(writer *self, const mr_model *model)
{
    for (size_t i = 0; i < model->layers.count; i++)
        layer_number(self, model->layers.items[i]);
    json_t *calls = json_array();
    for (size_t i = 0; i < model->calls.count; i++) {
        layer_call *call = model->calls.items[i];
        call->mark = i;
        append(self, calls,
               json_pack("{sI so so so}", "layer", layer_number(self, call->layer), "inputs",
                         describe_symbols(self, call->inputs, call->operand_count), "masks",
                         describe_masks(self, call), "training",
                         call->training.set ? json_boolean(call->training.value != 0) : json_null()));
    }
    return json_pack("{ss? sb so so so so so}", "name", model->name, "sequential", model->sequential, "calls",
                     calls, "inputs", describe_symbols(self, model->inputs.items, model->inputs.count),
                     "outputs", describe_symbols(self, model->outputs.items, model->outputs.count),
                     "input_keys", describe_keys(self, model->input_keys, model->inputs.count), "output_keys",
                     describe_keys(self, model->output_keys, model->outputs.count));
}

static json_t *describe_adapters(const mr_model *model)
{
    json_t *list = json_array();
    for (size_t i = 0; i < model->weights.count; i++) {
        const adapter *own = model->weights.items[i].weight->adapter;
        if (own)
            list = json_appended(list, json_pack("{ss sI sf ss*}", "kernel", model->weights.items[i].path,
                                                 "rank", (json_int_t)own->settings.rank, "alpha",
                                                 own->settings.alpha, "layers", own->settings.layers));
    }
    return list;
}

json_t *model_describe(const mr_model *model)
{
    writer self = {.memory = {.error = model->base.memory.error}, .table = json_array()};
    json_t *outermost = describe_graph(&self, model);
    json_t *description = json_pack("{so so}", "layers", self.table, "model", outermost);
    if (model_find_adapter(model))
        description = json_with(description, "adapters", describe_adapters(model));
    arena_free(&self.memory);
    if (description && !self.failed)
        return description;
    json_decref(description);
    error_out_of_memory(model->base.memory.error);
    return NULL;
}

bool model_take_conventions(mr_model *model, const json_t *description)
{
    writer self = {.memory = {.error = model->base.memory.error}, .table = json_array()};
    json_decref(describe_graph(&self, model));
    const mr_layer *changed = NULL;
    for (size_t i = 0; !self.failed && i < self.layers.count; i++) {
        const json_t *entry = json_array_get(json_object_get(description, "layers"), i);
        mr_layer *layer = self.layers.items[i];
        const layer_conventions *stored = conventions_read(entry);
        /* Format 1 gives every operation the default. */
        if (stored == layer->conventions ||
            (stored == &default_conventions && text_equal(json_string_at(entry, "class"), "Operation")))
            continue;
        layer->conventions = stored;
        changed = changed ? changed : layer;
    }
    if (changed)
        mr_log(model->base.context, MR_LOG_INFO,
               "layer \"%s\" and its like keep computing as in Keras %d, as this run has so far",
               changed->name, changed->conventions == &keras2_conventions ? 2 : 3);
    json_decref(self.table);
    arena_free(&self.memory);
    return !self.failed || error_out_of_memory(model->base.memory.error);
}
