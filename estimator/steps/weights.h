/* The model's weights and optimizer on all of a runner's devices. */
#ifndef ESTIMATOR_STEPS_WEIGHTS_H
#define ESTIMATOR_STEPS_WEIGHTS_H

#include "estimator/steps/runner.h"

/* As in state.h, for each device. */
bool steps_upload(step_runner *runner, bool training);
bool steps_download(step_runner *runner);
void steps_discard(step_runner *runner);
bool steps_are_ahead(const step_runner *runner);

/* Whether the model is as it was at the last upload or download; and a promise that its changes since then
 * do not concern the devices. */
bool steps_are_current(const step_runner *runner);
void steps_agree(step_runner *runner);

/* Whether updates change some of the model's own memory; and a demand, before any, that they never do. */
bool steps_train_in_place(const step_runner *runner);
void steps_spare_model(step_runner *runner);

bool steps_are_frozen(const step_runner *runner); /* there are weights, but none is trainable */

#endif
