/* All of a model's weights as one row of floats. */
#include "estimator/state/flat_weights.h"

#include <string.h>

static size_t bytes_of(const mr_model *model, size_t index)
{
    return (size_t)mr_shape_size(model->weights.items[index].weight->shape) * sizeof(float);
}

size_t flat_weights_bytes(const mr_model *model)
{
    size_t bytes = 0;
    for (size_t i = 0; i < model->weights.count; i++)
        bytes += bytes_of(model, i);
    return bytes;
}

void flat_weights_get(const mr_model *model, void *row)
{
    for (size_t i = 0; i < model->weights.count; i++)
        row = mempcpy(row, model->weights.items[i].weight->values, bytes_of(model, i));
}

bool flat_weights_equal(const mr_model *model, const void *row)
{
    const char *next = row;
    for (size_t i = 0; i < model->weights.count; next += bytes_of(model, i++))
        if (memcmp(next, model->weights.items[i].weight->values, bytes_of(model, i)) != 0)
            return false;
    return true;
}

void flat_weights_put(mr_model *model, const void *row)
{
    run_point run = signature_run(model);
    const char *next = row;
    for (size_t i = 0; i < model->weights.count; next += bytes_of(model, i++))
        memcpy(weight_storage(model->weights.items[i].weight), next, bytes_of(model, i));
    signature_set_run(model, run);
}
