/* ZeroPadding2D and ZeroPadding1D: zeros around images and sequences. */
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_zero_padding2d_options *zeros = options;
    mr_tensor *images = channels_to_last(x, zeros->data_format, 2);
    for (int axis = 0; axis < 2; axis++)
        images = mr_op_pad(images, axis + 1, zeros->padding[axis][0], zeros->padding[axis][1]);
    return channels_from_last(images, zeros->data_format);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_zero_padding2d_options)},
    {OPTION(mr_zero_padding2d_options, padding, OPTION_SIDES), .fallback = "1", .range = RANGE_NOT_NEGATIVE},
    {DATA_FORMAT_OPTION(mr_zero_padding2d_options)},
    {0},
};

const layer_type zero_padding2d_type = {"ZeroPadding2D", table, sizeof(mr_zero_padding2d_options),
                                        .call = call};

LAYER_CONSTRUCTOR(zero_padding2d)

static mr_tensor *call_1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const int *ends = ((const mr_zero_padding1d_options *)options)->padding;
    return mr_op_pad(channels_to_last(x, "channels_last", 1), 1, ends[0], ends[1]);
}

static const option table_1d[] = {
    {LAYER_NAME_OPTION(mr_zero_padding1d_options)},
    {OPTION(mr_zero_padding1d_options, padding, OPTION_ENDS), .fallback = "1", .range = RANGE_NOT_NEGATIVE},
    {"data_format", OPTION_FIXED, .fallback = "channels_last", .generation = ONLY_KERAS3},
    {0},
};

const layer_type zero_padding1d_type = {"ZeroPadding1D", table_1d, sizeof(mr_zero_padding1d_options),
                                        .call = call_1d};

LAYER_CONSTRUCTOR(zero_padding1d)
