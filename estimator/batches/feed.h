/* Putting a batch into a program's feed. */
#ifndef ESTIMATOR_BATCHES_FEED_H
#define ESTIMATOR_BATCHES_FEED_H

#include "devices/loop.h"
#include "estimator/batches/batch.h"

/* One array of the batch on its way to the device, as floats. */
typedef struct feed_field {
    size_t array, offset, size;
    int64_t index_limit; /* if positive, the values must be whole numbers below it */
    bool is_label;
} feed_field;

typedef struct feed_layout {
    mr_array *arrays; /* the batch's, without data */
    size_t array_count;
    int64_t examples;
    LIST(feed_field) fields;
    size_t share_count; /* of step_controls' shares that it takes */
    size_t size;
} feed_layout;

/* What tells one training batch from another, besides its data. */
typedef struct step_controls {
    uint64_t random_key;
    const float *shares; /* if the layout takes any: for each output, as in scored_output */
    float keep, take;    /* with accumulation: gradients = gradients * keep + this batch's * take */
} step_controls;

/* Where they lie in the feed. */
enum {
    FEED_RANDOM_KEY = 0,
    FEED_KEEP = 2,
    FEED_TAKE = 3,
    FEED_SHARES = BUFFER_ALIGNMENT, /* the arrays follow them */
};

/* Whether the batch has the names and shapes that the layout was made for. */
bool feed_fits(const feed_layout *layout, const batch *data);

typedef struct feed_target {
    float *values;
    device_loop *borrower; /* if set, it runs while the batch lasts, and may read the batch in place */
} feed_target;

/* Fails, naming the example, for a label or an index that is out of range. */
bool feed_fill(error_state *error, const feed_layout *layout, const batch *data, step_controls controls,
               feed_target feed);

#endif
