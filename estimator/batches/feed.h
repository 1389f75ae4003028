/* Giving a batch to a program: in its feed, or bound where it lies. */
#ifndef ESTIMATOR_BATCHES_FEED_H
#define ESTIMATOR_BATCHES_FEED_H

#include "devices/loop.h"
#include "estimator/batches/indices.h"

/* One array of the batch, as a program reads it. An array of integers may be read as both types. */
typedef struct feed_field {
    size_t array;
    mr_dtype dtype; /* float32 or int32 */
    size_t offset;  /* of its bytes in the feed */
    space space;    /* SPACE_FEED; or else its own, which is bound to the array itself or to those bytes */
} feed_field;

typedef struct feed_layout {
    mr_array *arrays; /* the batch's, without data */
    size_t array_count;
    int64_t examples;
    LIST(feed_field) fields;
    LIST(index_view) indices;
    LIST(size_t) mixtures; /* the arrays whose rows it takes for the shares of two classes */
    size_t share_count;    /* of step_controls' shares that it takes */
    size_t size;           /* in bytes */
} feed_layout;

/* What tells one training batch from another, besides its data. */
typedef struct step_controls {
    uint64_t random_key;
    const float *shares; /* if the layout takes any: for each output, as in scored_output */
    float keep, take;    /* with accumulation: gradients = gradients * keep + this batch's * take */
} step_controls;

/* Where they lie in the feed, as floats. */
enum {
    FEED_RANDOM_KEY = 0,
    FEED_KEEP = 2,
    FEED_TAKE = 3,
    FEED_SHARES = BUFFER_ALIGNMENT, /* the fields follow them */
};

/* Whether the batch has the names and shapes that the layout was made for. */
bool feed_fits(const feed_layout *layout, const batch *data);

typedef struct feed_target {
    char *bytes;
    device_loop *loop; /* on which to bind the fields that have their own space */
    bool batch_lasts;  /* until the run is over */
} feed_target;

/* Fails, naming the example, for a label or an index that is out of range, and an integer that int32 lacks.
 */
bool feed_fill(error_state *error, const feed_layout *layout, const batch *data, step_controls controls,
               feed_target feed);

#endif
