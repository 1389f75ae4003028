/* Giving a batch to a program: in its feed, or bound where it lies. */
#include "estimator/batches/feed.h"

#include <string.h>

bool feed_fits(const feed_layout *layout, const batch *data)
{
    if (layout->array_count != data->count)
        return false;
    for (size_t i = 0; i < data->count; i++) {
        const mr_array *ours = &layout->arrays[i];
        const mr_array *theirs = batch_array(data, i);
        if (!shape_equal(ours->shape, theirs->shape) ||
            (ours->dtype == MR_BYTES) != (theirs->dtype == MR_BYTES) ||
            (ours->dtype == MR_BOOL) != (theirs->dtype == MR_BOOL) ||
            dtype_is_float(ours->dtype) != dtype_is_float(theirs->dtype) ||
            strcmp(ours->name, theirs->name) != 0)
            return false;
    }
    return true;
}

static bool place_field(const feed_field *field, const mr_array *array, feed_target feed)
{
    size_t count = (size_t)mr_shape_size(array->shape);
    size_t value_size = dtype_size(field->dtype);
    bool has_own_space = field->space != SPACE_FEED;
    bool stays = has_own_space && feed.batch_lasts && array->dtype == field->dtype &&
                 (uintptr_t)array->data % value_size == 0;
    void *values = stays ? (void *)array->data : feed.bytes + field->offset;
    if (!stays)
        dtype_convert(values, field->dtype, array->data, array->dtype, count);
    if (!has_own_space)
        return true;
    device_buffer buffer = loop_wrap(feed.loop, values, count * value_size);
    return loop_bind(feed.loop, field->space, &buffer);
}

static void place_controls(const feed_layout *layout, step_controls controls, float *feed)
{
    memset(feed, 0, FEED_SHARES * sizeof *feed);
    feed[FEED_RANDOM_KEY] = (float)(controls.random_key % MOST_FLOAT_COUNT);
    feed[FEED_RANDOM_KEY + 1] = (float)(controls.random_key / MOST_FLOAT_COUNT % MOST_FLOAT_COUNT);
    feed[FEED_KEEP] = controls.keep;
    feed[FEED_TAKE] = controls.take;
    for (size_t i = 0; i < layout->share_count; i++)
        feed[FEED_SHARES + i] = controls.shares[i];
}

bool feed_fill(error_state *error, const feed_layout *layout, const batch *data, step_controls controls,
               feed_target feed)
{
    place_controls(layout, controls, (float *)feed.bytes);
    for (size_t i = 0; i < layout->indices.count; i++)
        if (!indices_check(error, data, &layout->indices.items[i]))
            return false;
    for (size_t i = 0; i < layout->mixtures.count; i++)
        if (!mixed_classes_check(error, data, layout->mixtures.items[i]))
            return false;
    for (size_t i = 0; i < layout->fields.count; i++) {
        const feed_field *field = &layout->fields.items[i];
        if ((field->dtype == MR_INT32 && !integers_check(error, data, field->array)) ||
            !place_field(field, batch_array(data, field->array), feed))
            return false;
    }
    return true;
}
