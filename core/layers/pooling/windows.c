/* MaxPooling2D and AveragePooling2D. */
#include "core/base/text.h"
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

mr_layer *mr_max_pooling2d_ex(const mr_max_pooling2d_options *options)
{
    return layer_new(&max_pooling2d_type, options, sizeof *options);
}

mr_layer *mr_average_pooling2d_ex(const mr_average_pooling2d_options *options)
{
    return layer_new(&average_pooling2d_type, options, sizeof *options);
}
