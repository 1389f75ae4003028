/* Dot: for each example, the product of two inputs along an axis of each. */
#include "core/layers/parts.h"

/* Each example as a matrix whose rows lie along `axis`, scaled to length 1 if asked. */
static mr_tensor *as_rows(const mr_builder *builder, mr_tensor *x, int axis, bool normalize)
{
    mr_shape shape = MR_SHAPE(tensor_dim(x, 0), MR_UNKNOWN, tensor_dim(x, axis));
    mr_tensor *rows = mr_op_reshape(move_axis(x, axis, -1), shape);
    return normalize ? unit_length(builder, rows, 1U << 2, 1e-7) : rows;
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_dot_options *dot = options;
    if (builder->input_count != 2)
        return builder_fail(builder, "it takes two inputs, but was given %zu", builder->input_count);
    mr_tensor *inputs[] = {x, builder->inputs[1].tensor};
    int axes[] = {dot->axes[0], dot->axes[1]};
    if (!tensor_resolve_axis(inputs[0], &axes[0]) || !tensor_resolve_axis(inputs[1], &axes[1]))
        return NULL;
    if (!axes[0] || !axes[1] || tensor_dim(inputs[0], axes[0]) != tensor_dim(inputs[1], axes[1]) ||
        inputs[0]->shape.rank + inputs[1]->shape.rank - 3 > MR_MAX_RANK)
        return builder_fail(builder, "inputs of shapes %s and %s have no product along the axes %d and %d",
                            shape_text(shape_without_first(inputs[0]->shape)).text,
                            shape_text(shape_without_first(inputs[1]->shape)).text, axes[0], axes[1]);
    mr_shape shape = MR_SHAPE(tensor_dim(x, 0));
    for (int i = 0; i < 2; i++) {
        for (int axis = 1; axis < inputs[i]->shape.rank; axis++)
            if (axis != axes[i])
                shape.dims[shape.rank++] = inputs[i]->shape.dims[axis];
        inputs[i] = as_rows(builder, inputs[i], axes[i], dot->normalize);
    }
    mr_tensor *product = mr_op_matmul(inputs[0], move_axis(inputs[1], 2, 1));
    return mr_op_reshape(product, shape.rank > 1 ? shape : MR_SHAPE(shape.dims[0], 1));
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_dot_options)},
    {OPTION(mr_dot_options, axes, OPTION_PAIR)},
    {OPTION(mr_dot_options, normalize, OPTION_FLAG)},
    {0},
};

const layer_type dot_type = {"Dot", table, sizeof(mr_dot_options), .many_inputs = true, .call = call};

LAYER_CONSTRUCTOR(dot)
