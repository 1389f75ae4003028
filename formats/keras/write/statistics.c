/* A Normalization layer's configured statistics, which Keras takes only in the shape of their axes. */
#include "formats/keras/write/writer.h"

#include <millrace/layers.h>

/* Nested lists of the numbers from `*next` on. A lone number fills every place. */
static json_t *nested(mr_numbers numbers, mr_shape shape, size_t *next)
{
    if (!shape.rank)
        return json_real(numbers.values[(*next)++ % numbers.count]);
    json_t *list = json_array();
    for (int64_t i = 0; list && i < shape.dims[0]; i++)
        list = json_appended(list, nested(numbers, shape_without_first(shape), next));
    return list;
}

static mr_shape sizes_of_axes(mr_shape whole, mr_shape axes)
{
    mr_shape sizes = {0};
    for (int axis = 0; axis < whole.rank; axis++) {
        bool is_chosen = false;
        for (int i = 0; i < axes.rank; i++)
            is_chosen |= axes.dims[i] == axis || axes.dims[i] == axis - whole.rank;
        if (is_chosen)
            sizes.dims[sizes.rank++] = whole.dims[axis];
    }
    return sizes;
}

json_t *keras_with_statistics(const mr_model *model, const mr_layer *layer, json_t *config)
{
    const mr_normalization_options *norm = layer->options;
    if (norm->mean.count <= 1 && norm->variance.count <= 1)
        return config;
    layer_call *const *call = model->calls.items;
    while ((*call)->layer != layer)
        call++;
    mr_shape shape = sizes_of_axes((*call)->outputs[0].shape, norm->axis);
    config = json_with(config, "mean", nested(norm->mean, shape, &(size_t){0}));
    return json_with(config, "variance", nested(norm->variance, shape, &(size_t){0}));
}
