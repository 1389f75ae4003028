/* ReLU, LeakyReLU and ELU: the rectifiers that have parameters. */
#include "core/layers/parts.h"

#include <math.h>

static mr_tensor *call_relu(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_relu_options *relu = options;
    double highest = optional_or(relu->max_value, INFINITY);
    if (relu->threshold == 0 && relu->negative_slope == 0)
        return mr_op_clip(x, 0, highest);
    mr_tensor *above = mr_op_clip(x, 0, highest);
    mr_tensor *below = mr_op_affine(mr_op_affine(x, 1, -relu->threshold), relu->negative_slope, 0);
    return mr_op_where(mr_op_less(mr_op_scalar(x, relu->threshold), x), above, below);
}

static const option relu_table[] = {
    {LAYER_NAME_OPTION(mr_relu_options)},
    {OPTION(mr_relu_options, max_value, OPTION_OPTIONAL), .fallback = "null", .range = RANGE_NOT_NEGATIVE},
    {OPTION(mr_relu_options, negative_slope, OPTION_NUMBER), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {OPTION(mr_relu_options, threshold, OPTION_NUMBER), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {0},
};

const layer_type relu_type = {"ReLU",
                              relu_table,
                              sizeof(mr_relu_options),
                              .keeps_mask = true,
                              .keras.stands_for_function = true,
                              .call = call_relu};

LAYER_CONSTRUCTOR(relu)

static mr_tensor *call_leaky_relu(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return activation_leaky_relu(x, ((const mr_leaky_relu_options *)options)->negative_slope);
}

static const option leaky_relu_table[] = {
    {LAYER_NAME_OPTION(mr_leaky_relu_options)},
    {OPTION(mr_leaky_relu_options, negative_slope, OPTION_NUMBER), .fallback = "0.3", .keras2_key = "alpha"},
    {0},
};

const layer_type leaky_relu_type = {"LeakyReLU", leaky_relu_table, sizeof(mr_leaky_relu_options),
                                    .keeps_mask = true, .call = call_leaky_relu};

LAYER_CONSTRUCTOR(leaky_relu)

static mr_tensor *call_elu(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return activation_elu(x, ((const mr_elu_options *)options)->alpha);
}

static const option elu_table[] = {
    {LAYER_NAME_OPTION(mr_elu_options)},
    {OPTION(mr_elu_options, alpha, OPTION_NUMBER), .fallback = "1"},
    {0},
};

const layer_type elu_type = {"ELU", elu_table, sizeof(mr_elu_options), .keeps_mask = true, .call = call_elu};

LAYER_CONSTRUCTOR(elu)
