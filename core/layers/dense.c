/* Dense: a matrix product over the last axis, a bias and an activation. */
#include "core/model/builder.h"

#include <millrace/layers.h>

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_dense_options *dense = options;
    mr_tensor *kernel = mr_variable(builder, "kernel", MR_SHAPE(tensor_dim(x, -1), dense->units),
                                    dense->kernel_initializer, .regularizer = dense->kernel_regularizer);
    mr_tensor *y = mr_op_matmul(x, kernel);
    if (dense->use_bias.value)
        y = mr_op_add(y, mr_variable(builder, "bias", MR_SHAPE(dense->units), dense->bias_initializer,
                                     .regularizer = dense->bias_regularizer));
    return y;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_dense_options)},
    {OPTION(mr_dense_options, units, OPTION_INT)},
    {OPTION(mr_dense_options, use_bias, OPTION_SWITCH), .fallback = "true"},
    {OPTION(mr_dense_options, kernel_initializer, OPTION_INITIALIZER), .fallback = "glorot_uniform"},
    {OPTION(mr_dense_options, bias_initializer, OPTION_INITIALIZER), .fallback = "zeros"},
    {OPTION(mr_dense_options, kernel_regularizer, OPTION_REGULARIZER)},
    {OPTION(mr_dense_options, bias_regularizer, OPTION_REGULARIZER)},
    {0},
};

const layer_type dense_type = {"Dense", table, sizeof(mr_dense_options), .keeps_mask = true, .call = call};

mr_layer *mr_dense_ex(const mr_dense_options *options)
{
    return layer_new(&dense_type, options, sizeof *options);
}
