/* Making one gradient, and one set of moving statistics, from those of all replicas.
 *
 * The state is cut into buckets, last layers first. As an update's last backward pass finishes each, another
 * thread combines it: first among this process's replicas, then among the ranks, both in their order.
 * Each rank combines one slice of a bucket and then gets the others' slices, so it sends under twice the
 * bucket's size however many ranks there are. */
#ifndef ESTIMATOR_REPLICAS_REDUCTION_H
#define ESTIMATOR_REPLICAS_REDUCTION_H

#include "devices/team.h"
#include "estimator/state/device.h"

typedef struct reduction reduction;

typedef struct reduction_request {
    mr_context *context;
    device_team *team;
    step_device *devices;
    bool is_staged;  /* the devices hold the parts of one replica */
    bool takes_mean; /* of the gradients, weighted by examples; else their sum */
} reduction_request;

/* Allocates all that a run needs, so that no rank can fail to take its part in one. */
reduction *reduction_new(reduction_request request);
void reduction_free(reduction *self); /* NULL is ignored */

/* Straight after the ranks have met to update: finishes the runs that were held back, and leaves the
 * combined values on every device. */
bool reduction_run(reduction *self);

#endif
