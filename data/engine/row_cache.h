/* Caches of rows: short examples that stay in a file are read many at a time, in the file's order.
 *
 * Reading a row of a few bytes costs a system call and several cache misses. But the slots to come can be
 * fetched twice: the first time only lists their rows, one pass over the file copies those, and the second
 * time gives each plan its copy. A row that has no copy is read as usual, so nothing but speed depends on
 * this. */
#ifndef DATA_ENGINE_ROW_CACHE_H
#define DATA_ENGINE_ROW_CACHE_H

#include "data/engine/plan.h"

typedef struct row_cache row_cache;

/* Start one as zero. */
typedef struct row_caches {
    LIST(row_cache *) caches; /* one for each source that suits */
    int64_t most_slots;       /* that are looked at together */
    int64_t countdown;        /* slots until the next look */
    element_plan plan;
} row_caches;

/* Gives a cache to each source of `input` that would gain. Fails with the error on the context. Close it
 * either way. */
bool row_caches_open(row_caches *self, reader *input);
void row_caches_close(row_caches *self);

/* After a jump to another place. The first slots from there are read singly, since they may be all that is
 * wanted. */
void row_caches_restart(row_caches *self);

/* Call it before each slot is fetched from `input`, in order. */
void row_caches_advance(row_caches *self, reader *input, int64_t epoch, int64_t slot);

/* For a source's reader: lists the example of the invocation that ends a plan, or gives it its copy. */
bool row_cache_serve(error_state *error, row_cache *self, element_plan *plan, invocation *load);

#endif
