/* Making a model again from the JSON of its architecture. */
#include "core/applications/own_layers.h"
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/layers/registry.h"
#include "core/model/adapters.h"
#include "core/model/description/conventions.h"
#include "core/model/description/description.h"
#include "core/model/description/masks.h"

typedef struct reader {
    mr_context *mr;
    arena memory;
    LIST(mr_layer *) layers;
} reader;

static void *damaged(const reader *self)
{
    error_set(&self->mr->error, MR_BAD_DATA, "the description of the model is damaged");
    return NULL;
}

/* A list that ends with NULL. `calls` has the first output of each call so far. */
static mr_symbol **read_symbols(reader *self, const json_t *list, mr_symbol *const *calls, size_t call_count)
{
    mr_symbol **symbols = arena_allocate(&self->memory, json_array_size(list) + 1, sizeof *symbols);
    for (size_t i = 0; symbols && i < json_array_size(list); i++) {
        size_t call = (size_t)json_integer_value(json_array_get(json_array_get(list, i), 0));
        size_t index = (size_t)json_integer_value(json_array_get(json_array_get(list, i), 1));
        symbols[i] = call < call_count ? mr_symbol_sibling(calls[call], index) : NULL;
        if (!symbols[i])
            return damaged(self);
    }
    return symbols;
}

static bool read_mask(reader *self, const json_t *entry, mr_symbol *const *calls, size_t call_count,
                      call_mask *mask)
{
    mr_symbol **symbols = read_symbols(self, json_object_get(entry, "inputs"), calls, call_count);
    for (size_t i = 0; symbols && i < COUNT_OF(mask_source_names); i++) {
        *mask = (call_mask){(mask_source)i, symbols[0]};
        bool needs_symbol = mask->source == MASK_VALUES || mask->source == MASK_BORROWED;
        if (text_equal(mask_source_names[i], json_string_at(entry, "source")) &&
            (mask->symbol || !needs_symbol))
            return true;
    }
    return damaged(self);
}

static mr_symbol *read_call(reader *self, const json_t *entry, mr_symbol *const *calls, size_t call_count)
{
    size_t number = (size_t)json_integer_value(json_object_get(entry, "layer"));
    const json_t *sources = json_object_get(entry, "inputs");
    mr_symbol **inputs = read_symbols(self, sources, calls, call_count);
    if (number >= self->layers.count || !inputs)
        return damaged(self);
    mr_layer *layer = self->layers.items[number];
    if (layer->type == &input_layer_type)
        return layer_connect_input(layer);
    size_t count = json_array_size(sources);
    const json_t *stored = json_object_get(entry, "masks");
    call_mask *masks = arena_allocate(&self->memory, count, sizeof *masks);
    if (!masks || json_array_size(stored) > count)
        return damaged(self);
    for (size_t i = 0; i < json_array_size(stored); i++)
        if (!read_mask(self, json_array_get(stored, i), calls, call_count, &masks[i]))
            return NULL;
    /* Format 1 has no masks. There, only Keras 2's recurrent layers obey one beside an initial state. */
    if (!stored && count > 1 && layer->type->is_recurrent && layer->conventions != &keras2_conventions)
        masks[0].source = MASK_UNUSED;
    const json_t *training = json_object_get(entry, "training");
    return layer_connect_masked(layer, inputs, count,
                                (mr_optional){json_is_boolean(training), json_is_true(training)}, masks);
}

static const char **read_keys(mr_model *model, const json_t *list, size_t count)
{
    arena *memory = &model->base.memory;
    const char **keys = json_array_size(list) == count ? arena_allocate(memory, count, sizeof *keys) : NULL;
    for (size_t i = 0; keys && i < count; i++)
        if (!(keys[i] = arena_string(memory, json_string_value(json_array_get(list, i)))))
            return NULL;
    return keys;
}

static mr_model *read_graph(reader *self, const json_t *description)
{
    const json_t *entries = json_object_get(description, "calls");
    size_t count = json_array_size(entries);
    mr_symbol **calls = arena_allocate(&self->memory, count, sizeof *calls);
    for (size_t i = 0; calls && i < count; i++)
        if (!(calls[i] = read_call(self, json_array_get(entries, i), calls, i)))
            return NULL;
    if (!calls)
        return NULL;
    mr_symbol **inputs = read_symbols(self, json_object_get(description, "inputs"), calls, count);
    mr_model *model =
        mr_functional(inputs, read_symbols(self, json_object_get(description, "outputs"), calls, count));
    if (!model)
        return damaged(self);
    model->name = arena_string(&model->base.memory, json_string_at(description, "name"));
    model->sequential = json_is_true(json_object_get(description, "sequential"));
    model->input_keys = read_keys(model, json_object_get(description, "input_keys"), model->inputs.count);
    model->output_keys = read_keys(model, json_object_get(description, "output_keys"), model->outputs.count);
    return model;
}

static mr_layer *make_layer(reader *self, const json_t *entry)
{
    const char *class_name = json_string_at(entry, "class");
    const json_t *config = json_object_get(entry, "config");
    const json_t *nested = json_object_get(entry, "model");
    if (!class_name)
        return damaged(self);
    if (nested)
        return mr_model_as_layer(read_graph(self, nested), json_string_at(config, "name"));
    const layer_type *type =
        json_is_true(json_object_get(entry, "custom")) ? NULL : layer_type_find(class_name);
    mr_layer *layer = type ? layer_from_json(self->mr, type, config, NULL)
                           : layer_from_registration(self->mr, class_name, config,
                                                     application_layer_find(class_name, config));
    if (layer)
        return layer;
    if (text_equal(class_name, model_fn_layer_type.class_name))
        error_set(&self->mr->error, MR_UNSUPPORTED,
                  "the model is a model_fn, whose code is in its own program; give this to that program's "
                  "estimator");
    error_set(&self->mr->error, MR_UNSUPPORTED,
              "the code of the layer class \"%s\" is missing; use mr_register_layer", class_name);
    return NULL;
}

/* Also those of the layers that it has applied, which exist once it has been called. */
static bool read_settings(mr_layer *layer, const json_t *entry)
{
    const char *policy = json_string_at(entry, "policy");
    layer->trainable = json_is_true(json_object_get(entry, "trainable"));
    layer->policy = precision_policy_find(policy);
    if (policy && !layer->policy)
        return FAIL(layer->base.memory.error, MR_UNSUPPORTED, "there is no precision \"%.60s\"", policy);
    for (size_t i = 0; i < layer->children.count; i++) {
        mr_layer *child = layer->children.items[i];
        const json_t *settings = json_object_get(json_object_get(entry, "applied"), child->name);
        if (settings && !read_settings(child, settings))
            return false;
    }
    return true;
}

static bool read_layer(reader *self, const json_t *entry)
{
    mr_layer *layer = make_layer(self, entry);
    if (!layer)
        return false;
    for (size_t i = 0; layer->type->wraps && layer->type->wraps[i]; i++) {
        const json_t *number = json_array_get(json_object_get(entry, "wraps"), i);
        if (!number || (size_t)json_integer_value(number) >= self->layers.count)
            return damaged(self);
        layer_wrap(layer, self->layers.items[json_integer_value(number)]);
    }
    const json_t *activity = json_object_get(entry, "activity_regularizer");
    layer->conventions = conventions_read(entry);
    layer->activity_regularizer = (mr_regularizer){json_number_value(json_array_get(activity, 0)),
                                                   json_number_value(json_array_get(activity, 1))};
    return read_settings(layer, entry) && LIST_PUSH(&self->memory, &self->layers, layer);
}

static bool read_adapter(const reader *self, mr_model *model, const json_t *entry)
{
    adapter_settings settings = {json_integer_value(json_object_get(entry, "rank")),
                                 json_number_value(json_object_get(entry, "alpha")),
                                 json_string_at(entry, "layers")};
    for (size_t i = 0; settings.rank > 0 && settings.rank <= MOST_ADAPTER_RANK && i < model->weights.count;
         i++) {
        const model_weight *kernel = &model->weights.items[i];
        if (kernel->weight->product_depth && !kernel->weight->adapter &&
            text_equal(kernel->path, json_string_at(entry, "kernel")))
            return model_add_adapter(model, i, settings);
    }
    return damaged(self);
}

static bool read_adapters(const reader *self, mr_model *model, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read_adapter(self, model, json_array_get(list, i)))
            return false;
    return model_list_weights(model);
}

mr_model *model_from_description(mr_context *mr, const json_t *description)
{
    reader self = {mr, .memory = {.error = &mr->error}};
    const json_t *table = json_object_get(description, "layers");
    bool read = true;
    for (size_t i = 0; read && i < json_array_size(table); i++)
        read = read_layer(&self, json_array_get(table, i));
    mr_model *model = read ? read_graph(&self, json_object_get(description, "model")) : NULL;
    for (size_t i = 0; model && i < self.layers.count; i++)
        model = read_settings(self.layers.items[i], json_array_get(table, i)) ? model : NULL;
    arena_free(&self.memory);
    return model && read_adapters(&self, model, json_object_get(description, "adapters")) ? model : NULL;
}
