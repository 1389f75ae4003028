/* Reshape: each example takes another shape. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    mr_shape target = ((const mr_reshape_options *)options)->target_shape;
    if (target.rank == MR_MAX_RANK)
        return builder_fail(builder, "an example may have up to %d axes", MR_MAX_RANK - 1);
    /* One example is tried first, so that an error shows the shapes as the user wrote them. */
    mr_tensor *example = mr_op_reshape(op_select(x, 0, 0), target);
    return example ? mr_op_reshape(x, shape_with_first(tensor_dim(x, 0), example->shape)) : NULL;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_reshape_options)},
    {OPTION(mr_reshape_options, target_shape, OPTION_SHAPE)},
    {0},
};

const layer_type reshape_type = {"Reshape", table, sizeof(mr_reshape_options), .keras.rearranges = true,
                                 .call = call};

LAYER_CONSTRUCTOR(reshape)
