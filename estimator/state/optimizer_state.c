/* The optimizer's part of a device's state, its slots and its loss scale, to and from the model. */
#include "estimator/state/optimizer_state.h"

enum {
    SCALING_SIZE = sizeof(loss_scaling) / sizeof(float)
};

/* Where a weight's part of a slot lies, and how many floats it fills. */
static size_t slot_offset(const device_state *state, int slot, size_t weight_index)
{
    return state_slot(state, slot) + state_slot_floats(state, slot, state->offsets[weight_index]);
}

static bool write_part(const device_state *state, device_loop *loop, const mr_model *model, int slot,
                       size_t weight_index)
{
    const model_weight *entry = &model->weights.items[weight_index];
    size_t size = state_slot_floats(state, slot, aligned_size(entry->weight->shape));
    float *packed = memory_allocate(state->memory.error, size, sizeof *packed);
    if (!packed)
        return false;
    slot_pack(state->optimizer.formats[slot], entry->slots[slot], (size_t)mr_shape_size(entry->weight->shape),
              packed);
    bool written = loop_write_state(loop, slot_offset(state, slot, weight_index), packed, size);
    written &= loop_wait(loop);
    memory_free(packed);
    return written;
}

static bool write_slot(const device_state *state, device_loop *loop, const mr_model *model, int slot)
{
    float initial = state->optimizer.initial_slots[slot], filling[2];
    slot_pack(state->optimizer.formats[slot], (float[]){initial, initial}, 2, filling);
    bool written = loop_fill_state(loop, state_slot(state, slot), filling[0],
                                   state_slot_floats(state, slot, state->trainable_size));
    for (size_t i = 0; written && i < model->weights.count; i++)
        if (state->offsets[i] < state->trainable_size && model->weights.items[i].slots[slot])
            written = write_part(state, loop, model, slot, i);
    return written;
}

bool optimizer_state_write(const device_state *state, device_loop *loop, const mr_model *model)
{
    loss_scaling scaling = model->scaling;
    scaling.scale = (float)mr_model_loss_scale(model);
    bool written = !state->optimizer.scales_loss ||
                   loop_write_state(loop, state_scaling(state), (const float *)&scaling, SCALING_SIZE);
    for (int slot = 0; written && slot < state->optimizer.slot_count; slot++)
        written = write_slot(state, loop, model, slot);
    return loop_wait(loop) && written;
}

static bool read_slot(const device_state *state, device_loop *loop, mr_model *model, int slot)
{
    bool read = true;
    for (size_t i = 0; read && i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (state->offsets[i] < state->trainable_size)
            read =
                loop_read_state(loop, slot_offset(state, slot, i), entry->slots[slot],
                                state_slot_floats(state, slot, (size_t)mr_shape_size(entry->weight->shape)));
    }
    if (!loop_wait(loop) || !read)
        return false;
    slot_format format = state->optimizer.formats[slot];
    for (size_t i = 0; format.dtype != MR_FLOAT32 && i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (state->offsets[i] < state->trainable_size)
            slot_unpack(format, entry->slots[slot], (size_t)mr_shape_size(entry->weight->shape),
                        entry->slots[slot]);
    }
    return true;
}

bool optimizer_state_read(const device_state *state, device_loop *loop, mr_model *model)
{
    bool read = !state->optimizer.scales_loss ||
                loop_read_state(loop, state_scaling(state), (float *)&model->scaling, SCALING_SIZE);
    for (int slot = 0; read && slot < state->optimizer.slot_count; slot++)
        read = read_slot(state, loop, model, slot);
    return loop_wait(loop) && read;
}
