/* Permute: each example's axes in another order. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    mr_shape dims = ((const mr_permute_options *)options)->dims;
    if (dims.rank != x->shape.rank - 1)
        return builder_fail(builder, "dims lists %d axes, but each input is %s", dims.rank,
                            shape_text(shape_without_first(x->shape)).text);
    int order[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < dims.rank; axis++)
        order[axis + 1] = (int)dims.dims[axis];
    return op_transpose(x, order);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_permute_options)},
    {OPTION(mr_permute_options, dims, OPTION_SHAPE), .range = RANGE_POSITIVE},
    {0},
};

const layer_type permute_type = {"Permute", table, sizeof(mr_permute_options), .keras.rearranges = true,
                                 .call = call};

LAYER_CONSTRUCTOR(permute)
