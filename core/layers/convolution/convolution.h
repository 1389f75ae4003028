/* What the convolution layers share. A sequence is convolved as an image that is one pixel high. */
#ifndef CORE_LAYERS_CONVOLUTION_CONVOLUTION_H
#define CORE_LAYERS_CONVOLUTION_CONVOLUTION_H

#include "core/base/text/text.h"
#include "core/layers/parts.h"

/* `size_kind` is OPTION_INT for sequences and OPTION_PAIR for images. The padding's row is left to add. */
/* clang-format off */
#define CONVOLUTION_OPTIONS(type, size_kind) \
    {LAYER_NAME_OPTION(type)}, \
    {OPTION(type, kernel_size, size_kind), .range = RANGE_POSITIVE}, \
    {OPTION(type, strides, size_kind), .fallback = "1", .range = RANGE_POSITIVE}, \
    {OPTION(type, dilation_rate, size_kind), .fallback = "1", .range = RANGE_POSITIVE}, \
    {DATA_FORMAT_OPTION(type)}, \
    {ACTIVATION_OPTION(type, activation, "linear")}, \
    BIAS_OPTIONS(type)

/* Keras 2 derives these layers from the plain one, and writes keys of it that they do not use. */
#define DEPTHWISE_OPTIONS(type) \
    {OPTION(type, depth_multiplier, OPTION_INT), .fallback = "1", .range = RANGE_POSITIVE}, \
    WEIGHT_OPTIONS(type, depthwise, "glorot_uniform"), \
    {"groups", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"kernel_initializer", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"kernel_regularizer", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"kernel_constraint", OPTION_IGNORED, .generation = ONLY_KERAS2}
/* clang-format on */

#define WINDOW_2D(options) \
    ((window_request){.stride = {(options)->strides[0], (options)->strides[1]}, \
                      .dilation = {(options)->dilation_rate[0], (options)->dilation_rate[1]}, \
                      .same = text_equal((options)->padding, "same")})
#define WINDOW_1D(options) \
    ((window_request){.stride = {1, (options)->strides}, \
                      .dilation = {1, (options)->dilation_rate}, \
                      .same = text_equal((options)->padding, "same")})

/* The end of every such layer, from a result with the channels last. */
#define BIASED_AND_ACTIVATED(builder, options, y) \
    activation_of((builder), (options)->activation)( \
        channels_from_last(WITH_BIAS(builder, options, y), (options)->data_format))

/* Each takes sequences or images with the channels last, and a kernel of the same rank. */
bool check_groups(const mr_builder *builder, const mr_tensor *x, int filters, int groups);
mr_tensor *convolve(const mr_builder *builder, mr_tensor *x, mr_tensor *kernel, window_request request,
                    int64_t groups);
mr_tensor *convolve_each_channel(const mr_builder *builder, mr_tensor *x, mr_tensor *kernel,
                                 window_request request);
mr_tensor *convolve_transposed(const mr_builder *builder, mr_tensor *x, mr_tensor *kernel,
                               window_request request, mr_shape output_padding);

#endif
