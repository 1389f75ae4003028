/* Identity: returns its input. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)options;
    end_mask_by_convention(builder);
    return x;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_identity_options)},
    {0},
};

const layer_type identity_type = {"Identity", table, sizeof(mr_identity_options), .keeps_mask = true,
                                  .call = call};

LAYER_CONSTRUCTOR(identity)
