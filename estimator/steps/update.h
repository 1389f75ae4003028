/* The end of an accumulation: the replicas' gradients become one, and each device steps its weights. */
#ifndef ESTIMATOR_STEPS_UPDATE_H
#define ESTIMATOR_STEPS_UPDATE_H

#include "estimator/steps/runner.h"

/* What the ranks tell each other of the batches since the last update. */
typedef struct accumulation_summary {
    uint64_t place; /* in the input */
    bool wants_stop;
    int64_t examples; /* set by steps_end_accumulation */
} accumulation_summary;

/* Meets the other ranks. Afterwards the summary is that of all, and if it has examples, an update must
 * follow. Nothing is spoiled by a failure here, whereas the state is by one in the update. */
bool steps_end_accumulation(step_runner *runner, accumulation_summary *summary);

/* Queues the update, whose result is there after steps_wait. `rate` is as in struct update. */
bool steps_update(step_runner *runner, int64_t iterations, double rate, int64_t examples,
                  float result[UPDATE_RESULT_SIZE]);

#endif
