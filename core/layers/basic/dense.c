/* Dense: a matrix product over the last axis, a bias and an activation. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_dense_options *dense = options;
    if (x->shape.rank < 2)
        return builder_fail(builder, "each input is a scalar; give it an axis of size 1");
    mr_shape shape = MR_SHAPE(tensor_dim(x, -1), dense->units);
    mr_tensor *y = mr_op_matmul(x, WEIGHT(builder, dense, kernel, "kernel", shape));
    return activation_of(builder, dense->activation)(WITH_BIAS(builder, dense, y));
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_dense_options)},
    {OPTION(mr_dense_options, units, OPTION_INT), .range = RANGE_POSITIVE},
    {ACTIVATION_OPTION(mr_dense_options, activation, "linear")},
    WEIGHT_OPTIONS(mr_dense_options, kernel, "glorot_uniform"),
    BIAS_OPTIONS(mr_dense_options),
    COMPRESSION_OPTIONS,
    {0},
};

const layer_type dense_type = {"Dense", table, sizeof(mr_dense_options), .keeps_mask = true, .call = call};

mr_layer *mr_dense_ex(const mr_dense_options *options)
{
    return layer_new(&dense_type, options, sizeof *options);
}
