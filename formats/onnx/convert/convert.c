/* Converting a trace: its inputs and weights, each tensor in turn, and its outputs. */
#include "formats/onnx/convert/converter.h"

#include "core/base/text/text.h"

const char *value_of(const converter *self, traced x)
{
    return self->values[x.in[0]->id];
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
    [OP_SCAN_ARGUMENT] = convert_scan_argument,
};

static bool convert_tensor(converter *self, traced x)
{
    const mr_tensor *tensor = x.in[0];
    if (value_of(self, x))
        return true;
    self->builder.scope = trace_layer_name(self->model, tensor);
    if (!conversions[tensor->op])
        return FAIL(self->builder.memory.error, MR_UNSUPPORTED,
                    "layer \"%s\" has an operation that ONNX lacks", self->builder.scope);
    const char *value = self->values[tensor->id] = conversions[tensor->op](self, x);
    return value && (tensor->op == OP_BROADCAST || sizes_note(self, x, value, false));
}

static bool convert_input(converter *self, traced_end input, end_list *declared)
{
    self->builder.scope = input.name;
    self->values[input.tensor.in[0]->id] =
        input.dtype == MR_FLOAT32 ? input.name : onnx_cast(&self->builder, input.name, MR_FLOAT32);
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
        self->values[pass->weights.items[i].variable->id] =
            onnx_floats(&self->builder, name, w->shape, w->values);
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
    value = output.dtype == MR_FLOAT32 ? onnx_node(builder, "Identity", VALUES(value))
                                       : onnx_cast(builder, value, output.dtype);
    return onnx_with_outputs(builder, value, VALUES(output.name)) && sizes_declare(self, declared, output);
}

Onnx__GraphProto *convert_trace(converter *self, const trace *traced_model)
{
    onnx_builder *builder = &self->builder;
    self->values =
        arena_allocate(&builder->memory, traced_model->graphs[0].tensors.count, sizeof *self->values);
    end_list inputs = {0};
    end_list outputs = {0};
    bool converted = self->values && convert_weights(self, &traced_model->first_pass);
    for (size_t i = 0; converted && i < traced_model->inputs.count; i++)
        converted = convert_input(self, traced_model->inputs.items[i], &inputs);
    for (size_t i = 0; converted && i < traced_model->tensors.count; i++)
        converted = convert_tensor(self, traced_model->tensors.items[i]);
    for (size_t i = 0; converted && i < traced_model->outputs.count; i++)
        converted = convert_output(self, traced_model->outputs.items[i], traced_model->inputs, &outputs);
    const char *name = self->model->name ? self->model->name : "model";
    Onnx__GraphProto *whole = converted ? onnx_take_graph(builder, 0, name, inputs, outputs) : NULL;
    return whole && onnx_finish_graph(builder, whole) ? whole : NULL;
}
