/* Putting a batch into a program's feed. */
#ifndef ESTIMATOR_BATCHES_FEED_H
#define ESTIMATOR_BATCHES_FEED_H

#include "estimator/steps/steps.h"

/* Whether the batch has the names and shapes that the program was built for. */
bool feed_fits(const step_program *step, const batch *data);

typedef struct feed_target {
    float *values;
    device_loop *borrower; /* if set, it runs while the batch lasts, and may read the batch in place */
} feed_target;

/* Fails, naming the example, for a label or an index that is out of range. Warns once if the first input is
 * outside the range of the runner's convention. */
bool feed_fill(step_runner *runner, const step_program *step, const batch *data, step_controls controls,
               feed_target feed);

#endif
