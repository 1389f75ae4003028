/* The gradients of the sparse tables, on their way from an update's batches to SPACE_ROWS.
 *
 * A batch that is a whole update on one device leaves its rows there itself. Otherwise each batch's rows come
 * back with its result. The host adds them up, first in the order of the batches and then of the ranks, and
 * writes the sums to the devices. */
#ifndef ESTIMATOR_REPLICAS_SPARSE_GRADIENTS_H
#define ESTIMATOR_REPLICAS_SPARSE_GRADIENTS_H

#include "estimator/sparse/tables.h"
#include "estimator/state/device.h"

typedef struct sparse_gradients sparse_gradients;

typedef struct sparse_request {
    mr_model *model;
    step_device *devices; /* whose layouts must last as long */
    int device_count;
    bool is_staged; /* the devices hold the parts of one replica */
} sparse_request;

sparse_gradients *sparse_gradients_new(sparse_request request);
void sparse_gradients_free(sparse_gradients *self); /* NULL is ignored */

bool sparse_gradients_exist(const sparse_gradients *self);

/* Where a device's next update finds its tables' rows, and a hash of that for all devices. */
const row_block *sparse_gradients_blocks(const sparse_gradients *self, int device);
uint64_t sparse_gradients_hash(const sparse_gradients *self);

/* For a batch that is a whole update: makes room for its rows. */
bool sparse_gradients_expect(sparse_gradients *self, const row_block *blocks);

/* Any other batch. Its result starts with `score_count` values, which are to go to `scores`. */
typedef struct sparse_batch {
    const row_block *blocks; /* in its result */
    float factor;
    float *scores;
    size_t score_count;
} sparse_batch;

/* Returns the memory for that batch's result. */
float *sparse_gradients_queue(sparse_gradients *self, sparse_batch next);

/* Whether the results that are queued take so much memory that they should be collected now. */
bool sparse_gradients_are_due(const sparse_gradients *self);

/* Once the devices are done: adds up the rows of the queued batches, and passes on their scores. */
bool sparse_gradients_collect(sparse_gradients *self);

/* After that: adds the other ranks' sums, and queues writing them all. Call it with an error pending too. */
bool sparse_gradients_store(sparse_gradients *self);

/* Once the devices are done: forgets the batches since the last update. */
void sparse_gradients_abandon(sparse_gradients *self);

#endif
