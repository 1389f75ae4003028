/* What stays on a device between steps, and its exchange with the model in the host's memory. */
#ifndef ESTIMATOR_STATE_STATE_H
#define ESTIMATOR_STATE_STATE_H

#include "devices/loop.h"
#include "estimator/state/layout.h"

typedef struct device_state {
    arena memory;
    const bool *keeps;  /* as in layout_request */
    bool may_overwrite; /* it may train the model's large weights and their slots where they lie */

    state_layout layout;
    device_buffer *buffers; /* by space. One that is wrapped is the model's own memory */
    bool trains_in_place;

    enum {
        HOLDS_NOTHING,
        HOLDS_WEIGHTS,
        HOLDS_TRAINING
    } holds;
    uint64_t fingerprint; /* of the model, when the two last agreed */
    bool is_ahead;        /* updates have run since */
} device_state;

/* Does nothing if the device has what it needs already. */
bool state_upload(device_state *state, device_loop *loop, mr_model *model, bool training);

/* Gives the model what the last finished update left. */
bool state_download(const device_state *state, device_loop *loop, mr_model *model);

/* After a failure: what the device holds is not to be used. */
void state_discard(device_state *state);

void state_free(device_state *state, device_loop *loop);

#endif
