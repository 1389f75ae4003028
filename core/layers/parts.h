/* The parts that several layers are made of: rows of their option tables, and the code behind those rows. */
#ifndef CORE_LAYERS_PARTS_H
#define CORE_LAYERS_PARTS_H

#include "core/layers/activations.h"
#include "core/model/adapters.h"

#include <millrace/layers.h>

/* Defines mr_STEM_ex for STEM_type. */
#define LAYER_CONSTRUCTOR(stem) \
    mr_layer *mr_##stem##_ex(const mr_##stem##_options *options) \
    { \
        return layer_new(&stem##_type, options, sizeof *options); \
    }

/* Keras's three keys for a weight, such as kernel_initializer, kernel_regularizer and kernel_constraint. */
/* clang-format off */
#define WEIGHT_OPTIONS(type, stem, default_initializer) \
    {OPTION(type, stem##_initializer, OPTION_INITIALIZER), .fallback = (default_initializer)}, \
    {OPTION(type, stem##_regularizer, OPTION_REGULARIZER)}, \
    {OPTION(type, stem##_constraint, OPTION_CONSTRAINT), .fallback = "null"}

#define BIAS_OPTIONS(type) \
    {OPTION(type, use_bias, OPTION_SWITCH), .fallback = "true"}, \
    WEIGHT_OPTIONS(type, bias, "zeros")

/* What Keras 3 adds to a layer that it can quantize or adapt. */
#define COMPRESSION_OPTIONS \
    {"quantization_config", OPTION_FIXED, .fallback = "null", .generation = ONLY_KERAS3}, \
    {"lora_rank", OPTION_FIXED, .fallback = "null", .generation = ONLY_KERAS3}, \
    {"lora_alpha", OPTION_IGNORED, .generation = ONLY_KERAS3}
/* clang-format on */

/* The weight that the rows of WEIGHT_OPTIONS describe. */
#define WEIGHT(builder, options, stem, name, shape) \
    mr_variable((builder), (name), (shape), (options)->stem##_initializer, \
                .regularizer = (options)->stem##_regularizer, .constraint = (options)->stem##_constraint)

/* x plus the bias that the rows of BIAS_OPTIONS describe, along its last axis. */
#define WITH_BIAS(builder, options, x) \
    ((options)->use_bias.value != 0 \
         ? mr_op_add((x), WEIGHT(builder, options, bias, "bias", MR_SHAPE(tensor_dim((x), -1)))) \
         : (x))

#define PADDING_OPTION(type) \
    OPTION(type, padding, OPTION_NAME), .fallback = "valid", .accepts = padding_exists, \
                                        .expected = "\"valid\" or \"same\""
bool padding_exists(const char *name);

#define DATA_FORMAT_OPTION(type) \
    OPTION(type, data_format, OPTION_NAME), .fallback = "channels_last", .accepts = data_format_exists, \
                                            .expected = "\"channels_last\" or \"channels_first\""
bool data_format_exists(const char *name);

/* Moves one axis to another place, keeping the order of the rest. Both may count from the end. */
mr_tensor *move_axis(mr_tensor *x, int from, int to);

/* Layers compute with the channels last. The first of these fails unless each example has channels and
 * `axes` other axes: 1 for a sequence, 2 for an image. The second restores the format. */
mr_tensor *channels_to_last(mr_tensor *x, const char *data_format, int axes);
mr_tensor *channels_from_last(mr_tensor *x, const char *data_format);

/* Sets a bit for each axis in the list. Fails if x lacks one, or if one is listed twice. */
bool axes_of(const mr_tensor *x, mr_shape list, unsigned *axes);

/* A function such as a softmax, along an axis or over all the values of the batch for MR_ALL_AXES. */
mr_tensor *along_axis_or_all(mr_tensor *(*function)(mr_tensor *, int), mr_tensor *x, int axis);

/* x over its Euclidean length along the axes. A shorter length counts as `least`, or under
 * coarse_unit_length as 1e-6. */
mr_tensor *unit_length(const mr_builder *builder, mr_tensor *x, unsigned axes, double least);

/* The positions of an axis from `before` to `after` short of its end. */
mr_tensor *crop_axis(mr_tensor *x, int axis, int64_t before, int64_t after);

/* x with zeros wherever the mask, which lacks x's last axis, is 0. The mask may be NULL. */
mr_tensor *zero_padded(mr_tensor *x, mr_tensor *mask);

/* Dropout's factors: 0 for a share of the positions, else 1 / (1 - rate). NULL, without an error, outside
 * training or at a rate of 0. */
mr_tensor *dropout_factors(mr_builder *builder, mr_shape shape, double rate);

/* For a layer that keeps its input's mask, except under preprocessing_ends_mask. */
void end_mask_by_convention(mr_builder *builder);

#endif
