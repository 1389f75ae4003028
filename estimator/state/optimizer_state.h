/* The optimizer's part of a device's state, its slots and its loss scale, to and from the model. */
#ifndef ESTIMATOR_STATE_OPTIMIZER_STATE_H
#define ESTIMATOR_STATE_OPTIMIZER_STATE_H

#include "estimator/state/state.h"

/* Each waits for the loop. Reading needs the model to have storage for every slot. */
bool optimizer_state_write(const device_state *state, device_loop *loop, const mr_model *model);
bool optimizer_state_read(const device_state *state, device_loop *loop, mr_model *model);

#endif
