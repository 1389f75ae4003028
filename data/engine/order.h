/* Orders: what to do to make one element. Running one is a pure function, so any thread may do it. */
#ifndef DATA_ENGINE_ORDER_H
#define DATA_ENGINE_ORDER_H

#include "data/engine/dataset.h"

struct step {
    const reader *reader;
    const void *settings; /* these two are its dataset's */
    const char *name;
    uint64_t key;  /* of its random draws for this example */
    int64_t index; /* of the example in its source; for zip, the place of the first array that is added */
    order *joined; /* for zip: its arrays are added before the step is applied */
};

/* Start one as zero. It keeps its memory from one use to the next, and may be moved. */
struct order {
    origin from;
    origin beside;   /* of one that a zip joins: the example that it is added to */
    uint64_t ticket; /* a hash of the epoch, the place in the source and the branch */
    step *steps;
    int step_count, step_capacity;
    int64_t skipped;    /* bad examples that an earlier stage left out just before this one */
    mr_element payload; /* what the steps start from, where a stream has read it already */
    order *spare;       /* the first of those that steps may join, each of which links the `next` */
    order *next;
    int spares_used;
};

typedef enum verdict {
    VERDICT_MADE,
    VERDICT_DROPPED,
    VERDICT_SKIPPED, /* the element's error is set for this and the next */
    VERDICT_FAILED,
} verdict;

void order_reset(order *self);
void order_free(order *self);

/* Each returns NULL on failure. The second gives an empty order that lasts until `self` is reset. */
step *order_add_step(error_state *error, order *self, step added);
order *order_borrow(error_state *error, order *self);

/* Fills an empty element, one of whose arrays may be left lazy. An error names the example. */
verdict order_run(const order *self, mr_element *element);

/* Applies one step to an element. */
bool step_apply(const step *self, mr_element *element);

#endif
