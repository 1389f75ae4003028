/* One group's weights and slots, on their way between the model and a device. */
#include "estimator/state/group.h"

#include "estimator/state/stored_block.h"

static size_t count_of(const model_weight *entry)
{
    return (size_t)mr_shape_size(entry->weight->shape);
}

bool weight_write_padded(device_loop *loop, const device_buffer *to, size_t offset, weight *w)
{
    static const float zeros[BUFFER_ALIGNMENT];
    size_t count = (size_t)mr_shape_size(w->shape);
    return weight_expand(w) &&
           loop_write(loop, to, offset * sizeof(float), w->values, count * sizeof(float)) &&
           loop_write(loop, to, (offset + count) * sizeof(float), zeros,
                      (aligned_size(w->shape) - count) * sizeof(float));
}

static size_t buffer_size(const weight_group *group, mr_dtype dtype)
{
    return aligned_size(MR_SHAPE((int64_t)group->size)) * dtype_size(dtype);
}

static bool write_values(device_state *state, device_loop *loop, const mr_model *model,
                         const weight_group *group)
{
    device_buffer *buffer = &state->buffers[group->space];
    bool written = loop_reserve(loop, buffer, buffer_size(group, MR_FLOAT32));
    for (size_t i = 0; written && i < group->members.count; i++) {
        size_t index = group->members.items[i];
        written = weight_write_padded(loop, buffer, state->layout.places[index].offset,
                                      model->weights.items[index].weight);
    }
    return written;
}

static bool write_slot_part(device_loop *loop, const device_buffer *to, size_t offset, slot_format format,
                            const model_weight *entry, int slot)
{
    size_t value_size = dtype_size(format.dtype);
    size_t size = count_of(entry) * value_size;
    if (format.dtype == MR_FLOAT32)
        return loop_write(loop, to, offset * value_size, entry->slots[slot], size);
    void *narrow = memory_allocate(entry->weight->layer->base.memory.error, size, 1);
    if (!narrow)
        return false;
    slot_pack(format, entry->slots[slot], count_of(entry), narrow);
    bool written = loop_write(loop, to, offset * value_size, narrow, size);
    written &= loop_wait(loop);
    memory_free(narrow);
    return written;
}

static bool write_slot(device_state *state, device_loop *loop, const mr_model *model,
                       const weight_group *group, int slot)
{
    device_buffer *buffer = &state->buffers[group->space + 1 + slot];
    slot_format format = group->formats[slot];
    float initial = state->layout.optimizer.initial_slots[slot], filling[2];
    slot_pack(format, (float[]){initial, initial}, 2, filling);
    size_t size = buffer_size(group, format.dtype);
    bool written = loop_reserve(loop, buffer, size) && loop_fill(loop, buffer, 0, filling[0], size);
    for (size_t i = 0; written && i < group->members.count; i++) {
        size_t index = group->members.items[i];
        const model_weight *entry = &model->weights.items[index];
        written = !entry->slots[slot] ||
                  write_slot_part(loop, buffer, state->layout.places[index].offset, format, entry, slot);
    }
    return written;
}

static bool wrap_slot(device_state *state, device_loop *loop, mr_model *model, const weight_group *group,
                      int slot)
{
    size_t index = group->members.items[0];
    float *values = model->weights.items[index].slots[slot];
    bool is_new = !values;
    if (is_new && !(values = model_slot_storage(model, index, slot)))
        return false;
    device_buffer *buffer = &state->buffers[group->space + 1 + slot];
    *buffer = loop_wrap(loop, values, group->size * sizeof *values);
    return !is_new || loop_fill(loop, buffer, 0, state->layout.optimizer.initial_slots[slot], buffer->size);
}

bool group_upload(device_state *state, device_loop *loop, mr_model *model, const weight_group *group)
{
    weight *first = model->weights.items[group->members.items[0]].weight;
    if (group->is_stored)
        return stored_block_upload(loop, group->space, &state->buffers[group->space], first);
    if (!weight_expand(first))
        return false;
    bool is_written = state->layout.optimizer.class_name && role_is_trained(group->role);
    bool wraps = loop_shares_memory(loop) && weight_is_large(first) && (!is_written || state->may_overwrite);
    state->trains_in_place |= wraps && is_written;
    if (wraps)
        state->buffers[group->space] = loop_wrap(loop, first->values, group->size * sizeof(float));
    bool going = wraps || write_values(state, loop, model, group);
    for (int slot = 0; going && slot < group->slot_count; slot++)
        going = wraps && group->formats[slot].dtype == MR_FLOAT32
                    ? wrap_slot(state, loop, model, group, slot)
                    : write_slot(state, loop, model, group, slot);
    for (space where = group->space; going && where <= group->space + group->slot_count; where++)
        going = loop_bind(loop, where, &state->buffers[where]);
    return going;
}

static bool read_part(device_loop *loop, const device_buffer *from, size_t offset, mr_dtype dtype, float *to,
                      size_t count)
{
    return from->is_wrapped ||
           loop_read(loop, from, offset * dtype_size(dtype), to, count * dtype_size(dtype));
}

bool group_download(const device_state *state, device_loop *loop, mr_model *model, const weight_group *group)
{
    const device_buffer *buffers = &state->buffers[group->space];
    bool read = true;
    for (size_t i = 0; read && i < group->members.count; i++) {
        const model_weight *entry = &model->weights.items[group->members.items[i]];
        size_t offset = state->layout.places[group->members.items[i]].offset;
        read = read_part(loop, buffers, offset, MR_FLOAT32, weight_storage(entry->weight), count_of(entry));
        for (int slot = 0; read && slot < group->slot_count; slot++)
            read = read_part(loop, &buffers[1 + slot], offset, group->formats[slot].dtype, entry->slots[slot],
                             count_of(entry));
    }
    if (!loop_wait(loop) || !read)
        return false;
    for (int slot = 0; slot < group->slot_count; slot++)
        for (size_t i = 0; group->formats[slot].dtype != MR_FLOAT32 && i < group->members.count; i++) {
            const model_weight *entry = &model->weights.items[group->members.items[i]];
            slot_unpack(group->formats[slot], entry->slots[slot], count_of(entry), entry->slots[slot]);
        }
    return true;
}
