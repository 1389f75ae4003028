/* Queuing batches on a runner's devices. */
#ifndef ESTIMATOR_STEPS_QUEUE_H
#define ESTIMATOR_STEPS_QUEUE_H

#include "estimator/steps/runner.h"

/* Queues a run on one of this process's replicas, and fills in `keep` and `take`. Its result is there after
 * steps_wait. */
bool steps_run(step_runner *runner, const step_program *step, const batch *data, int replica,
               step_controls controls, void *result);

/* Makes the runner's sparse gradients suit its layout. */
bool steps_prepare_sparse(step_runner *runner);

/* Finishes the runs so far, and adds up their sparse gradients. */
bool steps_collect_rows(step_runner *runner);

/* Starts the runs that were held back so that the devices could take them together. */
bool steps_flush(step_runner *runner);

/* Abandons an accumulation that has had no update. While an error is pending, it drops what was held back. */
bool steps_wait(step_runner *runner);

#endif
