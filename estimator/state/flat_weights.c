/* A model's weights as one row of floats. */
#include "estimator/state/flat_weights.h"

#include "core/model/stored.h"

#include <string.h>

static size_t bytes_of(const mr_model *model, size_t index)
{
    const weight *w = model->weights.items[index].weight;
    return model_has_in_base(model, w) ? 0 : (size_t)mr_shape_size(w->shape) * sizeof(float);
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
    char *next = row;
    for (size_t i = 0; i < model->weights.count; next += bytes_of(model, i++))
        if (bytes_of(model, i))
            weight_read(model->weights.items[i].weight, false, (float *)next);
}

static bool has_values(const mr_model *model, size_t index, const void *values)
{
    weight *w = model->weights.items[index].weight;
    return !bytes_of(model, index) ||
           (weight_expand(w) && memcmp(values, w->values, bytes_of(model, index)) == 0);
}

bool flat_weights_equal(const mr_model *model, const void *row)
{
    const char *next = row;
    for (size_t i = 0; i < model->weights.count; next += bytes_of(model, i++))
        if (!has_values(model, i, next))
            return false;
    return true;
}

void flat_weights_put(mr_model *model, const void *row)
{
    run_point run = signature_run(model);
    const char *next = row;
    for (size_t i = 0; i < model->weights.count; next += bytes_of(model, i++)) {
        weight *w = model->weights.items[i].weight;
        float *values = w->stored && has_values(model, i, next) ? NULL : weight_storage(w);
        if (values)
            memcpy(values, next, bytes_of(model, i));
    }
    signature_set_run(model, run);
}
