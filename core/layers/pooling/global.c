/* Global pooling: one value for each channel of a sequence or an image. */
#include "core/layers/parts.h"

/* Takes the reduction's result, with the channels last, to the shape that the options ask for. */
static mr_tensor *finish(const mr_global_pooling_options *pooling, mr_tensor *pooled)
{
    if (pooling->keepdims)
        return channels_from_last(pooled, pooling->data_format);
    return mr_op_reshape(pooled, MR_SHAPE(tensor_dim(pooled, 0), MR_UNKNOWN));
}

static mr_tensor *pool_axes(mr_tensor *(*reduction)(mr_tensor *, unsigned), int axes,
                            const mr_global_pooling_options *pooling, mr_tensor *x)
{
    unsigned after_batch = ((1U << axes) - 1) << 1;
    return finish(pooling, reduction(channels_to_last(x, pooling->data_format, axes), after_batch));
}

static mr_tensor *call_max1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_axes(op_max_axes, 1, options, x);
}

static mr_tensor *call_max2d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_axes(op_max_axes, 2, options, x);
}

/* A sequence that is all padding gives zeros, where Keras gives NaN. */
static mr_tensor *call_average1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_global_pooling_options *pooling = options;
    mr_tensor *mask = builder->inputs[0].mask;
    if (!mask)
        return pool_axes(op_mean_axes, 1, pooling, x);
    const unsigned steps = 1U << 1;
    x = channels_to_last(x, pooling->data_format, 1);
    if (x && !shape_equal(mask->shape, MR_SHAPE(tensor_dim(x, 0), tensor_dim(x, 1))))
        return builder_fail(builder, "its mask is %s, but must have one value for each step",
                            shape_text(shape_without_first(mask->shape)).text);
    mr_tensor *weights = mr_op_expand_dims(
        builder->layer->conventions->mask_weighs_mean ? mask : mr_op_cast(mask, MR_BOOL), -1);
    mr_tensor *sums = op_sum_axes(mr_op_multiply(zero_padded(x, mask), weights), steps);
    return finish(pooling, op_divide_or_zero(sums, op_sum_axes(weights, steps)));
}

static mr_tensor *call_average2d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_axes(op_mean_axes, 2, options, x);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_global_pooling_options)},
    {DATA_FORMAT_OPTION(mr_global_pooling_options)},
    {OPTION(mr_global_pooling_options, keepdims, OPTION_FLAG)},
    {0},
};

/* The last arguments are its call, and any further fields. */
#define GLOBAL_POOLING_LAYER(stem, class_name, ...) \
    const layer_type stem##_type = {class_name, table, sizeof(mr_global_pooling_options), \
                                    .takes_any_mask = true, .call = __VA_ARGS__}; \
    LAYER_CONSTRUCTOR(stem)

GLOBAL_POOLING_LAYER(global_max_pooling1d, "GlobalMaxPooling1D", call_max1d)
GLOBAL_POOLING_LAYER(global_max_pooling2d, "GlobalMaxPooling2D", call_max2d)
GLOBAL_POOLING_LAYER(global_average_pooling1d, "GlobalAveragePooling1D", call_average1d,
                     .keras = {.parameters = MR_NAMES("inputs", "mask", "training"), .reads_mask = true})
GLOBAL_POOLING_LAYER(global_average_pooling2d, "GlobalAveragePooling2D", call_average2d)
