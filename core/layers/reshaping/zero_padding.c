/* ZeroPadding2D: zeros around images. */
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

mr_layer *mr_zero_padding2d_ex(const mr_zero_padding2d_options *options)
{
    return layer_new(&zero_padding2d_type, options, sizeof *options);
}
