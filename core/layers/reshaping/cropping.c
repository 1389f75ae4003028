/* Cropping1D and Cropping2D. */
#include "core/layers/parts.h"

static mr_tensor *call_1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const int *ends = ((const mr_cropping1d_options *)options)->cropping;
    return crop_axis(channels_to_last(x, "channels_last", 1), 1, ends[0], ends[1]);
}

static const option table_1d[] = {
    {LAYER_NAME_OPTION(mr_cropping1d_options)},
    {OPTION(mr_cropping1d_options, cropping, OPTION_ENDS), .fallback = "1", .range = RANGE_NOT_NEGATIVE},
    {0},
};

const layer_type cropping1d_type = {"Cropping1D", table_1d, sizeof(mr_cropping1d_options), .call = call_1d};

LAYER_CONSTRUCTOR(cropping1d)

static mr_tensor *call_2d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_cropping2d_options *crop = options;
    x = channels_to_last(x, crop->data_format, 2);
    for (int axis = 0; axis < 2; axis++)
        x = crop_axis(x, axis + 1, crop->cropping[axis][0], crop->cropping[axis][1]);
    return channels_from_last(x, crop->data_format);
}

static const option table_2d[] = {
    {LAYER_NAME_OPTION(mr_cropping2d_options)},
    {OPTION(mr_cropping2d_options, cropping, OPTION_SIDES), .fallback = "0", .range = RANGE_NOT_NEGATIVE},
    {DATA_FORMAT_OPTION(mr_cropping2d_options)},
    {0},
};

const layer_type cropping2d_type = {"Cropping2D", table_2d, sizeof(mr_cropping2d_options), .call = call_2d};

LAYER_CONSTRUCTOR(cropping2d)
