/* Joining the layers of a Keras configuration into a Sequential or Functional model. */
#include "checkpoints/keras/read/reader.h"

#include "core/base/context.h"
#include "core/layers/operation/operation.h"

typedef struct stored_call {
    struct stored_layer *owner;
    keras_arguments arguments;
    struct stored_call **sources; /* for each tensor; NULL until the call is found to be needed */
    size_t next_source;
    bool is_ordered;
    mr_symbol *result;
} stored_call;

typedef struct stored_layer {
    const json_t *entry;
    const char *name;
    bool is_operator;
    json_t *call_options; /* that an operator's or attention's calls give. JSON's null if they are unusable */
    size_t call_count;
    stored_call *calls;
    bool is_output;
    keras_part part;
    mr_layer *activation; /* if it was given as a layer, which then follows this one */
} stored_layer;

typedef struct stored_graph {
    keras_reader *reader;
    int depth;
    size_t count;
    stored_layer *layers;
    json_t *positions;         /* of the layers, by name */
    LIST(stored_call *) order; /* the calls that are needed, each after those that it reads */
} stored_graph;

static bool damaged(const stored_graph *stored, const char *problem, const char *name)
{
    return FAIL(stored->reader->memory.error, MR_BAD_DATA,
                "the model's configuration is damaged: %s \"%.80s\"", problem, name ? name : "");
}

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
    if (!layer->is_operator && !text_equal(keras_class_name(layer->entry), "MultiHeadAttention"))
        return;
    for (size_t i = 0; i < layer->call_count; i++) {
        keras_arguments *arguments = &layer->calls[i].arguments;
        json_t *options = layer->is_operator ? keras_bind_operator(reader, layer->entry, arguments)
                                             : keras_bind_attention(reader, arguments);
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
    if (layer->calls)
        bind_calls(stored->reader, layer);
    const char *name = layer->name = name_of(memory, entry, position);
    if (!name || json_object_get(stored->positions, name))
        return damaged(stored, "two layers are named", name);
    return layer->calls &&
           (json_object_set_new(stored->positions, name, json_integer((json_int_t)position)) == 0 ||
            error_out_of_memory(memory->error));
}

static stored_layer *find_layer(const stored_graph *stored, const char *name)
{
    const json_t *position = json_object_get(stored->positions, name);
    return position ? &stored->layers[json_integer_value(position)] : NULL;
}

/* A nested model's own making counts as its call 0, except where Keras 3 leaves that out. */
static stored_call *find_call(const stored_graph *stored, keras_reference wanted, bool is_end)
{
    stored_layer *layer = find_layer(stored, wanted.layer);
    if (layer && keras_is_model(layer->entry) && wanted.call > 0)
        wanted.call -= stored->reader->generation == KERAS2 || (is_end && !keras_is_sequential(layer->entry));
    if (layer && layer->call_count == 1) /* some versions also count calls that belong to other models */
        wanted.call = 0;
    if (layer && wanted.call < layer->call_count)
        return &layer->calls[wanted.call];
    damaged(stored, "it refers to a missing call of", wanted.layer);
    return NULL;
}

static bool find_sources(const stored_graph *stored, stored_call *call, bool is_end)
{
    size_t count = call->arguments.tensors.count;
    call->sources = arena_allocate(&stored->reader->memory, count, sizeof *call->sources);
    for (size_t i = 0; call->sources && i < count; i++)
        if (!(call->sources[i] = find_call(stored, call->arguments.tensors.items[i], is_end)))
            return false;
    return call->sources;
}

/* `end` stands for a model's inputs or outputs, as if they were the arguments of one more call. */
static bool order_calls(stored_graph *stored, stored_call *end)
{
    arena *memory = &stored->reader->memory;
    LIST(stored_call *) path = {0};
    bool going = find_sources(stored, end, true) && LIST_PUSH(memory, &path, end);
    while (going && path.count) {
        stored_call *call = path.items[path.count - 1];
        if (call->next_source == call->arguments.tensors.count) {
            path.count--;
            call->is_ordered = true;
            going = call == end || LIST_PUSH(memory, &stored->order, call);
            continue;
        }
        stored_call *source = call->sources[call->next_source++];
        if (!source->sources)
            going = find_sources(stored, source, false) && LIST_PUSH(memory, &path, source);
        else if (!source->is_ordered)
            going = damaged(stored, "there is a loop through", source->owner->name);
    }
    return going;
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
    return object_ready(reader->mr);
}

static bool is_needed(const stored_layer *layer)
{
    for (size_t i = 0; i < layer->call_count; i++)
        if (layer->calls[i].sources)
            return true;
    return false;
}

/* Keras 3 spells out how masks are computed, with operators that nothing else needs. */
static bool make_layer(const stored_graph *stored, stored_layer *layer)
{
    if (layer->is_operator)
        return !is_needed(layer) || make_operator(stored, layer);
    for (size_t i = 0; i < layer->call_count; i++) {
        const keras_arguments *arguments = &layer->calls[i].arguments;
        if (arguments->has_constant)
            keras_unsupported(stored->reader, layer->name, "the argument %.40s of its call is not supported",
                              arguments->constant_key ? arguments->constant_key : "that is no tensor");
    }
    if (json_is_null(layer->call_options))
        keras_unsupported(stored->reader, layer->name,
                          "its calls must give it tensors, and all the same other arguments");
    else if (layer->call_options &&
             json_object_update(json_object_get(layer->entry, "config"), layer->call_options) != 0)
        return damaged(stored, "there are no options for", layer->name);
    layer->activation = keras_split_activation(stored->reader, layer->entry, layer->is_output);
    return keras_read_layer(stored->reader, layer->entry, stored->depth, &layer->part);
}

/* A list that ends with NULL. */
static mr_symbol **symbols_for(const stored_graph *stored, const stored_call *call)
{
    size_t count = call->arguments.tensors.count;
    mr_symbol **symbols = arena_allocate(&stored->reader->memory, count + 1, sizeof *symbols);
    for (size_t i = 0; symbols && i < count; i++) {
        size_t output = call->arguments.tensors.items[i].output;
        mr_symbol *first = call->sources[i]->result;
        symbols[i] = output ? mr_symbol_sibling(first, output) : first;
    }
    return symbols;
}

/* Masks travel with tensors here, so a stored one must be the one that does. */
static void check_mask(const stored_graph *stored, const stored_call *call, mr_symbol *const *inputs)
{
    bool has_mask = false;
    for (; *inputs; inputs++)
        has_mask |= (*inputs)->call->outputs[(*inputs)->index].has_mask;
    const char *source = call->arguments.mask_source;
    const stored_layer *giver = source ? find_layer(stored, source) : NULL;
    if (source && !(has_mask && giver && giver->is_operator && stored->reader->generation == KERAS3))
        keras_unsupported(stored->reader, call->owner->name, "it is given a mask of its own");
}

static bool connect(const stored_graph *stored, stored_call *call)
{
    mr_layer *layer = call->owner->part.layer;
    mr_symbol **inputs = symbols_for(stored, call);
    if (!inputs)
        return false;
    check_mask(stored, call, inputs);
    /* Keras 3 overrides a stored mode with the model's. */
    mr_optional training = stored->reader->generation == KERAS2 ? call->arguments.training : (mr_optional){0};
    call->result = layer->type == &input_layer_type
                       ? layer_connect_input(layer)
                       : layer_connect(layer, inputs, call->arguments.tensors.count, training);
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
    bool going = order_calls(stored, outputs) && order_calls(stored, inputs);
    for (size_t i = 0; going && i < outputs->arguments.tensors.count; i++)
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
        going = damaged(stored, "there are no inputs or no outputs in", whole->name);
    return going ? mr_functional(symbols_for(stored, inputs), symbols_for(stored, outputs)) : NULL;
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
    return LIST_PUSH(&stored->reader->memory, &call->arguments.tensors,
                     (keras_reference){stored->layers[position].name, 0, 0});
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

mr_model *keras_read_model(keras_reader *reader, const json_t *entry, int depth, keras_part *whole)
{
    const json_t *config = keras_get(entry, "config");
    *whole = (keras_part){.name = json_string_at(config, "name"), .class_name = keras_class_name(entry)};
    stored_graph stored = {.reader = reader, .depth = depth};
    if (depth > MOST_NESTING)
        error_set(reader->memory.error, MR_UNSUPPORTED, "models are nested more than %d deep", MOST_NESTING);
    if (!json_array_size(keras_listed_layers(entry)))
        damaged(&stored, "there are no layers in", whole->name);
    if (!object_ready(reader->mr))
        return NULL;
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
