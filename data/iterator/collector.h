/* The collector: it takes prefetched rows in order, acts on dropped and bad ones, and forms batches. */
#ifndef DATA_ITERATOR_COLLECTOR_H
#define DATA_ITERATOR_COLLECTOR_H

#include "data/iterator/prefetcher.h"
#include "data/iterator/shortfalls.h"

/* Start one as zero. Its user reads the first group of fields. */
typedef struct collector {
    mr_element element;  /* the last one, which may be changed */
    uint64_t ticket;     /* of its first example */
    slot_position after; /* the place that follows it */
    int64_t skipped;     /* bad examples so far; the user may set it */
    shortfall_counts shortfalls;

    mr_dataset_batch_options batching; /* a batch_size of 0 hands on single elements */
    mr_context *log;                   /* NULL to warn of nothing */
    prefetcher *prefetcher;
    const block *block;
    int64_t row;      /* the next of `block` */
    mr_element parts; /* the arrays of the rows gathered so far, row after row */
    origin *origins;
    int64_t gathered, origin_capacity;
    bool has_batch_due;   /* for a block that was assigned to a rank */
    uint64_t warned[256]; /* hashes of messages, so that each epoch does not repeat them */

    /* For noticing that no element will ever come. */
    slot_position delivered;
    int64_t delivered_skipped, productive_epoch, unproductive_rows;
    int64_t dropped_in_a_row, most_dropped;
    bool has_ended;
} collector;

/* Fails with the error on the context. Close it either way. `batching` may be NULL. */
bool collector_open(collector *self, const mr_dataset *dataset, reading how,
                    const mr_dataset_batch_options *batching);
void collector_close(collector *self);

/* Reads from `from` until `end_epoch`, which may be MR_FOREVER. Call it first, and again after a failure. */
void collector_seek(collector *self, slot_position from, int64_t end_epoch);

/* Sets `element`. False at the end, and with the error set on failure. */
bool collector_next(collector *self, error_state *error);

#endif
