/* Flatten: each example becomes one row. */
#include "core/base/text/text.h"
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)builder;
    const mr_flatten_options *flatten = options;
    if (text_equal(flatten->data_format, "channels_first") && x->shape.rank > 2)
        x = move_axis(x, 1, -1);
    return mr_op_reshape(x, MR_SHAPE(tensor_dim(x, 0), MR_UNKNOWN));
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_flatten_options)},
    {DATA_FORMAT_OPTION(mr_flatten_options)},
    {0},
};

const layer_type flatten_type = {"Flatten", table, sizeof(mr_flatten_options), .keras.rearranges = true,
                                 .call = call};

LAYER_CONSTRUCTOR(flatten)
