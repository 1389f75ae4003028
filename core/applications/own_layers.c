/* The layers that networks of keras.applications define for themselves. They load as custom layers. */
#include "core/applications/own_layers.h"

#include "core/base/text/text.h"
#include "core/model/layer.h"

static mr_tensor *add_scaled(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    return mr_op_add(inputs[0], mr_op_affine(inputs[1], mr_builder_option(builder, "scale", 1), 0));
}

static mr_tensor *scale_channels(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_shape shape = mr_tensor_shape(inputs[0]);
    int64_t channels = shape.rank ? shape.dims[shape.rank - 1] : 0;
    return mr_op_multiply(inputs[0], mr_variable(builder, "gamma", MR_SHAPE(channels)));
}

mr_layer_fn *application_layer_find(const char *class_name, const json_t *config)
{
    /* The option tells each from a program's own class of that name. */
    static const struct {
        const char *class_name, *option;
        mr_layer_fn *function;
    } layers[] = {
        {"CustomScaleLayer", "scale", add_scaled},        /* InceptionResNetV2 */
        {"LayerScale", "projection_dim", scale_channels}, /* ConvNeXt */
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (text_equal(layers[i].class_name, class_name) &&
            json_is_number(json_object_get(config, layers[i].option)))
            return layers[i].function;
    return NULL;
}
