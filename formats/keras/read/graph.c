/* Joining the layers of a Keras configuration into a Sequential or Functional model. */
#include "formats/keras/read/stored.h"

#include "core/context/context.h"
#include "core/layers/operation/operation.h"

/* A custom layer in a Sequential may have stored no name. */
static const char *name_of(arena *memory, const json_t *entry, size_t position)
{
    const char *name = json_string_at(entry, "name");
    name = name ? name : json_string_at(keras_get(entry, "config"), "name");
    return name ? arena_string(memory, name) : arena_format(memory, "(number %zu)", position);
}

/* All the calls of one layer must give it the same options. */
static void bind_calls(keras_reader *reader, stored_layer *layer)
{
    for (size_t i = 0; i < layer->call_count; i++) {
        keras_arguments *arguments = &layer->calls[i].arguments;
        json_t *options = layer->is_operator
                              ? keras_match_operator(reader, layer->entry, arguments)
                              : keras_match_layer(reader, layer->entry, layer->name, arguments);
        if (!options && !layer->is_operator)
            error_out_of_memory(reader->memory.error);
        if (!options || (i && !json_equal(options, layer->call_options))) {
            json_decref(options);
            options = json_null();
        }
        json_decref(layer->call_options);
        layer->call_options = options;
    }
}

static bool index_layer(stored_graph *stored, size_t position, const json_t *entry)
{
    arena *memory = &stored->reader->memory;
    stored_layer *layer = &stored->layers[position];
    const json_t *nodes = keras_get(entry, "inbound_nodes");
    *layer = (stored_layer){.entry = entry, .is_operator = keras_is_operator(stored->reader, entry)};
    layer->call_count = json_array_size(nodes) ? json_array_size(nodes) : 1;
    layer->calls = arena_allocate(memory, layer->call_count, sizeof *layer->calls);
    for (size_t i = 0; layer->calls && i < layer->call_count; i++) {
        layer->calls[i].owner = layer;
        if (!keras_read_arguments(memory, json_array_get(nodes, i), &layer->calls[i].arguments))
            return false;
    }
    const char *name = layer->name = name_of(memory, entry, position);
    if (layer->calls)
        bind_calls(stored->reader, layer);
    if (!name || json_object_get(stored->positions, name))
        return stored_damaged(stored, "two layers are named", name);
    return layer->calls &&
           (json_object_set_new(stored->positions, name, json_integer((json_int_t)position)) == 0 ||
            error_out_of_memory(memory->error));
}

static bool make_operator(const stored_graph *stored, stored_layer *layer)
{
    keras_reader *reader = stored->reader;
    const char *function = json_string_at(keras_get(layer->entry, "config"), "function");
    if (json_is_null(layer->call_options))
        keras_unsupported(reader, layer->name,
                          "the operation %.80s, with these arguments, is not among those in docs/layers.md",
                          function ? function : keras_class_name(layer->entry));
    else if (json_object_set_new(layer->call_options, "name", json_string(layer->name)) != 0)
        error_out_of_memory(reader->memory.error);
    else
        layer->part.layer = keras_checked(
            reader, layer->name, layer_from_json(reader->mr, &operation_type, layer->call_options, NULL));
    if (layer->part.layer)
        layer->part.layer->conventions = keras_conventions(reader->generation);
    return object_ready(reader->mr);
}

static bool is_needed(const stored_layer *layer)
{
    for (size_t i = 0; i < layer->call_count; i++)
        if (layer->calls[i].sources)
            return true;
    return false;
}

static bool make_layer(const stored_graph *stored, stored_layer *layer)
{
    if (layer->is_operator)
        return !is_needed(layer) || make_operator(stored, layer);
    if (json_is_null(layer->call_options))
        keras_unsupported(stored->reader, layer->name, "its calls must all give it the same other arguments");
    else if (json_object_size(layer->call_options) &&
             json_object_update(json_object_get(layer->entry, "config"), layer->call_options) != 0)
        return stored_damaged(stored, "there are no options for", layer->name);
    layer->activation = keras_split_activation(stored->reader, layer->entry, layer->is_output);
    return keras_read_layer(stored->reader, layer->entry, stored->depth, &layer->part);
}

static bool connect(stored_graph *stored, stored_call *call)
{
    mr_layer *layer = call->owner->part.layer;
    call->result =
        layer->type == &input_layer_type ? layer_connect_input(layer) : stored_connect(stored, call);
    mr_layer *activation = call->owner->activation;
    if (activation)
        call->result = mr_call(activation, call->result);
    if (activation && activation->weights.count)
        keras_unsupported(stored->reader, call->owner->name,
                          "its activation has weights; make that a layer of its own");
    return call->result;
}

static mr_model *assemble(stored_graph *stored, stored_call *inputs, stored_call *outputs, keras_part *whole)
{
    keras_reader *reader = stored->reader;
    bool going = stored_order_calls(stored, inputs, outputs);
    for (size_t i = 0; going && i < outputs->arguments.mentioned.count; i++)
        outputs->sources[i]->owner->is_output = true;
    for (size_t i = 0; going && i < stored->count; i++)
        going = make_layer(stored, &stored->layers[i]);
    going = going && !reader->unsupported.length;
    for (size_t i = 0; going && i < stored->order.count; i++)
        going = connect(stored, stored->order.items[i]);
    for (size_t i = 0; going && i < stored->count; i++) {
        keras_part *part = &stored->layers[i].part;
        going =
            !part->layer || part->layer->type == &input_layer_type || stored->layers[i].is_operator ||
            (keras_add_children(&reader->memory, part) && LIST_PUSH(&reader->memory, &whole->parts, *part));
    }
    if (going && !(inputs->arguments.tensors.count && outputs->arguments.tensors.count))
        going = stored_damaged(stored, "there are no inputs or no outputs in", whole->name);
    mr_symbol **lasts = going ? stored_symbols(stored, outputs, outputs->arguments.tensors) : NULL;
    for (size_t i = 0; lasts && lasts[i]; i++)
        stored_check_output(stored, lasts[i]);
    return lasts ? mr_functional(stored_symbols(stored, inputs, inputs->arguments.tensors), lasts) : NULL;
}

/* The keys of ends that are a plain dictionary, so that a saved model takes and gives the same one. */
static const char **keys_of(mr_model *model, const json_t *ends, size_t count)
{
    arena *memory = &model->base.memory;
    name_list keys;
    if (json_object_size(ends) != count || !keras_sorted_keys(memory, ends, &keys))
        return NULL;
    for (size_t i = 0; i < count; i++)
        keys.items[i] = arena_string(memory, keys.items[i]);
    return keys.items;
}

static mr_model *read_functional(stored_graph *stored, const json_t *config, keras_part *whole)
{
    arena *memory = &stored->reader->memory;
    const json_t *firsts = keras_get(config, "input_layers");
    const json_t *lasts = keras_get(config, "output_layers");
    stored_call inputs = {0}, outputs = {0};
    if (!keras_read_arguments(memory, firsts, &inputs.arguments) ||
        !keras_read_arguments(memory, lasts, &outputs.arguments))
        return NULL;
    mr_model *model = assemble(stored, &inputs, &outputs, whole);
    if (model) {
        model->input_keys = keys_of(model, firsts, model->inputs.count);
        model->output_keys = keys_of(model, lasts, model->outputs.count);
    }
    return model;
}

static bool refer_to(const stored_graph *stored, stored_call *call, size_t position)
{
    call->arguments = (keras_arguments){0};
    bool listed = LIST_PUSH(&stored->reader->memory, &call->arguments.tensors,
                            (keras_reference){stored->layers[position].name, 0, 0});
    call->arguments.mentioned = call->arguments.tensors;
    return listed;
}

static mr_model *read_sequential(stored_graph *stored, keras_part *whole)
{
    stored_call inputs = {0}, outputs = {0};
    bool chained = refer_to(stored, &inputs, 0) && refer_to(stored, &outputs, stored->count - 1);
    for (size_t i = 1; chained && i < stored->count; i++)
        chained = refer_to(stored, &stored->layers[i].calls[0], i - 1);
    mr_model *model = chained ? assemble(stored, &inputs, &outputs, whole) : NULL;
    if (model)
        model->sequential = model->layers.count == model->calls.count;
    return model;
}

static mr_model *read_graph(stored_graph *stored, const json_t *entry, const json_t *layers,
                            keras_part *whole)
{
    arena *memory = &stored->reader->memory;
    stored->count = json_array_size(layers);
    stored->layers = arena_allocate(memory, stored->count, sizeof *stored->layers);
    if (!layers)
        error_out_of_memory(memory->error);
    for (size_t i = 0; !memory->error->code && i < stored->count; i++)
        index_layer(stored, i, json_array_get(layers, i));
    if (memory->error->code)
        return NULL;
    return keras_is_sequential(entry) ? read_sequential(stored, whole)
                                      : read_functional(stored, keras_get(entry, "config"), whole);
}

/* A subclass may have Keras's name for itself, and options of its own. */
static void check_keys(keras_reader *reader, const char *name, const json_t *config)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)config, key, value) {
        if (!json_is_null(value) &&
            !text_is_among(key, MR_NAMES("name", "trainable", "dtype", "layers", "input_layers",
                                         "output_layers", "build_input_shape", "activity_regularizer")))
            keras_unsupported(reader, name, "the option %.80s of a model is not supported", key);
    }
}

mr_model *keras_read_model(keras_reader *reader, const json_t *entry, int depth, keras_part *whole)
{
    const json_t *config = keras_get(entry, "config");
    *whole = (keras_part){.name = json_string_at(config, "name"), .class_name = keras_class_name(entry)};
    stored_graph stored = {.reader = reader, .depth = depth, .formulas.memory = &reader->memory};
    if (depth > MOST_NESTING)
        error_set(reader->memory.error, MR_UNSUPPORTED, "models are nested more than %d deep", MOST_NESTING);
    if (!json_array_size(keras_listed_layers(entry)))
        stored_damaged(&stored, "there are no layers in", whole->name);
    if (!object_ready(reader->mr))
        return NULL;
    check_keys(reader, whole->name, config);
    json_t *layers = keras_complete_layers(&reader->memory, entry);
    stored.positions = json_object();
    mr_model *model = read_graph(&stored, entry, layers, whole);
    if (model)
        model->name = arena_string(&model->base.memory, whole->name);
    for (size_t i = 0; stored.layers && i < stored.count; i++)
        json_decref(stored.layers[i].call_options);
    json_decref(stored.positions);
    json_decref(layers);
    return object_ready(model) ? model : NULL;
}
