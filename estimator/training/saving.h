/* When a run takes its checkpoints. */
#ifndef ESTIMATOR_TRAINING_SAVING_H
#define ESTIMATOR_TRAINING_SAVING_H

#include "estimator/training/run.h"

/* Starts the clock, and says so if checkpoints will come less often than was asked. */
void saving_begin(training_run *run);

/* Between loops: learns how the last write went, and starts another if one is due. */
bool saving_after_loop(training_run *run);

/* Gives the model the device's weights, takes a last checkpoint, and waits for it. With an error pending it
 * saves the updates before that error if they are sound, and keeps the error. */
void saving_end(training_run *run);

/* Before work that will take so long. A launcher does not wait for that when it is stopped, so rank 0 holds a
 * snapshot, which a request to stop writes at once. */
bool saving_stand_by(training_run *run, double seconds_ahead);

/* Writes the last checkpoint again, now that the record has the call's outcome. */
void saving_outcome(training_run *run);

#endif
