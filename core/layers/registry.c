/* The built-in kinds of layer. A new one adds a line to this list. */
#include "core/layers/registry.h"

#include "core/base/text/text.h"

#define LAYER_TYPES(X) \
    X(activation_type) \
    X(add_type) \
    X(alpha_dropout_type) \
    X(average_type) \
    X(average_pooling1d_type) \
    X(average_pooling2d_type) \
    X(batch_normalization_type) \
    X(bidirectional_type) \
    X(center_crop_type) \
    X(class_token_type) \
    X(concatenate_type) \
    X(conv1d_type) \
    X(conv1d_transpose_type) \
    X(conv2d_type) \
    X(conv2d_transpose_type) \
    X(cropping1d_type) \
    X(cropping2d_type) \
    X(dense_type) \
    X(depthwise_conv1d_type) \
    X(depthwise_conv2d_type) \
    X(dot_type) \
    X(dropout_type) \
    X(einsum_dense_type) \
    X(elu_type) \
    X(embedding_type) \
    X(flatten_type) \
    X(frozen_padding_type) \
    X(gated_feed_forward_type) \
    X(gaussian_dropout_type) \
    X(gaussian_noise_type) \
    X(global_average_pooling1d_type) \
    X(global_average_pooling2d_type) \
    X(global_max_pooling1d_type) \
    X(global_max_pooling2d_type) \
    X(group_normalization_type) \
    X(gru_type) \
    X(identity_type) \
    X(input_layer_type) \
    X(layer_normalization_type) \
    X(leaky_relu_type) \
    X(lstm_type) \
    X(masking_type) \
    X(max_pooling1d_type) \
    X(max_pooling2d_type) \
    X(maximum_type) \
    X(minimum_type) \
    X(multi_head_attention_type) \
    X(multiply_type) \
    X(normalization_type) \
    X(operation_type) \
    X(permute_type) \
    X(position_embedding_type) \
    X(prelu_type) \
    X(random_brightness_type) \
    X(random_contrast_type) \
    X(random_crop_type) \
    X(random_flip_type) \
    X(random_rotation_type) \
    X(random_translation_type) \
    X(random_zoom_type) \
    X(relu_type) \
    X(repeat_vector_type) \
    X(rescaling_type) \
    X(reshape_type) \
    X(resizing_type) \
    X(reversible_embedding_type) \
    X(rms_normalization_type) \
    X(rotary_embedding_type) \
    X(self_attention_type) \
    X(separable_conv1d_type) \
    X(separable_conv2d_type) \
    X(sequence_pooling_type) \
    X(simple_rnn_type) \
    X(softmax_type) \
    X(spatial_dropout1d_type) \
    X(spatial_dropout2d_type) \
    X(subtract_type) \
    X(time_distributed_type) \
    X(unit_normalization_type) \
    X(up_sampling1d_type) \
    X(up_sampling2d_type) \
    X(zero_padding1d_type) \
    X(zero_padding2d_type)

#define DECLARE(type) extern const layer_type type;
#define ADDRESS(type) &(type),

/* NOLINTNEXTLINE(readability-redundant-declaration): the input layer is declared elsewhere too */
LAYER_TYPES(DECLARE)

const layer_type *const layer_types[] = {LAYER_TYPES(ADDRESS) NULL};

const layer_type *layer_type_find(const char *class_name)
{
    const layer_type *const *type = layer_types;
    while (*type && !text_equal((*type)->class_name, class_name))
        type++;
    return *type;
}
