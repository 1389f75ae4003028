/* One of an estimator's devices: its state, and its part of the batches of an update. */
#ifndef ESTIMATOR_STATE_DEVICE_H
#define ESTIMATOR_STATE_DEVICE_H

#include "estimator/state/state.h"

typedef struct step_device {
    device_loop *loop;
    device_state state;

    /* For a replica: its examples since the last update, and the run whose feed is filled but that has not
     * started. */
    int64_t examples;
    const device_program *held;
    void *held_result;
} step_device;

#endif
