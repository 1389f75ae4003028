/* Embedding: a learned row for each whole number. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_embedding_options *embedding = options;
    if (embedding->mask_zero)
        builder->output_mask = mr_op_less(mr_op_scalar(x, 0), x);
    mr_shape shape = MR_SHAPE(embedding->input_dim, embedding->output_dim);
    return mr_op_take(WEIGHT(builder, embedding, embeddings, "embeddings", shape), x);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_embedding_options)},
    {OPTION(mr_embedding_options, input_dim, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_embedding_options, output_dim, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_embedding_options, mask_zero, OPTION_FLAG)},
    WEIGHT_OPTIONS(mr_embedding_options, embeddings, "uniform"),
    COMPRESSION_OPTIONS,
    {"input_length", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {"sparse", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {0},
};

static padding_rule padding(const void *options)
{
    return (padding_rule){((const mr_embedding_options *)options)->mask_zero ? PADS_IDS : PADS_NOTHING, 0};
}

const layer_type embedding_type = {
    "Embedding", table, sizeof(mr_embedding_options), .padding = padding, .looks_up_ids = true, .call = call};

LAYER_CONSTRUCTOR(embedding)
