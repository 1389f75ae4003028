/* SelfAttention: with grouped heads and rotary positions, as pretrained transformers have it. */
#include "core/layers/transformer/transformer.h"

#define GIVEN mr_self_attention_options

/* A projection of x, as batch x steps x heads x head_dim. */
static mr_tensor *heads_of(mr_builder *builder, const char *name, mr_tensor *x, int64_t heads)
{
    const GIVEN *given = builder->layer->options;
    int64_t depth = given->head_dim ? given->head_dim : tensor_dim(x, -1) / given->num_heads;
    mr_tensor *projected = project_named(builder, name, x, heads * depth, given->use_bias.value != 0);
    return mr_op_reshape(projected, MR_SHAPE(tensor_dim(x, 0), tensor_dim(x, 1), heads, depth));
}

static mr_tensor *with_positions(const mr_builder *builder, mr_tensor *x)
{
    const GIVEN *given = builder->layer->options;
    bool rotates = given->max_wavelength > 0 || given->frequencies.count;
    return rotates ? rotate_by_position(builder, x, given->max_wavelength, given->frequencies) : x;
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const GIVEN *given = options;
    if (builder->input_count > 2)
        return builder_fail(builder, "it takes a sequence, and perhaps its mask; it was given %zu inputs",
                            builder->input_count);
    if (!expect_sequences(builder, x))
        return NULL;
    if (!given->head_dim && tensor_dim(x, -1) % given->num_heads)
        return builder_fail(builder, "%d heads do not divide the input's width; give head_dim",
                            given->num_heads);
    int groups = given->num_key_value_heads ? given->num_key_value_heads : given->num_heads;
    mr_tensor *queries = with_positions(builder, heads_of(builder, "query", x, given->num_heads));
    mr_tensor *keys = with_positions(builder, heads_of(builder, "key", x, groups));
    mr_tensor *values = heads_of(builder, "value", x, groups);
    mr_tensor *mask = builder->input_count == 2 ? builder->inputs[1].tensor : builder->inputs[0].mask;
    mr_tensor *gathered =
        mr_op_attention(queries, keys, values, given->causal, .key_mask = mask, .scale = given->scale,
                        .dropout = given->dropout, .builder = builder);
    gathered = mr_op_reshape(gathered, MR_SHAPE(tensor_dim(x, 0), tensor_dim(x, 1), MR_UNKNOWN));
    return project_named(builder, "output", gathered, tensor_dim(x, -1), given->use_output_bias.value != 0);
}

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, num_heads, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(GIVEN, head_dim, OPTION_INT), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, num_key_value_heads, OPTION_INT), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, causal, OPTION_FLAG)},
    {OPTION(GIVEN, dropout, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION},
    {OPTION(GIVEN, scale, OPTION_NUMBER), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, max_wavelength, OPTION_NUMBER), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, frequencies, OPTION_NUMBERS), .fallback = "[]"},
    {OPTION(GIVEN, use_bias, OPTION_SWITCH), .fallback = "true"},
    {OPTION(GIVEN, use_output_bias, OPTION_SWITCH), .fallback = "true"},
    {0},
};

const layer_type self_attention_type = {
    "SelfAttention",          table,       sizeof(GIVEN), .many_inputs = true, .keeps_mask = true,
    .keras.is_unknown = true, .call = call};

LAYER_CONSTRUCTOR(self_attention)
