/* Activation: any activation by its name. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_activation_options *given = options;
    return activation_of(builder, given->activation)(x);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_activation_options)},
    {ACTIVATION_OPTION(mr_activation_options, activation, "linear")},
    {0},
};

const layer_type activation_type = {
    "Activation", table, sizeof(mr_activation_options), .keeps_mask = true, .keras.only_activates = true,
    .call = call};

LAYER_CONSTRUCTOR(activation)
