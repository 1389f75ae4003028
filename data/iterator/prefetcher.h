/* The prefetcher: it writes plans ahead, has the pool run them, and hands the rows back in order.
 *
 * It works in blocks of rows. The first element sets a layout, and every element that fits it is made
 * straight into its block's columns, so a block in which nothing went amiss is a finished batch. */
#ifndef DATA_ITERATOR_PREFETCHER_H
#define DATA_ITERATOR_PREFETCHER_H

#include "data/engine/reader.h"
#include "data/iterator/share.h"

#include <stdatomic.h>

typedef struct prefetcher prefetcher;

/* A place in a dataset: the slot that comes next. */
typedef struct slot_position {
    int64_t epoch, slot;
} slot_position;

typedef struct block_row {
    element_plan plan;
    slot_position after;
    element_status status;
    unsigned shortfalls;
    bool is_apart;  /* its element did not fit the layout, and lies in `own` */
    mr_element own; /* its memory also holds the `message` of a bad example */
    mr_status code;
    const char *message;
} block_row;

typedef struct block {
    block_row *rows;
    origin *origins;
    int64_t count;
    atomic_bool is_irregular; /* a row is not in the columns */
    bool follows_skips;       /* earlier transforms left out examples before one of its rows */
    slot_position end;
    bool ends_run;              /* no batch goes on past it */
    int64_t skipped_at_end;     /* by earlier transforms, after the last row */
    bool is_assigned;           /* under a share: it counts as a batch, whatever becomes of its rows */
    bool is_unmade;             /* under a share: it is another rank's or nobody's, and has only plans */
    const error_state *failure; /* why the row after the last could not be planned, or NULL */

    /* The rest is the prefetcher's. */
    prefetcher *owner;
    struct block *next;
    char *values;
    struct job_set *jobs;
} block;

/* Blocks have `rows` rows, or a number that suits single elements if that is 0. Returns NULL with the error
 * on the context. */
prefetcher *prefetcher_open(const mr_dataset *dataset, reading how, int64_t rows);
void prefetcher_close(prefetcher *self); /* NULL is ignored */

/* Before reading: assigns to a rank each block of at least `least_rows`, counting from the last seek, and
 * makes only the rows of those in the share. Does nothing if a batch takes several blocks. */
void prefetcher_share(prefetcher *self, batch_share own, int64_t least_rows);

/* Drops what was read ahead, to read from `from` until `end_epoch`, which may be MR_FOREVER. */
void prefetcher_seek(prefetcher *self, slot_position from, int64_t end_epoch);

/* The next block, which lasts until the next call of this or of prefetcher_seek. NULL at the end, and with
 * the error set if memory ran out. */
const block *prefetcher_next(prefetcher *self, error_state *error);

/* Appends views of one row's arrays to an element, or of the whole block's if `row` is WHOLE_BLOCK. */
enum {
    WHOLE_BLOCK = -1
};
bool block_view(const block *self, int64_t row, mr_element *element);

#endif
