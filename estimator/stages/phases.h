/* A batch's graph, cut into the phases through which a pipeline takes the batch.
 *
 * With S stages, phase s is the forward pass of stage s, and in training phase 2S - 2 - s is its backward
 * pass, so the last stage does both in one. A phase only reads what earlier ones have written.
 *
 * Each batch in a stage has a buffer on that stage's device. It holds what has arrived, what is to leave, and
 * what the backward pass needs from the forward pass; programs address it as SPACE_RESULT. Between stages,
 * values wait on the host in the batch's host buffer, after its feed. */
#ifndef ESTIMATOR_STAGES_PHASES_H
#define ESTIMATOR_STAGES_PHASES_H

#include "estimator/stages/placement.h"

enum {
    MOST_PHASES = 2 * MOST_STAGES - 1
};

/* Offsets and a size, in bytes. */
typedef struct transfer {
    size_t host, device, size;
} transfer;
typedef LIST(transfer) transfer_list;

typedef struct phase {
    int stage;
    graph graph;
    transfer_list uploads, downloads; /* from and to the host buffer */
    transfer_list results;            /* to the batch's result */
} phase;

typedef struct phase_plan {
    int count;
    phase phases[MOST_PHASES];
    size_t buffer_sizes[MOST_STAGES], host_size;
    /* A forward pass reads a weight that a later phase assigns to, as when stages share a normalization
     * layer, so a batch must wait for the one before to finish. */
    bool is_serial;
} phase_plan;

typedef struct phase_request {
    const stage_placement *placed;
    graph
        *whole; /* the variables of its weights and gradients have the origin of the stage that keeps them */
    size_t backward_start; /* an id; 0 if it has no backward pass */
    size_t feed_size;
    bool recomputes;
} phase_request;

/* The lists go into `memory`. The graphs borrow from the whole; free them even after a failure. */
bool phases_cut(phase_plan *plan, arena *memory, const phase_request *request);
void phases_free_graphs(phase_plan *plan);

#endif
