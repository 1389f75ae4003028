/* Softmax along any axis. */
#include "core/layers/parts.h"

static mr_tensor *softmax_along(mr_tensor *x, int axis)
{
    return along_axis_or_all(mr_op_softmax, x, axis);
}

/* `allowed` broadcasts to the shape of x. */
static mr_tensor *softmax_of_allowed(const mr_builder *builder, mr_tensor *x, mr_tensor *allowed, int axis)
{
    allowed = mr_op_broadcast_to(allowed, x->shape);
    if (builder->layer->conventions->adds_mask_to_scores && builder->input_count > 1)
        return softmax_along(mr_op_add(x, mr_op_affine(mr_op_affine(allowed, -1, 1), -1e9, 0)), axis);
    allowed = mr_op_less(mr_op_scalar(x, 0.5), allowed);
    x = softmax_along(mr_op_where(allowed, x, mr_op_scalar(x, -1e9)), axis);
    return mr_op_where(allowed, x, mr_op_scalar(x, 0));
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    int axis = ((const mr_softmax_options *)options)->axis;
    if (builder->input_count > 2)
        return builder_fail(builder, "it takes one input, and perhaps a mask, but was given %zu",
                            builder->input_count);
    if (builder->input_count == 2) {
        mr_tensor *given = builder->inputs[1].tensor;
        bool marks_positions = given->shape.rank == x->shape.rank && tensor_dim(given, -1) == 1;
        builder->output_mask = marks_positions ? mr_op_cast(op_select(given, -1, 0), MR_BOOL) : NULL;
        return softmax_of_allowed(builder, x, given, axis);
    }
    mr_tensor *mask = builder->inputs[0].mask;
    if (!mask || axis == -1 || axis == x->shape.rank - 1)
        return softmax_along(x, axis);
    return softmax_of_allowed(builder, x, mr_op_expand_dims(mask, -1), axis);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_softmax_options)},
    {OPTION(mr_softmax_options, axis, OPTION_INT), .fallback = "-1"},
    {0},
};

const layer_type softmax_type = {
    "Softmax", table, sizeof(mr_softmax_options), .many_inputs = true, .keeps_mask = true, .call = call};

LAYER_CONSTRUCTOR(softmax)
