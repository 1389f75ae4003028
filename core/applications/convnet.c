/* A small convolutional classifier. */
#include "core/context/object.h"

#include <millrace/applications.h>
#include <millrace/layers.h>

mr_model *mr_convnet_ex(const mr_convnet_options *given)
{
    mr_convnet_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_context *mr = options.context;
    /* clang-format off */
    return mr_sequential(mr_input(mr, options.input_shape.rank ? options.input_shape : MR_SHAPE(28, 28, 1)),
                         mr_conv2d(mr, 32, {3}, .activation = "relu"),
                         mr_max_pooling2d(mr),
                         mr_conv2d(mr, 64, {3}, .activation = "relu"),
                         mr_max_pooling2d(mr),
                         mr_flatten(mr),
                         mr_dropout(mr, 0.5),
                         mr_dense(mr, options.classes ? options.classes : 10, "softmax"));
    /* clang-format on */
}
