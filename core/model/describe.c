/* A model's architecture as JSON, and back. docs/checkpoints.md gives the format. */
#include "core/base/context.h"

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/model/model.h"

/* Layers of every depth of nesting share one table, since two models may share a layer. */
typedef struct writer {
    arena memory;
    LIST(const mr_layer *) layers;
    json_t *table;
    bool failed;
} writer;

static json_t *describe_graph(writer *w, const mr_model *model);

static void append(writer *w, json_t *list, json_t *item)
{
    w->failed |= json_array_append_new(list, item) != 0;
}

static json_int_t layer_number(writer *w, mr_layer *layer)
{
    if (layer->mark < w->layers.count && w->layers.items[layer->mark] == layer)
        return (json_int_t)layer->mark;
    mr_regularizer activity = layer->activity_regularizer;
    json_t *entry = json_pack("{ss so sb sb ss? s[ff]}", "class", layer_class_name(layer), "config",
                              layer_to_json(layer), "trainable", layer->trainable, "keras2", layer->keras2,
                              "policy", layer->policy ? layer->policy->name : NULL, "activity_regularizer",
                              activity.l1, activity.l2);
    if (layer->nested)
        w->failed |= json_object_set_new(entry, "model", describe_graph(w, layer->nested)) != 0;
    if (layer->type->wraps) {
        json_t *inner = json_array();
        for (size_t i = 0; i < layer->children.count; i++)
            append(w, inner, json_integer(layer_number(w, layer->children.items[i])));
        w->failed |= json_object_set_new(entry, "wraps", inner) != 0;
    }
    layer->mark = w->layers.count;
    w->failed |= !LIST_PUSH(&w->memory, &w->layers, layer);
    append(w, w->table, entry);
    return (json_int_t)layer->mark;
}

static json_t *describe_symbols(writer *w, mr_symbol *const *symbols, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        append(w, list, json_pack("[II]", (json_int_t)symbols[i]->call->mark, (json_int_t)symbols[i]->index));
    return list;
}

static json_t *describe_keys(writer *w, const char *const *keys, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; keys && i < count; i++)
        append(w, list, json_string(keys[i]));
    return list;
}

static json_t *describe_graph(writer *w, const mr_model *model)
{
    for (size_t i = 0; i < model->layers.count; i++)
        layer_number(w, model->layers.items[i]);
    json_t *calls = json_array();
    for (size_t i = 0; i < model->calls.count; i++) {
        layer_call *call = model->calls.items[i];
        call->mark = i;
        append(w, calls,
               json_pack("{sI so so}", "layer", layer_number(w, call->layer), "inputs",
                         describe_symbols(w, call->inputs, call->input_count), "training",
                         call->training.set ? json_boolean(call->training.value != 0) : json_null()));
    }
    return json_pack("{ss? sb so so so so so}", "name", model->name, "sequential", model->sequential, "calls",
                     calls, "inputs", describe_symbols(w, model->inputs.items, model->inputs.count),
                     "outputs", describe_symbols(w, model->outputs.items, model->outputs.count), "input_keys",
                     describe_keys(w, model->input_keys, model->inputs.count), "output_keys",
                     describe_keys(w, model->output_keys, model->outputs.count));
}

json_t *model_describe(const mr_model *model)
{
    writer w = {.memory = {.error = model->base.memory.error}, .table = json_array()};
    json_t *outermost = describe_graph(&w, model);
    json_t *description = json_pack("{so so}", "layers", w.table, "model", outermost);
    arena_free(&w.memory);
    if (description && !w.failed)
        return description;
    json_decref(description);
    error_set(model->base.memory.error, MR_OUT_OF_MEMORY, "out of memory");
    return NULL;
}

typedef struct reader {
    mr_context *mr;
    arena memory;
    LIST(mr_layer *) layers;
} reader;

static void *damaged(const reader *r)
{
    error_set(&r->mr->error, MR_BAD_DATA, "the description of the model is damaged");
    return NULL;
}

/* A list that ends with NULL. `calls` has the first output of each call so far. */
static mr_symbol **read_symbols(reader *r, const json_t *list, mr_symbol *const *calls, size_t call_count)
{
    mr_symbol **symbols = arena_allocate(&r->memory, json_array_size(list) + 1, sizeof *symbols);
    for (size_t i = 0; symbols && i < json_array_size(list); i++) {
        size_t call = (size_t)json_integer_value(json_array_get(json_array_get(list, i), 0));
        size_t index = (size_t)json_integer_value(json_array_get(json_array_get(list, i), 1));
        symbols[i] = call < call_count ? mr_symbol_sibling(calls[call], index) : NULL;
        if (!symbols[i])
            return damaged(r);
    }
    return symbols;
}

static mr_symbol *read_call(reader *r, const json_t *entry, mr_symbol *const *calls, size_t call_count)
{
    size_t number = (size_t)json_integer_value(json_object_get(entry, "layer"));
    const json_t *sources = json_object_get(entry, "inputs");
    mr_symbol **inputs = read_symbols(r, sources, calls, call_count);
    if (number >= r->layers.count || !inputs)
        return damaged(r);
    mr_layer *layer = r->layers.items[number];
    const json_t *training = json_object_get(entry, "training");
    return layer->type == &input_layer_type
               ? layer_connect_input(layer)
               : layer_connect(layer, inputs, json_array_size(sources),
                               (mr_optional){json_is_boolean(training), json_is_true(training)});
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

static mr_model *read_graph(reader *r, const json_t *description)
{
    const json_t *entries = json_object_get(description, "calls");
    size_t count = json_array_size(entries);
    mr_symbol **calls = arena_allocate(&r->memory, count, sizeof *calls);
    for (size_t i = 0; calls && i < count; i++)
        if (!(calls[i] = read_call(r, json_array_get(entries, i), calls, i)))
            return NULL;
    if (!calls)
        return NULL;
    mr_symbol **inputs = read_symbols(r, json_object_get(description, "inputs"), calls, count);
    mr_model *model =
        mr_functional(inputs, read_symbols(r, json_object_get(description, "outputs"), calls, count));
    if (!model)
        return damaged(r);
    model->name = arena_string(&model->base.memory, json_string_value(json_object_get(description, "name")));
    model->sequential = json_is_true(json_object_get(description, "sequential"));
    model->input_keys = read_keys(model, json_object_get(description, "input_keys"), model->inputs.count);
    model->output_keys = read_keys(model, json_object_get(description, "output_keys"), model->outputs.count);
    return model;
}

static mr_layer *make_layer(reader *r, const json_t *entry)
{
    const char *class_name = json_string_value(json_object_get(entry, "class"));
    const json_t *config = json_object_get(entry, "config");
    const json_t *nested = json_object_get(entry, "model");
    if (!class_name)
        return damaged(r);
    if (nested)
        return mr_model_as_layer(read_graph(r, nested), json_string_value(json_object_get(config, "name")));
    const layer_type *type = layer_type_find(class_name);
    mr_layer *layer = type ? layer_from_json(r->mr, type, config, NULL)
                           : layer_from_registration(r->mr, class_name, config);
    if (layer)
        return layer;
    if (text_equal(class_name, model_fn_layer_type.class_name))
        error_set(&r->mr->error, MR_UNSUPPORTED,
                  "the model is a model_fn, whose code is in its own program; give this to that program's "
                  "estimator");
    error_set(&r->mr->error, MR_UNSUPPORTED,
              "the code of the layer class \"%s\" is missing; use mr_register_layer", class_name);
    return NULL;
}

static bool read_layer(reader *r, const json_t *entry)
{
    mr_layer *layer = make_layer(r, entry);
    if (!layer)
        return false;
    for (size_t i = 0; layer->type->wraps && layer->type->wraps[i]; i++) {
        const json_t *number = json_array_get(json_object_get(entry, "wraps"), i);
        if (!number || (size_t)json_integer_value(number) >= r->layers.count)
            return damaged(r);
        layer_wrap(layer, r->layers.items[json_integer_value(number)]);
    }
    const json_t *activity = json_object_get(entry, "activity_regularizer");
    layer->trainable = json_is_true(json_object_get(entry, "trainable"));
    layer->keras2 = json_is_true(json_object_get(entry, "keras2"));
    layer->policy = precision_policy_find(json_string_value(json_object_get(entry, "policy")));
    layer->activity_regularizer = (mr_regularizer){json_number_value(json_array_get(activity, 0)),
                                                   json_number_value(json_array_get(activity, 1))};
    return LIST_PUSH(&r->memory, &r->layers, layer);
}

mr_model *model_from_description(mr_context *mr, const json_t *description)
{
    reader r = {mr, .memory = {.error = &mr->error}};
    const json_t *table = json_object_get(description, "layers");
    bool read = true;
    for (size_t i = 0; read && i < json_array_size(table); i++)
        read = read_layer(&r, json_array_get(table, i));
    mr_model *model = read ? read_graph(&r, json_object_get(description, "model")) : NULL;
    arena_free(&r.memory);
    return model;
}

static bool differs(error_state *error, const char *layer, const char *what, const json_t *ours,
                    const json_t *stored)
{
    arena scratch = {.error = error};
    const char *now = ours ? json_text(&scratch, ours, JSON_COMPACT) : NULL;
    const char *before = stored ? json_text(&scratch, stored, JSON_COMPACT) : NULL;
    error_set(error, MR_INVALID_ARGUMENT, "layer \"%s\": %s is %.200s here, but was %.200s",
              layer ? layer : "", what, now ? now : "missing", before ? before : "missing");
    arena_free(&scratch);
    return false;
}

static bool graphs_match(const json_t *ours, const json_t *stored)
{
    for (const char *const *key = MR_NAMES("calls", "inputs", "outputs"); *key; key++)
        if (!json_equal(json_object_get(ours, *key), json_object_get(stored, *key)))
            return false;
    return true;
}

static bool layers_match(error_state *error, const json_t *ours, const json_t *stored)
{
    const json_t *config = json_object_get(ours, "config");
    const char *name = json_string_value(json_object_get(config, "name"));
    for (const char *const *key = MR_NAMES("class", "activity_regularizer"); *key; key++)
        if (!json_equal(json_object_get(ours, *key), json_object_get(stored, *key)))
            return differs(error, name, *key, json_object_get(ours, *key), json_object_get(stored, *key));
    /* Only stored keys count, so that an option added by a later version is no difference. */
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(stored, "config"), key, value) {
        if (!json_equal(json_object_get(config, key), value))
            return differs(error, name, key, json_object_get(config, key), value);
    }
    const json_t *nested = json_object_get(ours, "model");
    return !nested || graphs_match(nested, json_object_get(stored, "model")) ||
           FAIL(error, MR_INVALID_ARGUMENT, "the layers inside \"%s\" are connected differently", name);
}

bool descriptions_match(error_state *error, const json_t *ours, const json_t *stored)
{
    const json_t *now = json_object_get(ours, "layers");
    const json_t *before = json_object_get(stored, "layers");
    for (size_t i = 0; i < json_array_size(now) && i < json_array_size(before); i++)
        if (!layers_match(error, json_array_get(now, i), json_array_get(before, i)))
            return false;
    if (json_array_size(now) != json_array_size(before))
        return FAIL(error, MR_INVALID_ARGUMENT, "there are %zu layers here, but there were %zu",
                    json_array_size(now), json_array_size(before));
    return graphs_match(json_object_get(ours, "model"), json_object_get(stored, "model")) ||
           FAIL(error, MR_INVALID_ARGUMENT, "the layers are connected differently");
}
