/* ClassToken: the learned step that a vision transformer puts before an image's patches. */
#include "core/layers/transformer/transformer.h"

typedef struct class_token_options {
    size_t struct_size;
    mr_context *context;
    const char *name;
} class_token_options;

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)options;
    if (!expect_sequences(builder, x))
        return NULL;
    mr_tensor *token = mr_variable(builder, "embeddings", MR_SHAPE(1, tensor_dim(x, -1)), "zeros");
    token = mr_op_broadcast_to(token, MR_SHAPE(tensor_dim(x, 0), 1, tensor_dim(x, -1)));
    return mr_op_concatenate(TENSORS(token, x), 1);
}

static const option table[] = {
    {LAYER_NAME_OPTION(class_token_options)},
    {0},
};

const layer_type class_token_type = {"ClassToken", table, sizeof(class_token_options),
                                     .keras.is_unknown = true, .call = call};

mr_layer *class_token_new(mr_context *mr, const char *name)
{
    class_token_options options = {sizeof options, mr, name};
    return layer_new(&class_token_type, &options, sizeof options);
}
