/* Symbols: calling layers before there is data, to learn their shapes and make their weights. */
#include "core/context/context.h"
#include "core/model/model.h"

static bool is_dtype(const char *name)
{
    mr_dtype dtype;
    return dtype_from_name(name, &dtype) && dtype != MR_BYTES;
}

static const option input_table[] = {
    {OPTION(input_options, shape, OPTION_SHAPE), .fallback = "[]"},
    {OPTION(input_options, dtype, OPTION_NAME), .fallback = "float32", .accepts = is_dtype},
    {OPTION(input_options, casts, OPTION_FLAG), .generation = BY_IMPORTER},
    {LAYER_NAME_OPTION(input_options)},
    {0},
};

static mr_tensor *call_input(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)options;
    (void)x;
    return builder_fail(builder, "an input cannot be called");
}

const layer_type input_layer_type = {"InputLayer", input_table, sizeof(input_options), .call = call_input};

mr_symbol *symbol_new(layer_call *call, size_t index)
{
    mr_symbol *symbol = object_new(call->base.context, sizeof *symbol, NULL);
    if (!symbol || !object_hold(symbol, call))
        return NULL;
    symbol->call = call;
    symbol->index = index;
    return symbol;
}

static layer_call *new_call(mr_layer *layer, mr_symbol *const *operands, size_t count, const call_mask *masks)
{
    layer_call *call = layer ? object_new(layer->base.context, sizeof *call, NULL) : NULL;
    if (!call || !object_hold(call, layer))
        return NULL;
    call->layer = layer;
    call->operand_count = call->input_count = count;
    call->inputs = arena_allocate(&call->base.memory, masks ? 2 * count : count, sizeof *call->inputs);
    call->masks = arena_allocate(&call->base.memory, count, sizeof *call->masks);
    if (!call->inputs || !call->masks)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        call->inputs[i] = operands[i];
        if (masks)
            call->masks[i] = masks[i];
        if (call->masks[i].symbol)
            call->inputs[call->input_count++] = call->masks[i].symbol;
    }
    for (size_t i = 0; i < call->input_count; i++)
        if (!object_hold(call, call->inputs[i]))
            return NULL;
    return call;
}

mr_symbol *layer_connect_input(mr_layer *layer)
{
    layer_call *call = new_call(layer, NULL, 0, NULL);
    if (!call)
        return NULL;
    mr_shape shape = ((const input_options *)layer->options)->shape;
    bool usable = shape.rank < MR_MAX_RANK;
    for (int axis = 0; axis < shape.rank; axis++)
        usable = usable && (shape.dims[axis] > 0 || shape.dims[axis] == MR_UNKNOWN);
    if (!usable) {
        error_set(layer->base.memory.error, MR_INVALID_ARGUMENT,
                  "an input cannot have the shape %s: it may have up to %d sizes, each positive or unknown",
                  shape_text(shape).text, MR_MAX_RANK - 1);
        return NULL;
    }
    symbol_type type = {.shape = shape_with_first(MR_UNKNOWN, shape)};
    call->outputs = arena_copy(&call->base.memory, &type, 1, sizeof type);
    call->output_count = 1;
    return symbol_new(call, 0);
}

mr_symbol *mr_input_ex(const mr_input_options *given)
{
    mr_input_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    input_options stored = {sizeof stored, options.context,
                            options.shape, mr_dtype_name(options.dtype),
                            options.name,  .casts = !dtype_is_float(options.dtype)};
    return layer_connect_input(layer_new(&input_layer_type, &stored, sizeof stored));
}

/* Sizes that stand in for unknown ones. A size of the result is unknown if the two probes disagree on it. */
static const struct {
    int64_t batch, other;
} stand_ins[2] = {{2, 96}, {3, 160}};

static mr_tensor *stand_in(graph *g, mr_shape shape, int probe)
{
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == MR_UNKNOWN)
            shape.dims[axis] = axis ? stand_ins[probe].other : stand_ins[probe].batch;
    return graph_variable(g, SPACE_FEED, 0, shape);
}

static void learn_shape(mr_shape *known, const mr_tensor *seen, int probe)
{
    mr_shape shape = mr_tensor_shape(seen);
    if (probe == 0)
        *known = shape;
    for (int axis = 0; axis < known->rank; axis++)
        if (known->dims[axis] != shape.dims[axis])
            known->dims[axis] = MR_UNKNOWN;
}

static bool probe_call(layer_call *call, graph *g, int probe)
{
    lowering pass = lowering_probe(g, MR_TRAIN);
    masked *inputs = arena_allocate(&g->memory, call->input_count, sizeof *inputs);
    if (!inputs)
        return false;
    for (size_t i = 0; i < call->input_count; i++) {
        const symbol_type *type = symbol_type_of(call->inputs[i]);
        inputs[i].tensor = stand_in(g, type->shape, probe);
        inputs[i].mask = type->has_mask ? stand_in(g, type->mask_shape, probe) : NULL;
    }
    masked_list outputs;
    if (!call_lower(call, &pass, true, inputs, &outputs))
        return false;
    lowering_note_lookups(&pass, outputs);
    if (probe == 0) {
        call->has_objective = pass.has_objective;
        call->output_count = outputs.count;
        call->outputs = arena_allocate(&call->base.memory, outputs.count, sizeof *call->outputs);
    }
    for (size_t i = 0; call->outputs && i < outputs.count && i < call->output_count; i++) {
        learn_shape(&call->outputs[i].shape, outputs.items[i].tensor, probe);
        learn_shape(&call->outputs[i].mask_shape, outputs.items[i].mask, probe);
        call->outputs[i].has_mask = outputs.items[i].mask;
    }
    return call->outputs;
}

/* The second probe has failed where the first did not, so its message speaks of sizes that nobody gave. */
static void explain_unknown_size(const layer_call *call)
{
    error_state *error = call->base.memory.error;
    for (size_t i = 0; error->code == MR_INVALID_ARGUMENT && i < call->input_count; i++) {
        mr_shape shape = shape_without_first(mr_symbol_describe(call->inputs[i]).shape);
        if (mr_shape_size(shape) >= 0)
            continue;
        error_clear(error);
        error_set(error, MR_INVALID_ARGUMENT,
                  "a %s layer needs the sizes that are unknown in its input of shape %s; give them to the "
                  "model's input, or pool them away first",
                  layer_class_name(call->layer), shape_text(shape).text);
        return;
    }
}

mr_symbol *layer_connect_masked(mr_layer *layer, mr_symbol *const *operands, size_t count,
                                mr_optional training, const call_mask *masks)
{
    if (layer && !count)
        error_set(layer->base.memory.error, MR_INVALID_ARGUMENT, "a %s layer was called on no input",
                  layer_class_name(layer));
    layer_call *call = new_call(layer, operands, count, masks);
    if (!call)
        return NULL;
    call->training = training;
    bool probed = true;
    for (int probe = 0; probed && probe < 2; probe++) {
        graph g = {.memory = {.error = call->base.memory.error}};
        probed = probe_call(call, &g, probe);
        arena_free(&g.memory);
        if (!probed && probe == 1)
            explain_unknown_size(call);
    }
    return probed ? symbol_new(call, 0) : NULL;
}

mr_symbol *layer_connect(mr_layer *layer, mr_symbol *const *inputs, size_t count, mr_optional training)
{
    return layer_connect_masked(layer, inputs, count, training, NULL);
}

mr_symbol *mr_call_ex(mr_layer *layer, mr_symbol *const *inputs)
{
    size_t count = 0;
    while (inputs && inputs[count])
        count++;
    if (!layer && count)
        error_set(inputs[0]->base.memory.error, MR_INVALID_ARGUMENT, "mr_call was given no layer");
    return layer_connect(layer, inputs, count, (mr_optional){0});
}

mr_symbol *mr_symbol_sibling(mr_symbol *symbol, size_t index)
{
    if (!object_ready(symbol))
        return NULL;
    if (index < symbol->call->output_count)
        return symbol_new(symbol->call, index);
    error_set(symbol->base.memory.error, MR_INVALID_ARGUMENT, "this %s layer has no output %zu; it has %zu",
              layer_class_name(symbol->call->layer), index, symbol->call->output_count);
    return NULL;
}

mr_array mr_symbol_describe(const mr_symbol *symbol)
{
    if (!symbol)
        return (mr_array){0};
    const mr_layer *layer = symbol->call->layer;
    mr_array description = {.name = layer->name, .shape = symbol->call->outputs[symbol->index].shape};
    if (layer->type == &input_layer_type)
        dtype_from_name(((const input_options *)layer->options)->dtype, &description.dtype);
    return description;
}
