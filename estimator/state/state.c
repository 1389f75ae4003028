/* What stays on the device between steps, and its exchange with the model in the host's memory. */
#include "estimator/state/state.h"

#include "core/base/random.h"
#include "estimator/state/optimizer_state.h"

typedef enum role {
    TRAINABLE,
    MOVING,
    FROZEN,
    ROLE_COUNT
} role;

static role role_of(const weight *w)
{
    return !w->layer->trainable ? FROZEN : w->learned ? TRAINABLE : MOVING;
}

static bool lay_out(device_state *state, const mr_model *model)
{
    arena_free(&state->memory);
    state->offsets = arena_allocate(&state->memory, model->weights.count, sizeof *state->offsets);
    if (!state->offsets)
        return false;
    size_t ends[ROLE_COUNT];
    size_t offset = 0;
    state->layout = model_precision_hash(model);
    for (role part = 0; part < ROLE_COUNT; part++) {
        for (size_t i = 0; i < model->weights.count; i++) {
            const weight *w = model->weights.items[i].weight;
            if (role_of(w) != part)
                continue;
            state->offsets[i] = !state->keeps || state->keeps[i] ? offset : KEPT_ELSEWHERE;
            if (state->offsets[i] == KEPT_ELSEWHERE)
                continue;
            state->layout = random_mix(state->layout, i * ROLE_COUNT + part);
            offset += aligned_size(w->shape);
        }
        ends[part] = offset;
    }
    state->trainable_size = ends[TRAINABLE];
    state->moving_size = ends[MOVING] - ends[TRAINABLE];
    state->weights_size = ends[FROZEN];
    return true;
}

static size_t committed_offset(const device_state *state, size_t weight_index)
{
    return state->offsets[weight_index] - state->trainable_size + state->weights_size;
}

/* Zeros fill the rest of the last row, since one update runs over all the rows. */
static bool write_padded(device_loop *loop, size_t offset, const float *values, mr_shape shape)
{
    static const float zeros[BUFFER_ALIGNMENT];
    size_t size = (size_t)mr_shape_size(shape);
    return loop_write_state(loop, offset, values, size) &&
           loop_write_state(loop, offset + size, zeros, aligned_size(shape) - size);
}

static bool write_training_state(const device_state *state, device_loop *loop, const mr_model *model)
{
    bool written = loop_fill_state(loop, state_gradients(state), 0, state->trainable_size);
    for (size_t i = 0; written && i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        if (state->offsets[i] != KEPT_ELSEWHERE && role_of(w) == MOVING)
            written = write_padded(loop, committed_offset(state, i), w->values, w->shape);
    }
    return written && optimizer_state_write(state, loop, model);
}

bool state_upload(device_state *state, device_loop *loop, mr_model *model, bool training)
{
    bool has_enough = state->holds == HOLDS_TRAINING || (state->holds == HOLDS_WEIGHTS && !training);
    if (state->is_ahead || (has_enough && state->fingerprint == model_fingerprint(model)))
        return true;
    state->holds = HOLDS_NOTHING;
    if (!model_initialize(model) || !lay_out(state, model))
        return false;
    state->optimizer = training ? training_optimizer_info(model) : (optimizer_info){0};
    bool written = loop_resize_state(loop, training ? state_slot(state, state->optimizer.slot_count)
                                                    : state->weights_size);
    for (size_t i = 0; written && i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        written =
            state->offsets[i] == KEPT_ELSEWHERE || write_padded(loop, state->offsets[i], w->values, w->shape);
    }
    written = written && (!training || write_training_state(state, loop, model));
    if (!loop_wait(loop) || !written)
        return false;
    state->holds = training ? HOLDS_TRAINING : HOLDS_WEIGHTS;
    state->fingerprint = model_fingerprint(model);
    return true;
}

/* Comes first, so that running out of memory cannot leave the model half updated. */
static bool make_room_for_slots(const device_state *state, mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++)
        for (int slot = 0; state->offsets[i] < state->trainable_size && slot < state->optimizer.slot_count;
             slot++)
            if (!model_slot_storage(model, i, slot))
                return false;
    return true;
}

bool state_download(const device_state *state, device_loop *loop, mr_model *model)
{
    bool read = make_room_for_slots(state, model);
    for (size_t i = 0; read && i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        size_t size = (size_t)mr_shape_size(entry->weight->shape);
        size_t offset = state->offsets[i];
        if (offset < state->trainable_size + state->moving_size)
            read = loop_read_state(loop, offset < state->trainable_size ? offset : committed_offset(state, i),
                                   weight_storage(entry->weight), size);
    }
    return loop_wait(loop) && read && optimizer_state_read(state, loop, model);
}

void state_discard(device_state *state)
{
    state->holds = HOLDS_NOTHING;
    state->is_ahead = false;
}
