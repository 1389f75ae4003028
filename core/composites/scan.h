/* A recurrence over a sequence: B examples, T steps, and states of H units.
 *
 * Its definition is the steps written out. A graph that claims OP_SCAN gets the step only once:
 *   - First come the step's arguments, each an OP_SCAN_ARGUMENT. One whose input is a sequence B,T,W stands
 *     for the current step's B,W. One whose input is B,H stands for a state, which starts as that input.
 *   - Then comes the body: every tensor up to the OP_SCAN. It may read any tensor from before the arguments.
 *   - The inputs of OP_SCAN are the arguments (sequences, then states), then the next value of each state.
 *     Its result is B,T,states*H: the states after each step, side by side. It has no gradient. */
#ifndef CORE_COMPOSITES_SCAN_H
#define CORE_COMPOSITES_SCAN_H

#include "core/graph/graph.h"

enum {
    MOST_STATES = 2
};

/* Replaces each state by its next value, given one step of the sequence. */
typedef void scan_step(const void *cell, mr_tensor *input, mr_tensor **states);

typedef struct scan_request {
    scan_step *step;
    const void *cell;
    mr_tensor *sequence; /* B,T,W */
    mr_tensor *mask;     /* B,T or NULL. Where it is 0, a step keeps the states */
    int64_t units;
    size_t state_count;
    mr_tensor *initial[MOST_STATES]; /* B,H each. NULL: zeros */
} scan_request;

typedef struct scan_result {
    mr_tensor *sequence;           /* B,T,H: the first state after each step */
    mr_tensor *final[MOST_STATES]; /* B,H each */
} scan_result;

scan_result op_scan(const scan_request *request);

/* A request's initial state of this index, with zeros for NULL. */
mr_tensor *scan_initial_state(const scan_request *request, size_t index);

/* Takes apart the states after each step, B,T,states*H, as a backend gives them. */
scan_result scan_result_of(const scan_request *request, mr_tensor *states);

#endif
