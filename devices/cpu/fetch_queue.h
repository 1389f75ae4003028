/* What the products of a chain fetch for the instructions after them. */
#ifndef DEVICES_CPU_FETCH_QUEUE_H
#define DEVICES_CPU_FETCH_QUEUE_H

#include "devices/cpu/job.h"

enum {
    MOST_AHEAD = 8 /* operands that one product fetches for others */
};

/* The operands that a group is yet to take from main memory, in the order in which it needs them. Whatever
 * multiplies fetches from the front, so it goes on where the one before stopped. */
typedef struct fetch_queue {
    stretch items[MOST_AHEAD];
    int64_t readers[MOST_AHEAD]; /* the instructions, counted through all parts */
    int64_t listed;              /* the last instruction whose operands have been added */
    lookahead ahead;
} fetch_queue;

/* Drops what it is too late for, and adds what is needed up to the same instruction of the next part. */
lookahead *fetch_queue_advance(fetch_queue *queue, const job *current, int64_t now);

#endif
