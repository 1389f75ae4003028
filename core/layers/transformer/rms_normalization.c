/* RMSNormalization: by the root of the mean square (Zhang and Sennrich, 2019). */
#include "core/layers/transformer/transformer.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_rms_normalization_options *given = options;
    if (x->shape.rank < 2)
        return builder_fail(builder, "each input is a scalar; give it an axis of size 1");
    mr_tensor *scale = mr_variable(builder, "scale", MR_SHAPE(tensor_dim(x, -1)), "ones");
    mr_tensor *squares = op_sum_axes(mr_op_square(x), 1U << (x->shape.rank - 1));
    mr_tensor *inverse = op_rsqrt(mr_op_affine(squares, 1 / (double)tensor_dim(x, -1), given->epsilon));
    return mr_op_multiply(mr_op_multiply(x, inverse), scale);
}

#define GIVEN mr_rms_normalization_options

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, epsilon, OPTION_NUMBER), .fallback = "1e-6", .range = RANGE_NOT_NEGATIVE},
    {0},
};

const layer_type rms_normalization_type = {
    "RMSNormalization",       table,       sizeof(GIVEN), .keeps_mask = true, .normalizes = true,
    .keras.is_unknown = true, .call = call};

LAYER_CONSTRUCTOR(rms_normalization)
