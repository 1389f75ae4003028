/* PReLU: a rectifier whose slopes are learned. */
#include "core/layers/parts.h"

#include <math.h>

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_prelu_options *prelu = options;
    unsigned shared;
    if (!axes_of(x, prelu->shared_axes, &shared))
        return NULL;
    mr_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shared >> axis & 1 ? 1 : shape.dims[axis];
    mr_tensor *slopes = WEIGHT(builder, prelu, alpha, "alpha", shape_without_first(shape));
    mr_tensor *below = mr_op_multiply(slopes, mr_op_clip(x, -INFINITY, 0));
    return mr_op_add(mr_op_relu(x), below);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_prelu_options)},
    {OPTION(mr_prelu_options, shared_axes, OPTION_SHAPE), .fallback = "null", .range = RANGE_POSITIVE},
    WEIGHT_OPTIONS(mr_prelu_options, alpha, "zeros"),
    {0},
};

const layer_type prelu_type = {"PReLU", table, sizeof(mr_prelu_options), .keeps_mask = true, .call = call};

LAYER_CONSTRUCTOR(prelu)
