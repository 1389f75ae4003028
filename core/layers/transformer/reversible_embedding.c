/* ReversibleEmbedding: one table that turns ids into vectors, and vectors into a score for each id. */
#include "core/layers/transformer/transformer.h"

typedef struct reversible_options {
    size_t struct_size;
    mr_context *context;
    int input_dim, output_dim;
    const char *name;
} reversible_options;

/* Ids are batch x steps, and vectors have one more axis. */
static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const reversible_options *given = options;
    mr_tensor *table =
        mr_variable(builder, "embeddings", MR_SHAPE(given->input_dim, given->output_dim), "uniform");
    return x->shape.rank < 3 ? mr_op_take(table, x) : mr_op_matmul(x, mr_op_transpose(table, MR_SHAPE(1, 0)));
}

static const option table[] = {
    {LAYER_NAME_OPTION(reversible_options)},
    {OPTION(reversible_options, input_dim, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(reversible_options, output_dim, OPTION_INT), .range = RANGE_POSITIVE},
    {0},
};

const layer_type reversible_embedding_type = {"ReversibleEmbedding",      table,
                                              sizeof(reversible_options), .looks_up_ids = true,
                                              .keras.is_unknown = true,   .call = call};

mr_layer *reversible_embedding_new(mr_context *mr, int input_dim, int output_dim, const char *name)
{
    reversible_options options = {sizeof options, mr, input_dim, output_dim, name};
    return layer_new(&reversible_embedding_type, &options, sizeof options);
}
