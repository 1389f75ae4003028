/* GatedFeedForward: a transformer's feed-forward block with a gate (Shazeer, 2020). */
#include "core/layers/transformer/transformer.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_gated_feed_forward_options *given = options;
    if (x->shape.rank < 2)
        return builder_fail(builder, "each input is a scalar; give it an axis of size 1");
    bool has_bias = given->use_bias.value != 0;
    mr_tensor *gate = project_named(builder, "gate", x, given->units, has_bias);
    mr_tensor *up = project_named(builder, "up", x, given->units, has_bias);
    mr_tensor *inner = mr_op_multiply(activation_of(builder, given->activation)(gate), up);
    return project_named(builder, "down", inner, tensor_dim(x, -1), has_bias);
}

#define GIVEN mr_gated_feed_forward_options

static const option table[] = {
    {LAYER_NAME_OPTION(GIVEN)},
    {OPTION(GIVEN, units, OPTION_INT), .range = RANGE_POSITIVE},
    {ACTIVATION_OPTION(GIVEN, activation, "silu")},
    {OPTION(GIVEN, use_bias, OPTION_SWITCH), .fallback = "true"},
    {0},
};

const layer_type gated_feed_forward_type = {
    "GatedFeedForward", table, sizeof(GIVEN), .keeps_mask = true, .keras.is_unknown = true, .call = call};

LAYER_CONSTRUCTOR(gated_feed_forward)
