/* Max and average pooling of images and sequences. */
#include "core/base/text/text.h"
#include "core/layers/parts.h"

static mr_tensor *pool_windows(mr_tensor *(*pooler)(mr_tensor *, window_request),
                               const mr_pooling2d_options *pooling, mr_tensor *x)
{
    const int *size = pooling->pool_size;
    const int *stride = pooling->strides[0] ? pooling->strides : size;
    window_request request = {
        {size[0], size[1]}, {stride[0], stride[1]}, .same = text_equal(pooling->padding, "same")};
    mr_tensor *pooled = pooler(channels_to_last(x, pooling->data_format, 2), request);
    return channels_from_last(pooled, pooling->data_format);
}

static mr_tensor *call_max(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_windows(op_max_pool, options, x);
}

static mr_tensor *call_average(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_windows(op_average_pool, options, x);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_pooling2d_options)},
    {OPTION(mr_pooling2d_options, pool_size, OPTION_PAIR), .fallback = "2", .range = RANGE_POSITIVE},
    {OPTION(mr_pooling2d_options, strides, OPTION_PAIR), .fallback = "null", .range = RANGE_POSITIVE},
    {PADDING_OPTION(mr_pooling2d_options)},
    {DATA_FORMAT_OPTION(mr_pooling2d_options)},
    {0},
};

const layer_type max_pooling2d_type = {"MaxPooling2D", table, sizeof(mr_pooling2d_options), .call = call_max};
const layer_type average_pooling2d_type = {"AveragePooling2D", table, sizeof(mr_pooling2d_options),
                                           .call = call_average};

LAYER_CONSTRUCTOR(max_pooling2d)

LAYER_CONSTRUCTOR(average_pooling2d)

static mr_tensor *pool_steps(mr_tensor *(*pooler)(mr_tensor *, window_request),
                             const mr_pooling1d_options *pooling, mr_tensor *x)
{
    window_request request = {{1, pooling->pool_size},
                              {1, pooling->strides ? pooling->strides : pooling->pool_size},
                              .same = text_equal(pooling->padding, "same")};
    mr_tensor *pooled = pooler(mr_op_expand_dims(channels_to_last(x, pooling->data_format, 1), 1), request);
    return channels_from_last(op_select(pooled, 1, 0), pooling->data_format);
}

static mr_tensor *call_max1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_steps(op_max_pool, options, x);
}

static mr_tensor *call_average1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return pool_steps(op_average_pool, options, x);
}

static const option table_1d[] = {
    {LAYER_NAME_OPTION(mr_pooling1d_options)},
    {OPTION(mr_pooling1d_options, pool_size, OPTION_INT), .fallback = "2", .range = RANGE_POSITIVE},
    {OPTION(mr_pooling1d_options, strides, OPTION_INT), .fallback = "null", .range = RANGE_NOT_NEGATIVE},
    {PADDING_OPTION(mr_pooling1d_options)},
    {DATA_FORMAT_OPTION(mr_pooling1d_options)},
    {0},
};

const layer_type max_pooling1d_type = {"MaxPooling1D", table_1d, sizeof(mr_pooling1d_options),
                                       .call = call_max1d};
const layer_type average_pooling1d_type = {"AveragePooling1D", table_1d, sizeof(mr_pooling1d_options),
                                           .call = call_average1d};

LAYER_CONSTRUCTOR(max_pooling1d)

LAYER_CONSTRUCTOR(average_pooling1d)
