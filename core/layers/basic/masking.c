/* Masking: marks the positions that hold nothing but one value as padding. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_masking_options *masking = options;
    mr_tensor *differs = mr_op_affine(mr_op_equal(x, mr_op_scalar(x, masking->mask_value)), -1, 1);
    builder->output_mask = mr_op_max(differs, -1);
    return zero_padded(x, builder->output_mask);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_masking_options)},
    {OPTION(mr_masking_options, mask_value, OPTION_NUMBER), .fallback = "0"},
    {0},
};

static padding_rule padding(const void *options)
{
    return (padding_rule){PADS_VECTORS, ((const mr_masking_options *)options)->mask_value};
}

const layer_type masking_type = {"Masking", table, sizeof(mr_masking_options), .padding = padding,
                                 .call = call};

LAYER_CONSTRUCTOR(masking)
