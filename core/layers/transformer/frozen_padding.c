/* FrozenPadding: keeps an embedding's row for padding from being trained, as PyTorch's padding_idx does. */
#include "core/layers/transformer/transformer.h"

typedef struct padding_options {
    size_t struct_size;
    mr_context *context;
    int padding_id;
    const char *name;
} padding_options;

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    if (builder->input_count != 2)
        return builder_fail(builder, "it takes embeddings and their ids");
    if (!builder->training)
        return x;
    mr_tensor *is_padding =
        ids_equal(builder->inputs[1].tensor, ((const padding_options *)options)->padding_id);
    return mr_op_where(mr_op_expand_dims(is_padding, -1), mr_op_stop_gradient(x), x);
}

static const option table[] = {
    {LAYER_NAME_OPTION(padding_options)},
    {OPTION(padding_options, padding_id, OPTION_INT), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {0},
};

const layer_type frozen_padding_type = {"FrozenPadding",          table,
                                        sizeof(padding_options),  .many_inputs = true,
                                        .keras.is_unknown = true, .call = call};

mr_layer *frozen_padding_new(mr_context *mr, int padding_id, const char *name)
{
    padding_options options = {sizeof options, mr, padding_id, name};
    return layer_new(&frozen_padding_type, &options, sizeof options);
}
