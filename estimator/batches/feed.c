/* Putting a batch into a program's feed. */
#include "estimator/batches/feed.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool feed_fits(const step_program *step, const batch *data)
{
    if (step->array_count != data->count)
        return false;
    for (size_t i = 0; i < data->count; i++) {
        const mr_array *ours = &step->arrays[i];
        const mr_array *theirs = batch_array(data, i);
        if (!shape_equal(ours->shape, theirs->shape) ||
            (ours->dtype == MR_BYTES) != (theirs->dtype == MR_BYTES) || strcmp(ours->name, theirs->name) != 0)
            return false;
    }
    return true;
}

static bool check_indices(error_state *error, const step_program *step, const batch *data,
                          const feed_field *field, const float *values)
{
    size_t i = 0;
    while (i < field->size && values[i] >= 0 && values[i] < (float)field->index_limit &&
           values[i] == floorf(values[i]))
        i++;
    if (i == field->size)
        return true;
    if (field->is_label)
        error_set(error, MR_BAD_DATA,
                  "its label is %.9g, but the model's classes are 0 to %" PRId64
                  "; correct the label, or give the "
                  "model a new head with more outputs",
                  values[i], field->index_limit - 1);
    else
        error_set(error, MR_BAD_DATA,
                  "%s holds %.9g, but the model looks it up in a table with rows 0 to %" PRId64
                  "; use a smaller "
                  "vocabulary, or a larger table",
                  batch_array(data, field->array)->name, values[i], field->index_limit - 1);
    int64_t row = (int64_t)i / ((int64_t)field->size / step->examples);
    if (data->element)
        error_prefix(error, "%s", mr_element_origin(data->element, row));
    else
        error_prefix(error, "row %" PRId64, row);
    return false;
}

bool feed_fill(const mr_model *model, const step_program *step, const batch *data, step_controls controls,
               float *feed)
{
    memset(feed, 0, FEED_ARRAYS * sizeof *feed);
    feed[FEED_RANDOM_KEY] = (float)(controls.random_key % MOST_INDEX);
    feed[FEED_RANDOM_KEY + 1] = (float)(controls.random_key / MOST_INDEX % MOST_INDEX);
    feed[FEED_KEEP] = controls.keep;
    feed[FEED_TAKE] = controls.take;
    for (const feed_field *field = step->fields.items; field < step->fields.items + step->fields.count;
         field++) {
        const mr_array *array = batch_array(data, field->array);
        float *values = feed + field->offset;
        dtype_convert(values, MR_FLOAT32, array->data, array->dtype, field->size);
        if (field->index_limit && !check_indices(model->base.memory.error, step, data, field, values))
            return false;
    }
    return true;
}
