/* Convolutions of images and sequences. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_CONVOLUTION_H
#define MILLRACE_LAYERS_CONVOLUTION_H

#include <millrace/model.h>

/* `mr_conv2d(mr, 32, {3}, .activation = "relu")`. Strides and dilation cannot both be above 1. */
typedef struct mr_conv2d_options {
    size_t struct_size;
    mr_context *context;
    int filters;
    int kernel_size[2];
    int strides[2], dilation_rate[2]; /* Default: 1 */
    int groups;                       /* divides both the channels and the filters. Default: 1 */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
} mr_conv2d_options;
MR_API mr_layer *mr_conv2d_ex(const mr_conv2d_options *options);
#define mr_conv2d(...) MR_CALL(mr_conv2d, .context = __VA_ARGS__)

/* Convolves each channel by itself, with `depth_multiplier` kernels. */
typedef struct mr_depthwise_conv2d_options {
    size_t struct_size;
    mr_context *context;
    int kernel_size[2];
    int strides[2], dilation_rate[2], depth_multiplier; /* Default: 1 */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *depthwise_initializer, *bias_initializer;
    mr_regularizer depthwise_regularizer, bias_regularizer;
    mr_constraint depthwise_constraint, bias_constraint;
} mr_depthwise_conv2d_options;
MR_API mr_layer *mr_depthwise_conv2d_ex(const mr_depthwise_conv2d_options *options);
#define mr_depthwise_conv2d(...) MR_CALL(mr_depthwise_conv2d, .context = __VA_ARGS__)

/* A depthwise convolution, then a 1x1 convolution that mixes its channels. */
typedef struct mr_separable_conv2d_options {
    size_t struct_size;
    mr_context *context;
    int filters;
    int kernel_size[2];
    int strides[2], dilation_rate[2], depth_multiplier; /* Default: 1 */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *depthwise_initializer, *pointwise_initializer, *bias_initializer;
    mr_regularizer depthwise_regularizer, pointwise_regularizer, bias_regularizer;
    mr_constraint depthwise_constraint, pointwise_constraint, bias_constraint;
} mr_separable_conv2d_options;
MR_API mr_layer *mr_separable_conv2d_ex(const mr_separable_conv2d_options *options);
#define mr_separable_conv2d(...) MR_CALL(mr_separable_conv2d, .context = __VA_ARGS__)

/* The same three along the steps of a sequence. The padding of mr_conv1d may also be "causal", which keeps
 * each output from seeing later steps. */
typedef struct mr_conv1d_options {
    size_t struct_size;
    mr_context *context;
    int filters, kernel_size;
    int strides, dilation_rate, groups; /* Default: 1 */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
} mr_conv1d_options;
MR_API mr_layer *mr_conv1d_ex(const mr_conv1d_options *options);
#define mr_conv1d(...) MR_CALL(mr_conv1d, .context = __VA_ARGS__)

typedef struct mr_depthwise_conv1d_options {
    size_t struct_size;
    mr_context *context;
    int kernel_size;
    int strides, dilation_rate, depth_multiplier; /* Default: 1 */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *depthwise_initializer, *bias_initializer;
    mr_regularizer depthwise_regularizer, bias_regularizer;
    mr_constraint depthwise_constraint, bias_constraint;
} mr_depthwise_conv1d_options;
MR_API mr_layer *mr_depthwise_conv1d_ex(const mr_depthwise_conv1d_options *options);
#define mr_depthwise_conv1d(...) MR_CALL(mr_depthwise_conv1d, .context = __VA_ARGS__)

typedef struct mr_separable_conv1d_options {
    size_t struct_size;
    mr_context *context;
    int filters, kernel_size;
    int strides, dilation_rate, depth_multiplier; /* Default: 1 */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *depthwise_initializer, *pointwise_initializer, *bias_initializer;
    mr_regularizer depthwise_regularizer, pointwise_regularizer, bias_regularizer;
    mr_constraint depthwise_constraint, pointwise_constraint, bias_constraint;
} mr_separable_conv1d_options;
MR_API mr_layer *mr_separable_conv1d_ex(const mr_separable_conv1d_options *options);
#define mr_separable_conv1d(...) MR_CALL(mr_separable_conv1d, .context = __VA_ARGS__)

/* The gradient of a convolution, as a layer: with "same" padding, it multiplies each size by its stride. */
typedef struct mr_conv2d_transpose_options {
    size_t struct_size;
    mr_context *context;
    int filters;
    int kernel_size[2];
    int strides[2], dilation_rate[2]; /* Default: 1 */
    mr_shape
        output_padding; /* added to each axis, and less than its stride. Default: as the padding suggests */
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
} mr_conv2d_transpose_options;
MR_API mr_layer *mr_conv2d_transpose_ex(const mr_conv2d_transpose_options *options);
#define mr_conv2d_transpose(...) MR_CALL(mr_conv2d_transpose, .context = __VA_ARGS__)

typedef struct mr_conv1d_transpose_options {
    size_t struct_size;
    mr_context *context;
    int filters, kernel_size;
    int strides, dilation_rate; /* Default: 1 */
    mr_shape output_padding;
    const char *padding, *activation, *name, *data_format;
    mr_optional use_bias;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
} mr_conv1d_transpose_options;
MR_API mr_layer *mr_conv1d_transpose_ex(const mr_conv1d_transpose_options *options);
#define mr_conv1d_transpose(...) MR_CALL(mr_conv1d_transpose, .context = __VA_ARGS__)

#endif
