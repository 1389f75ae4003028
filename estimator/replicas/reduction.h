/* Making one gradient, and one set of moving statistics, from those of all replicas.
 *
 * The state is cut into buckets, last layers first. As the window's last backward pass finishes each, a
 * courier thread combines it: first among this process's replicas, then among the ranks, both in their order.
 * Each rank combines one slice of a bucket and then gets the others' slices, so it sends under twice the
 * bucket's size however many ranks there are. */
#ifndef ESTIMATOR_REPLICAS_REDUCTION_H
#define ESTIMATOR_REPLICAS_REDUCTION_H

#include "estimator/steps/steps.h"

typedef struct reduction reduction;

/* Allocates all that a run needs, so that no rank can fail to take its part in one. */
bool reduction_prepare(step_runner *runner);
void reduction_free(reduction *self); /* NULL is ignored */

/* Straight after the ranks have met to update: finishes the runs that were held back, and leaves the
 * combined values on every device. */
bool reduction_run(step_runner *runner);

#endif
