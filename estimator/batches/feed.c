/* Putting a batch into a program's feed. */
#include "estimator/batches/feed.h"

#include "data/engine/element.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    LEAST_LENT = 1 << 10 /* values: a device borrows one field only, so a small one must not take the place */
};

bool feed_fits(const feed_layout *layout, const batch *data)
{
    if (layout->array_count != data->count)
        return false;
    for (size_t i = 0; i < data->count; i++) {
        const mr_array *ours = &layout->arrays[i];
        const mr_array *theirs = batch_array(data, i);
        if (!shape_equal(ours->shape, theirs->shape) ||
            (ours->dtype == MR_BYTES) != (theirs->dtype == MR_BYTES) ||
            dtype_is_float(ours->dtype) != dtype_is_float(theirs->dtype) ||
            strcmp(ours->name, theirs->name) != 0)
            return false;
    }
    return true;
}

static bool check_indices(error_state *error, const feed_layout *layout, const batch *data,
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
                  "; correct the label, name the classes (--class-names), or give the model a new head with "
                  "more outputs",
                  values[i], field->index_limit - 1);
    else
        error_set(error, MR_BAD_DATA,
                  "%s holds %.9g, but the model looks it up in a table with rows 0 to %" PRId64
                  "; use a smaller "
                  "vocabulary, or a larger table",
                  batch_array(data, field->array)->name, values[i], field->index_limit - 1);
    int64_t row = (int64_t)i / ((int64_t)field->size / layout->examples);
    if (data->element)
        error_prefix(error, "%s", element_origin_with_partner(data->element, row));
    else
        error_prefix(error, "row %" PRId64, row);
    return false;
}

static const float *place_field(const feed_field *field, const mr_array *array, feed_target feed)
{
    bool is_usable = array->dtype == MR_FLOAT32 && (uintptr_t)array->data % sizeof(float) == 0;
    if (feed.borrower && is_usable && field->size >= LEAST_LENT &&
        loop_lend_to_feed(feed.borrower, field->offset, array->data, field->size))
        return array->data;
    dtype_convert(feed.values + field->offset, MR_FLOAT32, array->data, array->dtype, field->size);
    return feed.values + field->offset;
}

bool feed_fill(error_state *error, const feed_layout *layout, const batch *data, step_controls controls,
               feed_target feed)
{
    memset(feed.values, 0, FEED_SHARES * sizeof *feed.values);
    feed.values[FEED_RANDOM_KEY] = (float)(controls.random_key % MOST_FLOAT_COUNT);
    feed.values[FEED_RANDOM_KEY + 1] = (float)(controls.random_key / MOST_FLOAT_COUNT % MOST_FLOAT_COUNT);
    feed.values[FEED_KEEP] = controls.keep;
    feed.values[FEED_TAKE] = controls.take;
    for (size_t i = 0; i < layout->share_count; i++)
        feed.values[FEED_SHARES + i] = controls.shares[i];
    for (const feed_field *field = layout->fields.items; field < layout->fields.items + layout->fields.count;
         field++) {
        const float *values = place_field(field, batch_array(data, field->array), feed);
        if (field->index_limit && !check_indices(error, layout, data, field, values))
            return false;
    }
    return true;
}
