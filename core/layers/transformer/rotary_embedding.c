/* RotaryEmbedding: positions as rotations (Su and others, 2021). */
#include "core/layers/transformer/transformer.h"
#include "core/model/positions.h"

#include <inttypes.h>
#include <math.h>

static mr_tensor *frequencies_of(mr_tensor *beside, int64_t pairs, double max_wavelength, mr_numbers given)
{
    double *falling =
        given.count ? NULL : arena_allocate(&beside->graph->memory, (size_t)pairs, sizeof *falling);
    for (int64_t i = 0; falling && i < pairs; i++)
        falling[i] = pow(max_wavelength, -(double)i / (double)pairs);
    const double *values = given.count ? given.values : falling;
    return values ? op_rounded_constant(beside, MR_SHAPE(pairs), values) : NULL;
}

mr_tensor *rotate_by_position(const mr_builder *builder, mr_tensor *x, double max_wavelength,
                              mr_numbers frequencies)
{
    if (!x)
        return NULL;
    int64_t steps = tensor_dim(x, 1), pairs = tensor_dim(x, -1) / 2;
    if (x->shape.rank < 3 || tensor_dim(x, -1) % 2)
        return builder_fail(builder, "rotary positions need sequences whose last axis has an even size");
    if (frequencies.count && frequencies.count != (size_t)pairs)
        return builder_fail(builder, "there are %zu frequencies for %" PRId64 " pairs of values",
                            frequencies.count, pairs);

    mr_dtype outer = graph_switch_precision(x->graph, MR_FLOAT32); /* angles grow too large for 16 bits */
    mr_tensor *positions = mr_op_reshape(builder_positions(builder, steps), MR_SHAPE(steps, 1, 1, 1));
    mr_tensor *angles = mr_op_multiply(positions, frequencies_of(x, pairs, max_wavelength, frequencies));
    mr_tensor *cosines = mr_op_cos(angles);
    mr_tensor *sines = mr_op_multiply(mr_op_sin(angles), mr_op_constant(x, MR_SHAPE(2, 1), (float[]){-1, 1}));
    graph_switch_precision(x->graph, outer);

    mr_tensor *halves = mr_op_reshape(x, MR_SHAPE(tensor_dim(x, 0), steps, MR_UNKNOWN, 2, pairs));
    mr_tensor *turned =
        mr_op_add(mr_op_multiply(halves, cosines), mr_op_multiply(op_reverse(halves, 3), sines));
    return mr_op_reshape(turned, x->shape);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_rotary_embedding_options *given = options;
    return rotate_by_position(builder, x, given->max_wavelength, given->frequencies);
}

#define GIVEN mr_rotary_embedding_options

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, max_wavelength, OPTION_NUMBER), .fallback = "10000", .range = RANGE_POSITIVE},
    {OPTION(GIVEN, frequencies, OPTION_NUMBERS), .fallback = "[]"},
    {0},
};

const layer_type rotary_embedding_type = {
    "RotaryEmbedding", table, sizeof(GIVEN), .keeps_mask = true, .keras.is_unknown = true, .call = call};

LAYER_CONSTRUCTOR(rotary_embedding)
