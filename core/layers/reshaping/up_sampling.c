/* UpSampling1D and UpSampling2D. */
#include "core/base/text/text.h"
#include "core/layers/parts.h"

static mr_tensor *call_1d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    return op_repeat(channels_to_last(x, "channels_last", 1), 1,
                     ((const mr_up_sampling1d_options *)options)->size);
}

static const option table_1d[] = {
    {LAYER_NAME_OPTION(mr_up_sampling1d_options)},
    {OPTION(mr_up_sampling1d_options, size, OPTION_INT), .fallback = "2", .range = RANGE_POSITIVE},
    {0},
};

const layer_type up_sampling1d_type = {"UpSampling1D", table_1d, sizeof(mr_up_sampling1d_options),
                                       .call = call_1d};

LAYER_CONSTRUCTOR(up_sampling1d)

static mr_tensor *call_2d(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_up_sampling2d_options *up = options;
    x = channels_to_last(x, up->data_format, 2);
    if (text_equal(up->interpolation, "nearest"))
        x = op_repeat(op_repeat(x, 2, up->size[1]), 1, up->size[0]);
    else
        x = op_resize(x, tensor_dim(x, 1) * up->size[0], tensor_dim(x, 2) * up->size[1], up->interpolation,
                      false);
    return channels_from_last(x, up->data_format);
}

static const option table_2d[] = {
    {LAYER_NAME_OPTION(mr_up_sampling2d_options)},
    {OPTION(mr_up_sampling2d_options, size, OPTION_PAIR), .fallback = "2", .range = RANGE_POSITIVE},
    {OPTION(mr_up_sampling2d_options, interpolation, OPTION_NAME), .fallback = "nearest",
     .accepts = resize_method_exists, .expected = RESIZE_METHODS},
    {DATA_FORMAT_OPTION(mr_up_sampling2d_options)},
    {0},
};

const layer_type up_sampling2d_type = {"UpSampling2D", table_2d, sizeof(mr_up_sampling2d_options),
                                       .call = call_2d};

LAYER_CONSTRUCTOR(up_sampling2d)
