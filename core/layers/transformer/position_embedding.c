/* PositionEmbedding: a learned row for each step. */
#include "core/layers/transformer/transformer.h"
#include "core/model/positions.h"

#include <inttypes.h>

/* Each id that is no padding is numbered by how many such ids there are up to it. */
static mr_tensor *count_past_padding(mr_tensor *ids, double padding_id)
{
    mr_tensor *counts = mr_op_affine(ids_equal(ids, padding_id), -1, 1);
    mr_tensor *steps = op_iota(ids, tensor_dim(ids, 1));
    mr_tensor *has_come = mr_op_less_equal(steps, mr_op_expand_dims(steps, -1));
    mr_tensor *so_far = mr_op_sum(mr_op_multiply(mr_op_expand_dims(counts, 1), has_come), -1);
    return mr_op_affine(mr_op_multiply(so_far, counts), 1, padding_id);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_position_embedding_options *given = options;
    mr_optional padding = given->padding_id;
    if (x->shape.rank < 2 || (padding.set && x->shape.rank > 2))
        return builder_fail(builder, "expected sequences%s", padding.set ? " of ids" : "");
    int64_t length = tensor_dim(x, 1);
    int64_t most = given->sequence_length - (padding.set ? (int64_t)padding.value + 1 : 0);
    if (length > most && !builder->pass->is_probe)
        return builder_fail(builder, "the input has %" PRId64 " steps, but there are positions for %" PRId64,
                            length, most);
    mr_shape shape = MR_SHAPE(given->sequence_length, given->output_dim);
    mr_tensor *table = mr_variable(builder, "embeddings", shape, given->embeddings_initializer);

    mr_dtype outer = graph_switch_precision(x->graph, MR_FLOAT32); /* 16 bits cannot count far enough */
    mr_tensor *positions =
        padding.set ? count_past_padding(x, padding.value) : builder_positions(builder, length);
    graph_switch_precision(x->graph, outer);
    return mr_op_broadcast_to(mr_op_take(table, positions),
                              MR_SHAPE(tensor_dim(x, 0), length, given->output_dim));
}

#define GIVEN mr_position_embedding_options

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, sequence_length, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(GIVEN, output_dim, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(GIVEN, padding_id, OPTION_INDEX), .fallback = "null", .range = RANGE_NOT_NEGATIVE},
    {OPTION(GIVEN, embeddings_initializer, OPTION_INITIALIZER), .fallback = "uniform"},
    {0},
};

const layer_type position_embedding_type = {"PositionEmbedding", table, sizeof(GIVEN),
                                            .keras.is_unknown = true, .call = call};

LAYER_CONSTRUCTOR(position_embedding)
