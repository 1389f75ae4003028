/* What stays on the device between steps, and its exchange with the model in the host's memory.
 *
 *     trainable | moving | frozen | committed | gradients | scaling | slot 0 | slot 1 ...
 *
 * Moving weights are those that batches assign to, such as normalization statistics. Each update copies them
 * to `committed`, which is what the host reads, so an unfinished update leaves no trace. Only training has
 * the parts after `frozen`. Gradients and slots are laid out like the trainable weights, but a slot of 16
 * bits takes half the room. `scaling` is a row that holds a loss_scaling. */
#ifndef ESTIMATOR_STATE_STATE_H
#define ESTIMATOR_STATE_STATE_H

#include "core/training/training.h"
#include "devices/loop.h"

#define KEPT_ELSEWHERE SIZE_MAX

typedef struct device_state {
    arena memory;
    const bool *keeps; /* for each of the model's weights, whether this device has it. NULL: all */
    uint64_t layout;   /* a hash that tells layouts apart */
    size_t *offsets;   /* of each of the model's weights, or KEPT_ELSEWHERE */
    size_t trainable_size, moving_size, weights_size;
    optimizer_info optimizer;

    enum {
        HOLDS_NOTHING,
        HOLDS_WEIGHTS,
        HOLDS_TRAINING
    } holds;
    uint64_t fingerprint; /* of the model, when the two last agreed */
    bool is_ahead;        /* updates have run since */
} device_state;

static inline size_t state_gradients(const device_state *state)
{
    return state->weights_size + state->moving_size;
}

static inline size_t state_scaling(const device_state *state)
{
    return state_gradients(state) + state->trainable_size;
}

/* The room that so many values of a slot take. */
static inline size_t state_slot_floats(const device_state *state, int slot, size_t count)
{
    return (size_t)dtype_floats(state->optimizer.formats[slot].dtype, (int64_t)count);
}

static inline size_t state_slot(const device_state *state, int slot)
{
    size_t offset = state_scaling(state) + BUFFER_ALIGNMENT;
    for (int earlier = 0; earlier < slot; earlier++)
        offset += state_slot_floats(state, earlier, state->trainable_size + BUFFER_ALIGNMENT) /
                  BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
    return offset;
}

/* Does nothing if the device has what it needs already. */
bool state_upload(device_state *state, device_loop *loop, mr_model *model, bool training);

/* Gives the model what the last finished update left. */
bool state_download(const device_state *state, device_loop *loop, mr_model *model);

/* After a failure: what the device holds is not to be used. */
void state_discard(device_state *state);

static inline size_t aligned_size(mr_shape shape)
{
    return ((size_t)mr_shape_size(shape) + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
}

#endif
