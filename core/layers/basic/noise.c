/* GaussianNoise, GaussianDropout and AlphaDropout. */
#include "core/layers/parts.h"

#include <math.h>

/* Box and Muller's transform. */
static mr_tensor *normal_noise(mr_builder *builder, mr_shape shape, double mean, double deviation)
{
    mr_tensor *logarithm = mr_op_log(mr_op_affine(mr_op_random_uniform(builder, shape), -1, 1));
    mr_tensor *radius = mr_op_sqrt(mr_op_affine(logarithm, -2, 0));
    mr_tensor *direction = mr_op_cos(mr_op_affine(mr_op_random_uniform(builder, shape), 2 * M_PI, 0));
    return mr_op_affine(mr_op_multiply(radius, direction), deviation, mean);
}

static mr_tensor *call_noise(mr_builder *builder, const void *options, mr_tensor *x)
{
    double deviation = ((const mr_gaussian_noise_options *)options)->stddev;
    return builder->training ? mr_op_add(x, normal_noise(builder, x->shape, 0, deviation)) : x;
}

static const option table_noise[] = {
    {LAYER_NAME_OPTION(mr_gaussian_noise_options)},
    {OPTION(mr_gaussian_noise_options, stddev, OPTION_NUMBER), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {.key = "seed", .kind = OPTION_IGNORED},
    {0},
};

const layer_type gaussian_noise_type = {"GaussianNoise",
                                        table_noise,
                                        sizeof(mr_gaussian_noise_options),
                                        .keeps_mask = true,
                                        .keras.returns_input = true,
                                        .call = call_noise};

LAYER_CONSTRUCTOR(gaussian_noise)

static mr_tensor *call_gaussian(mr_builder *builder, const void *options, mr_tensor *x)
{
    double rate = ((const mr_gaussian_dropout_options *)options)->rate;
    if (!builder->training || rate == 1)
        return x;
    return mr_op_multiply(x, normal_noise(builder, x->shape, 1, sqrt(rate / (1 - rate))));
}

static const option table_gaussian[] = {
    {LAYER_NAME_OPTION(mr_gaussian_dropout_options)},
    {OPTION(mr_gaussian_dropout_options, rate, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION},
    {.key = "seed", .kind = OPTION_IGNORED},
    {0},
};

const layer_type gaussian_dropout_type = {"GaussianDropout",
                                          table_gaussian,
                                          sizeof(mr_gaussian_dropout_options),
                                          .keeps_mask = true,
                                          .keras.returns_input = true,
                                          .call = call_gaussian};

LAYER_CONSTRUCTOR(gaussian_dropout)

static mr_tensor *call_alpha(mr_builder *builder, const void *options, mr_tensor *x)
{
    const double lowest = -1.7580993408473766; /* of selu */
    double rate = ((const mr_alpha_dropout_options *)options)->rate;
    mr_tensor *kept = rate < 1 ? dropout_factors(builder, x->shape, rate) : NULL;
    if (!kept)
        return x;
    double scale = 1 / sqrt((1 - rate) * (1 + rate * lowest * lowest));
    return mr_op_affine(mr_op_where(kept, x, mr_op_scalar(x, lowest)), scale, -scale * lowest * rate);
}

static const option table_alpha[] = {
    {LAYER_NAME_OPTION(mr_alpha_dropout_options)},
    {OPTION(mr_alpha_dropout_options, rate, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION},
    {.key = "seed", .kind = OPTION_IGNORED},
    {"noise_shape", OPTION_FIXED, .fallback = "null"},
    {0},
};

const layer_type alpha_dropout_type = {"AlphaDropout",
                                       table_alpha,
                                       sizeof(mr_alpha_dropout_options),
                                       .keeps_mask = true,
                                       .keras.returns_input = true,
                                       .call = call_alpha};

LAYER_CONSTRUCTOR(alpha_dropout)
