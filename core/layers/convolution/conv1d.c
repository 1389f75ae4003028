/* Conv1D, DepthwiseConv1D, SeparableConv1D and Conv1DTranspose. */
#include "core/layers/convolution/convolution.h"

#define KERNEL_SHAPE(options, depth, count) MR_SHAPE((options)->kernel_size, (depth), (count))

static bool is_padding_or_causal(const char *name)
{
    return padding_exists(name) || text_equal(name, "causal");
}

static mr_tensor *call_plain(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_conv1d_options *conv = options;
    x = channels_to_last(x, conv->data_format, 1);
    if (!check_groups(builder, x, conv->filters, conv->groups))
        return NULL;
    if (text_equal(conv->padding, "causal"))
        x = mr_op_pad(x, 1, (int64_t)(conv->kernel_size - 1) * conv->dilation_rate, 0);
    mr_shape shape = KERNEL_SHAPE(conv, tensor_dim(x, -1) / conv->groups, conv->filters);
    x = convolve(builder, x, WEIGHT(builder, conv, kernel, "kernel", shape), WINDOW_1D(conv), conv->groups);
    return BIASED_AND_ACTIVATED(builder, conv, x);
}

static const option plain_table[] = {
    {OPTION(mr_conv1d_options, filters, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_conv1d_options, groups, OPTION_INT), .fallback = "1", .range = RANGE_POSITIVE},
    {OPTION(mr_conv1d_options, padding, OPTION_NAME), .fallback = "valid", .accepts = is_padding_or_causal,
     .expected = "\"valid\", \"same\" or \"causal\""},
    CONVOLUTION_OPTIONS(mr_conv1d_options, OPTION_INT),
    WEIGHT_OPTIONS(mr_conv1d_options, kernel, "glorot_uniform"),
    COMPRESSION_OPTIONS,
    {0},
};

const layer_type conv1d_type = {"Conv1D", plain_table, sizeof(mr_conv1d_options), .call = call_plain};

LAYER_CONSTRUCTOR(conv1d)

static mr_tensor *call_depthwise(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_depthwise_conv1d_options *conv = options;
    x = channels_to_last(x, conv->data_format, 1);
    mr_shape shape = KERNEL_SHAPE(conv, tensor_dim(x, -1), conv->depth_multiplier);
    x = convolve_each_channel(builder, x, WEIGHT(builder, conv, depthwise, "kernel", shape), WINDOW_1D(conv));
    return BIASED_AND_ACTIVATED(builder, conv, x);
}

static const option depthwise_table[] = {
    {PADDING_OPTION(mr_depthwise_conv1d_options)},
    CONVOLUTION_OPTIONS(mr_depthwise_conv1d_options, OPTION_INT),
    DEPTHWISE_OPTIONS(mr_depthwise_conv1d_options),
    {0},
};

const layer_type depthwise_conv1d_type = {"DepthwiseConv1D", depthwise_table,
                                          sizeof(mr_depthwise_conv1d_options), .call = call_depthwise};

LAYER_CONSTRUCTOR(depthwise_conv1d)

static mr_tensor *call_separable(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_separable_conv1d_options *conv = options;
    x = channels_to_last(x, conv->data_format, 1);
    mr_shape shape = KERNEL_SHAPE(conv, tensor_dim(x, -1), conv->depth_multiplier);
    x = convolve_each_channel(builder, x, WEIGHT(builder, conv, depthwise, "depthwise_kernel", shape),
                              WINDOW_1D(conv));
    shape = MR_SHAPE(1, tensor_dim(x, -1), conv->filters);
    x = convolve(builder, x, WEIGHT(builder, conv, pointwise, "pointwise_kernel", shape),
                 (window_request){.stride = {1, 1}}, 1);
    return BIASED_AND_ACTIVATED(builder, conv, x);
}

static const option separable_table[] = {
    {OPTION(mr_separable_conv1d_options, filters, OPTION_INT), .range = RANGE_POSITIVE},
    {PADDING_OPTION(mr_separable_conv1d_options)},
    CONVOLUTION_OPTIONS(mr_separable_conv1d_options, OPTION_INT),
    DEPTHWISE_OPTIONS(mr_separable_conv1d_options),
    WEIGHT_OPTIONS(mr_separable_conv1d_options, pointwise, "glorot_uniform"),
    {0},
};

const layer_type separable_conv1d_type = {"SeparableConv1D", separable_table,
                                          sizeof(mr_separable_conv1d_options), .call = call_separable};

LAYER_CONSTRUCTOR(separable_conv1d)

static mr_tensor *call_transpose(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_conv1d_transpose_options *conv = options;
    x = channels_to_last(x, conv->data_format, 1);
    mr_shape shape = KERNEL_SHAPE(conv, conv->filters, tensor_dim(x, -1));
    x = convolve_transposed(builder, x, WEIGHT(builder, conv, kernel, "kernel", shape), WINDOW_1D(conv),
                            conv->output_padding);
    return BIASED_AND_ACTIVATED(builder, conv, x);
}

static const option transpose_table[] = {
    {OPTION(mr_conv1d_transpose_options, filters, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_conv1d_transpose_options, output_padding, OPTION_SHAPE), .fallback = "null",
     .range = RANGE_NOT_NEGATIVE},
    {PADDING_OPTION(mr_conv1d_transpose_options)},
    CONVOLUTION_OPTIONS(mr_conv1d_transpose_options, OPTION_INT),
    WEIGHT_OPTIONS(mr_conv1d_transpose_options, kernel, "glorot_uniform"),
    {"groups", OPTION_FIXED, .fallback = "1", .generation = ONLY_KERAS2},
    {0},
};

const layer_type conv1d_transpose_type = {"Conv1DTranspose", transpose_table,
                                          sizeof(mr_conv1d_transpose_options), .call = call_transpose};

LAYER_CONSTRUCTOR(conv1d_transpose)
