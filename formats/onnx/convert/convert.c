/* Converting a trace: its inputs and weights, each tensor in turn, and its outputs. */
#include "formats/onnx/convert/converter.h"

#include "core/base/text/text.h"
#include "core/model/stored.h"

bool make_room_for_values(converter *self, const graph *first)
{
    while (self->values.count < first->tensors.count)
        if (!LIST_PUSH(&self->builder.memory, &self->values, (known_value){0}))
            return false;
    return true;
}

mr_dtype value_type(traced x)
{
    return mr_tensor_dtype(x.in[0]) == MR_INT32 ? MR_INT64 : MR_FLOAT32;
}

const char *value_of(const converter *self, traced x)
{
    return self->values.items[x.in[0]->id].name;
}

const char *operand_of(const converter *self, traced x, size_t index)
{
    return value_of(self, traced_operand(x, index));
}

/* The operations that a graph without gradients can hold. */
static conversion *const conversions[OP_COUNT] = {
    [OP_CONSTANT] = convert_constant,
    [OP_VARIABLE] = NULL, /* inputs and weights have their values from the start */
    [OP_RESHAPE] = convert_reshape,
    [OP_TRANSPOSE] = convert_transpose,
    [OP_BROADCAST] = convert_broadcast,
    [OP_SLICE] = convert_slice,
    [OP_PAD] = convert_pad,
    [OP_CONCATENATE] = convert_concatenate,
    [OP_MAP] = convert_map,
    [OP_REDUCE] = convert_reduce,
    [OP_MATMUL] = convert_matmul,
    [OP_GATHER] = convert_gather,
    [OP_RANDOM] = convert_random,
    [OP_CONVOLUTION] = convert_convolution,
    [OP_CONVOLUTION_INPUT_GRADIENT] = convert_transposed_convolution,
    [OP_MAX_POOL] = convert_max_pool,
    [OP_SCAN] = convert_scan,
};

static bool convert_tensor(converter *self, traced x)
{
    const mr_tensor *tensor = x.in[0];
    if (value_of(self, x))
        return tensor->op != OP_OUTPUT || sizes_note(self, x, value_of(self, x), false);
    self->builder.scope = trace_layer_name(self->model, tensor);
    if (!conversions[tensor->op])
        return FAIL(self->builder.memory.error, MR_UNSUPPORTED,
                    "layer \"%s\" has an operation that ONNX lacks", self->builder.scope);
    const char *value = conversions[tensor->op](self, x);
    self->values.items[tensor->id].name = value;
    return value && (tensor->op == OP_BROADCAST || sizes_note(self, x, value, false));
}

bool convert_tensors(converter *self, const traced_list *tensors)
{
    for (size_t i = 0; i < tensors->count; i++)
        self->values.items[tensors->items[i].in[0]->id].is_needed = true;
    for (size_t i = 0; i < tensors->count; i++)
        if (!convert_tensor(self, tensors->items[i]))
            return false;
    return true;
}

static void read_input_as(converter *self, traced_end input, const mr_tensor *variable)
{
    mr_dtype dtype = value_type((traced){{variable}});
    self->values.items[variable->id].name =
        input.dtype == dtype ? input.name : onnx_cast(&self->builder, input.name, dtype);
}

static bool convert_input(converter *self, traced_end input, end_list *declared)
{
    const mr_tensor *variable = input.tensor.in[0];
    self->builder.scope = input.name;
    read_input_as(self, input, variable);
    if (variable->counterpart)
        read_input_as(self, input, variable->counterpart);
    return sizes_note(self, input.tensor, input.name, true) && sizes_declare(self, declared, input);
}

static bool convert_weights(converter *self, const lowering *pass)
{
    const mr_model *model = self->model;
    for (size_t i = 0; i < model->weights.count; i++)
        model->weights.items[i].weight->mark = i;
    for (size_t i = 0; i < pass->weights.count; i++) {
        const weight *w = pass->weights.items[i].weight;
        const char *name = arena_format(&self->builder.memory, "%s:0", model->weights.items[w->mark].path);
        const float *values = weight_floats(&self->builder.memory, w, true);
        if (values)
            self->values.items[pass->weights.items[i].variable->id].name =
                onnx_floats(&self->builder, name, w->shape, values);
    }
    return !self->builder.memory.error->code;
}

static bool convert_output(converter *self, traced_end output, traced_ends inputs, end_list *declared)
{
    onnx_builder *builder = &self->builder;
    for (size_t i = 0; i < inputs.count; i++) {
        if (!text_equal(inputs.items[i].name, output.name))
            continue;
        if (inputs.items[i].tensor.in[0] == output.tensor.in[0])
            return sizes_declare(self, declared, inputs.items[i]);
        return FAIL(builder->memory.error, MR_UNSUPPORTED,
                    "an input and an output are both named \"%s\", which ONNX forbids; rename one",
                    output.name);
    }
    builder->scope = output.name;
    const char *value = value_of(self, output.tensor);
    value = output.dtype == value_type(output.tensor) ? onnx_node(builder, "Identity", VALUES(value))
                                                      : onnx_cast(builder, value, output.dtype);
    return onnx_with_outputs(builder, value, VALUES(output.name)) && sizes_declare(self, declared, output);
}

Onnx__GraphProto *convert_trace(converter *self, const trace *traced_model)
{
    onnx_builder *builder = &self->builder;
    end_list inputs = {0};
    end_list outputs = {0};
    bool converted = make_room_for_values(self, &traced_model->graphs[0]) &&
                     convert_weights(self, &traced_model->first_pass);
    for (size_t i = 0; converted && i < traced_model->inputs.count; i++)
        converted = convert_input(self, traced_model->inputs.items[i], &inputs);
    converted = converted && convert_tensors(self, &traced_model->tensors);
    for (size_t i = 0; converted && i < traced_model->outputs.count; i++)
        converted = convert_output(self, traced_model->outputs.items[i], traced_model->inputs, &outputs);
    const char *name = self->model->name ? self->model->name : "model";
    Onnx__GraphProto *whole = converted ? onnx_take_graph(builder, 0, name, inputs, outputs) : NULL;
    return whole && onnx_finish_graph(builder, whole) ? whole : NULL;
}
