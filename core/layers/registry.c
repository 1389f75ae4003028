/* The built-in kinds of layer. A new one adds a line to this list. */
#include "core/base/text.h"
#include "core/model/layer.h"

#define LAYER_TYPES(X) \
    X(activation_type) \
    X(add_type) \
    X(average_type) \
    X(average_pooling2d_type) \
    X(batch_normalization_type) \
    X(concatenate_type) \
    X(conv2d_type) \
    X(dense_type) \
    X(depthwise_conv2d_type) \
    X(dot_type) \
    X(dropout_type) \
    X(elu_type) \
    X(embedding_type) \
    X(flatten_type) \
    X(global_average_pooling1d_type) \
    X(global_average_pooling2d_type) \
    X(global_max_pooling1d_type) \
    X(global_max_pooling2d_type) \
    X(identity_type) \
    X(input_layer_type) \
    X(leaky_relu_type) \
    X(lstm_type) \
    X(masking_type) \
    X(max_pooling2d_type) \
    X(maximum_type) \
    X(minimum_type) \
    X(multiply_type) \
    X(normalization_type) \
    X(relu_type) \
    X(rescaling_type) \
    X(reshape_type) \
    X(separable_conv2d_type) \
    X(softmax_type) \
    X(spatial_dropout1d_type) \
    X(spatial_dropout2d_type) \
    X(subtract_type) \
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
