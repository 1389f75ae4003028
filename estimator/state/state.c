/* What stays on a device between steps, and its exchange with the model in the host's memory. */
#include "estimator/state/state.h"

#include "estimator/state/group.h"

void state_discard(device_state *state)
{
    state->holds = HOLDS_NOTHING;
    state->is_ahead = state->trains_in_place = false;
}

void state_free(device_state *state, device_loop *loop)
{
    for (space where = 0; state->buffers && where < layout_end_space(&state->layout); where++)
        loop_release(loop, &state->buffers[where]);
    arena_free(&state->memory);
    state->buffers = NULL;
    state->layout = (state_layout){0};
    state_discard(state);
}

static bool write_moving(const device_state *state, device_loop *loop, const mr_model *model, size_t start)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight_place *place = &state->layout.places[i];
        if (place->role == ROLE_MOVING &&
            !weight_write_padded(loop, &state->buffers[SPACE_STATE], start + place->offset,
                                 model->weights.items[i].weight))
            return false;
    }
    return true;
}

static bool write_training_state(const device_state *state, device_loop *loop, const mr_model *model)
{
    const state_layout *layout = &state->layout;
    const device_buffer *buffer = &state->buffers[SPACE_STATE];
    loss_scaling scaling = model->scaling;
    scaling.scale = (float)mr_model_loss_scale(model);
    bool written = write_moving(state, loop, model, layout->moving_size) &&
                   loop_fill(loop, buffer, layout_gradients(layout) * sizeof(float), 0,
                             layout->gradients_size * sizeof(float)) &&
                   loop_write(loop, buffer, layout_scaling(layout) * sizeof(float), &scaling, sizeof scaling);
    return loop_wait(loop) && written;
}

static bool write_all(device_state *state, device_loop *loop, mr_model *model, bool training)
{
    const state_layout *layout = &state->layout;
    device_buffer *buffer = &state->buffers[SPACE_STATE];
    size_t size = training ? layout_scaling(layout) + BUFFER_ALIGNMENT : layout->moving_size;
    bool written = loop_reserve(loop, buffer, size * sizeof(float)) && loop_bind(loop, SPACE_STATE, buffer) &&
                   write_moving(state, loop, model, 0);
    for (size_t i = 0; written && i < layout->groups.count; i++)
        written = group_upload(state, loop, model, layout->groups.items[i]);
    written = written && (!training || write_training_state(state, loop, model));
    return loop_wait(loop) && written;
}

bool state_upload(device_state *state, device_loop *loop, mr_model *model, bool training)
{
    bool has_enough = state->holds == HOLDS_TRAINING || (state->holds == HOLDS_WEIGHTS && !training);
    if (state->is_ahead || (has_enough && state->fingerprint == model_fingerprint(model)))
        return true;
    state_free(state, loop);
    layout_request request = {model, state->keeps, training, loop_shares_memory(loop)};
    if (model_initialize(model) && layout_make(&state->layout, &state->memory, request))
        state->buffers =
            arena_allocate(&state->memory, (size_t)layout_end_space(&state->layout), sizeof *state->buffers);
    if (!state->buffers || !write_all(state, loop, model, training))
        return false;
    state->holds = training ? HOLDS_TRAINING : HOLDS_WEIGHTS;
    state->fingerprint = model_fingerprint(model);
    return true;
}

/* Comes first, so that running out of memory cannot leave the model half updated. */
static bool make_room_for_slots(const state_layout *layout, mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++)
        for (int slot = 0; layout->places[i].group && slot < layout->places[i].group->slot_count; slot++)
            if (!model_slot_storage(model, i, slot))
                return false;
    return true;
}

static bool read_committed(const device_state *state, device_loop *loop, mr_model *model)
{
    const state_layout *layout = &state->layout;
    const device_buffer *buffer = &state->buffers[SPACE_STATE];
    bool read =
        !layout->optimizer.scales_loss || loop_read(loop, buffer, layout_scaling(layout) * sizeof(float),
                                                    &model->scaling, sizeof model->scaling);
    for (size_t i = 0; read && i < model->weights.count; i++) {
        weight *w = model->weights.items[i].weight;
        if (layout->places[i].role == ROLE_MOVING)
            read = loop_read(loop, buffer, (layout->moving_size + layout->places[i].offset) * sizeof(float),
                             weight_storage(w), (size_t)mr_shape_size(w->shape) * sizeof(float));
    }
    return loop_wait(loop) && read;
}

bool state_download(const device_state *state, device_loop *loop, mr_model *model)
{
    const state_layout *layout = &state->layout;
    bool read = make_room_for_slots(layout, model) && read_committed(state, loop, model);
    for (size_t i = 0; read && i < layout->groups.count; i++)
        read = !role_is_trained(layout->groups.items[i]->role) ||
               group_download(state, loop, model, layout->groups.items[i]);
    return read;
}
