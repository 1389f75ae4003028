/* Softmax along any axis. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    int axis = ((const mr_softmax_options *)options)->axis;
    mr_tensor *mask = builder->inputs[0].mask;
    if (!tensor_resolve_axis(x, &axis))
        return NULL;
    if (!mask || axis == x->shape.rank - 1)
        return mr_op_softmax(x, axis);
    mr_tensor *negligible = mr_op_scalar(x, -1e9);
    return zero_padded(mr_op_softmax(mr_op_where(mr_op_expand_dims(mask, -1), x, negligible), axis), mask);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_softmax_options)},
    {OPTION(mr_softmax_options, axis, OPTION_INT), .fallback = "-1"},
    {0},
};

const layer_type softmax_type = {"Softmax", table, sizeof(mr_softmax_options), .keeps_mask = true,
                                 .call = call};

LAYER_CONSTRUCTOR(softmax)
