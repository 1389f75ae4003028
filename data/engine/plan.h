/* Plans: what to do to make one element. Running one is a pure function, so any thread may do it. */
#ifndef DATA_ENGINE_PLAN_H
#define DATA_ENGINE_PLAN_H

#include "data/engine/dataset.h"

/* One call of a source's or a transform's `apply`, for one example. */
struct invocation {
    const reader *reader;
    const void *settings; /* these two are its dataset's */
    const char *name;
    uint64_t key;  /* of its random draws for this example */
    int64_t index; /* of the example in its source; for zip, the place of the first array that is added */
    element_plan *joined; /* for zip: its arrays are added before the invocation is applied */
    const char *stored; /* for a source: the example's stored parts in a row, or NULL if it must read them */
    size_t stored_size;
};

/* Start one as zero. It keeps its memory from one use to the next, and may be moved. */
struct element_plan {
    origin from;
    origin beside;   /* of one that a zip joins: the example that it is added to */
    uint64_t ticket; /* a hash of the epoch, the place in the source and the branch */
    invocation *invocations;
    int invocation_count, invocation_capacity;
    int64_t skipped;     /* bad examples that an earlier transform left out just before this one */
    mr_element payload;  /* what the invocations start from, where a stream has read it already */
    element_plan *spare; /* the first of those that invocations may join, each of which links the `next` */
    element_plan *next;
    int spares_used;
};

typedef enum element_status {
    ELEMENT_MADE,
    ELEMENT_DROPPED,
    ELEMENT_SKIPPED, /* the element's error is set for this and the next */
    ELEMENT_FAILED,
} element_status;

void element_plan_reset(element_plan *self);
void element_plan_free(element_plan *self);

/* Each returns NULL on failure. The first gives an invocation to fill in, and the second an empty plan that
 * lasts until `self` is reset. */
invocation *element_plan_add(error_state *error, element_plan *self);
element_plan *element_plan_borrow(error_state *error, element_plan *self);

/* Fills an empty element, one of whose arrays may be left lazy. An error names the example. */
element_status element_plan_run(const element_plan *self, mr_element *element);

/* Applies one invocation to an element. */
bool invocation_apply(const invocation *self, mr_element *element);

#endif
