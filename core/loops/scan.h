/* Building a scan: one step, written once, that a device repeats along the first axis of some sequences.
 *
 * Between scan_begin and scan_end, build the step from its inputs and states with ordinary operations, which
 * may read any earlier tensor too. What does not vary from step to step is computed once, before the loop.
 * Failures are left in the graph, and NULL in gives NULL out. */
#ifndef CORE_LOOPS_SCAN_H
#define CORE_LOOPS_SCAN_H

#include "core/graph/graph.h"

/* A tensor of the step, and what it stands for outside. */
typedef struct scan_link {
    mr_tensor *inner;
    mr_tensor *outer; /* a sequence; a state's first value, and later its last; or an output of every step */
    mr_tensor *next;  /* of a state */
} scan_link;
typedef LIST(scan_link) scan_links;

typedef struct scan {
    graph *graph;
    size_t first; /* the id of the step's first tensor */
    int64_t steps;
    bool reverse; /* it takes the last position first. Outputs stay beside their inputs */
    scan_links inputs, states, outputs;
} scan;

scan scan_begin(graph *g, int64_t steps, bool reverse);

/* The current position of a sequence, without its first axis. */
mr_tensor *scan_input(scan *self, mr_tensor *sequence);

/* A value that passes from step to step. It stays as it is unless it is given the next one. */
mr_tensor *scan_state(scan *self, mr_tensor *initial);
void scan_update(scan *self, mr_tensor *state, mr_tensor *next);

/* Asks for a tensor's value at every step. */
void scan_keep(scan *self, mr_tensor *output);

bool scan_end(scan *self);

/* After that: a state after the last step, and what was kept, along a new first axis. */
mr_tensor *scan_final(const scan *self, const mr_tensor *state);
mr_tensor *scan_stacked(const scan *self, mr_tensor *output);

/* Layers have the batch first, and scans the steps. This turns either into the other. */
mr_tensor *swap_batch_and_time(mr_tensor *x);

#endif
