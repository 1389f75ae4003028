/* Conv2D, DepthwiseConv2D and SeparableConv2D. */
#include "core/base/text.h"
#include "core/layers/parts.h"

#include <inttypes.h>

/* clang-format off */
#define CONVOLUTION_OPTIONS(type) \
    {LAYER_NAME_OPTION(type)}, \
    {OPTION(type, kernel_size, OPTION_PAIR), .range = RANGE_POSITIVE}, \
    {OPTION(type, strides, OPTION_PAIR), .fallback = "1", .range = RANGE_POSITIVE}, \
    {OPTION(type, dilation_rate, OPTION_PAIR), .fallback = "1", .range = RANGE_POSITIVE}, \
    {PADDING_OPTION(type)}, \
    {DATA_FORMAT_OPTION(type)}, \
    {ACTIVATION_OPTION(type, activation, "linear")}, \
    BIAS_OPTIONS(type)

/* Keras 2 derives these layers from Conv2D, and writes keys of it that they do not use. */
#define DEPTHWISE_OPTIONS(type) \
    {OPTION(type, depth_multiplier, OPTION_INT), .fallback = "1", .range = RANGE_POSITIVE}, \
    WEIGHT_OPTIONS(type, depthwise, "glorot_uniform"), \
    {"groups", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"kernel_initializer", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"kernel_regularizer", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"kernel_constraint", OPTION_IGNORED, .generation = ONLY_KERAS2}
/* clang-format on */

#define WINDOW_OF(options) \
    ((window_request){.stride = {(options)->strides[0], (options)->strides[1]}, \
                      .dilation = {(options)->dilation_rate[0], (options)->dilation_rate[1]}, \
                      .same = text_equal((options)->padding, "same")})

#define KERNEL_SHAPE(options, depth, count) \
    MR_SHAPE((options)->kernel_size[0], (options)->kernel_size[1], (depth), (count))

static mr_tensor *convolve(const mr_builder *builder, mr_tensor *images, mr_tensor *kernel,
                           window_request request, int64_t groups)
{
    bool is_strided = request.stride[0] > 1 || request.stride[1] > 1;
    bool is_dilated = request.dilation[0] > 1 || request.dilation[1] > 1;
    /* Some versions of Keras 2 wrote such layers, but Keras 3 would not load one that we saved. */
    if (is_strided && is_dilated && !builder->layer->keras2)
        return builder_fail(builder, "strides and dilation_rate cannot both be above 1");
    return op_convolution(images, kernel, request, (int)groups);
}

static mr_tensor *convolve_each_channel(const mr_builder *builder, mr_tensor *images, mr_tensor *kernel,
                                        window_request request)
{
    kernel = mr_op_reshape(kernel, MR_SHAPE(tensor_dim(kernel, 0), tensor_dim(kernel, 1), 1, MR_UNKNOWN));
    return convolve(builder, images, kernel, request, tensor_dim(images, -1));
}

static mr_tensor *activate(const mr_builder *builder, mr_tensor *y, const char *data_format,
                           const char *activation)
{
    return activation_of(builder, activation)(channels_from_last(y, data_format));
}

static mr_tensor *call_conv2d(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_conv2d_options *conv = options;
    mr_tensor *images = channels_to_last(x, conv->data_format, 2);
    int64_t channels = tensor_dim(images, -1);
    if (channels % conv->groups || conv->filters % conv->groups)
        return builder_fail(builder, "%d groups must divide both the %" PRId64 " channels and the %d filters",
                            conv->groups, channels, conv->filters);
    mr_shape shape = KERNEL_SHAPE(conv, channels / conv->groups, conv->filters);
    mr_tensor *kernel = WEIGHT(builder, conv, kernel, "kernel", shape);
    mr_tensor *y = convolve(builder, images, kernel, WINDOW_OF(conv), conv->groups);
    return activate(builder, WITH_BIAS(builder, conv, y), conv->data_format, conv->activation);
}

static const option conv2d_table[] = {
    {OPTION(mr_conv2d_options, filters, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_conv2d_options, groups, OPTION_INT), .fallback = "1", .range = RANGE_POSITIVE},
    CONVOLUTION_OPTIONS(mr_conv2d_options),
    WEIGHT_OPTIONS(mr_conv2d_options, kernel, "glorot_uniform"),
    COMPRESSION_OPTIONS,
    {0},
};

const layer_type conv2d_type = {"Conv2D", conv2d_table, sizeof(mr_conv2d_options), .call = call_conv2d};

mr_layer *mr_conv2d_ex(const mr_conv2d_options *options)
{
    return layer_new(&conv2d_type, options, sizeof *options);
}

static mr_tensor *call_depthwise(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_depthwise_conv2d_options *conv = options;
    mr_tensor *images = channels_to_last(x, conv->data_format, 2);
    mr_shape shape = KERNEL_SHAPE(conv, tensor_dim(images, -1), conv->depth_multiplier);
    mr_tensor *kernel = WEIGHT(builder, conv, depthwise, "kernel", shape);
    mr_tensor *y = convolve_each_channel(builder, images, kernel, WINDOW_OF(conv));
    return activate(builder, WITH_BIAS(builder, conv, y), conv->data_format, conv->activation);
}

static const option depthwise_table[] = {
    CONVOLUTION_OPTIONS(mr_depthwise_conv2d_options),
    DEPTHWISE_OPTIONS(mr_depthwise_conv2d_options),
    {0},
};

const layer_type depthwise_conv2d_type = {"DepthwiseConv2D", depthwise_table,
                                          sizeof(mr_depthwise_conv2d_options), .call = call_depthwise};

mr_layer *mr_depthwise_conv2d_ex(const mr_depthwise_conv2d_options *options)
{
    return layer_new(&depthwise_conv2d_type, options, sizeof *options);
}

static mr_tensor *call_separable(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_separable_conv2d_options *conv = options;
    mr_tensor *images = channels_to_last(x, conv->data_format, 2);
    mr_shape shape = KERNEL_SHAPE(conv, tensor_dim(images, -1), conv->depth_multiplier);
    mr_tensor *kernel = WEIGHT(builder, conv, depthwise, "depthwise_kernel", shape);
    mr_tensor *y = convolve_each_channel(builder, images, kernel, WINDOW_OF(conv));
    shape = MR_SHAPE(1, 1, tensor_dim(y, -1), conv->filters);
    kernel = WEIGHT(builder, conv, pointwise, "pointwise_kernel", shape);
    y = op_convolution(y, kernel, (window_request){.stride = {1, 1}}, 1);
    return activate(builder, WITH_BIAS(builder, conv, y), conv->data_format, conv->activation);
}

static const option separable_table[] = {
    {OPTION(mr_separable_conv2d_options, filters, OPTION_INT), .range = RANGE_POSITIVE},
    CONVOLUTION_OPTIONS(mr_separable_conv2d_options),
    DEPTHWISE_OPTIONS(mr_separable_conv2d_options),
    WEIGHT_OPTIONS(mr_separable_conv2d_options, pointwise, "glorot_uniform"),
    {0},
};

const layer_type separable_conv2d_type = {"SeparableConv2D", separable_table,
                                          sizeof(mr_separable_conv2d_options), .call = call_separable};

mr_layer *mr_separable_conv2d_ex(const mr_separable_conv2d_options *options)
{
    return layer_new(&separable_conv2d_type, options, sizeof *options);
}
