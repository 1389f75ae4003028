/* Putting a batch into a program's feed. */
#ifndef ESTIMATOR_BATCHES_FEED_H
#define ESTIMATOR_BATCHES_FEED_H

#include "estimator/steps/steps.h"

/* Whether the batch has the names and shapes that the program was built for. */
bool feed_fits(const step_program *step, const batch *data);

/* Fails, naming the example, for a label or an index that is out of range. */
bool feed_fill(const mr_model *model, const step_program *step, const batch *data, step_controls controls,
               float *feed);

#endif
