/* The device loop: the buffers that programs share, and the ring through which batches reach the device. */
#include "devices/loop.h"

#include "devices/registry.h"

enum {
    RING_SLOTS = 256,
    RING_FLOATS = 64 << 20, /* the host waits rather than queue more than this */
};

typedef struct device_buffer {
    device_memory *memory;
    size_t size;
} device_buffer;

typedef struct feed_slot {
    device_buffer on_device;
    float *staging; /* NULL if the device computes in the host's memory */
} feed_slot;

struct device_loop {
    device *device;
    const backend *backend;
    device_buffer state, result, arena;
    feed_slot ring[RING_SLOTS];
    size_t next_slot, queued_floats; /* since the last wait */
};

device_loop *loop_open(mr_context *mr, const char *device_name)
{
    device_loop *loop = memory_allocate(&mr->error, 1, sizeof *loop);
    if (loop)
        loop->device = device_open(mr, device_name);
    if (!loop || !loop->device) {
        memory_free(loop);
        return NULL;
    }
    loop->backend = loop->device->backend;
    return loop;
}

bool loop_wait(device_loop *loop)
{
    loop->next_slot = loop->queued_floats = 0;
    return loop->backend->wait(loop->device);
}

/* Queued work may still be using the buffer. */
static void release(device_loop *loop, device_buffer *buffer)
{
    if (!buffer->memory)
        return;
    loop->backend->wait(loop->device);
    loop->backend->release(loop->device, buffer->memory);
    *buffer = (device_buffer){0};
}

static bool reserve(device_loop *loop, device_buffer *buffer, size_t size)
{
    if (buffer->memory && buffer->size >= size)
        return true;
    release(loop, buffer);
    *buffer = (device_buffer){loop->backend->allocate(loop->device, size ? size : 1), size};
    return buffer->memory;
}

static void release_slot(device_loop *loop, feed_slot *slot)
{
    release(loop, &slot->on_device);
    memory_free(slot->staging);
    slot->staging = NULL;
}

void loop_trim(device_loop *loop)
{
    loop_wait(loop);
    release(loop, &loop->arena);
    for (size_t i = 0; i < RING_SLOTS; i++)
        release_slot(loop, &loop->ring[i]);
}

void loop_close(device_loop *loop)
{
    if (!loop)
        return;
    loop_trim(loop);
    release(loop, &loop->result);
    release(loop, &loop->state);
    loop->backend->close(loop->device);
    memory_free(loop);
}

graph loop_graph(const device_loop *loop)
{
    return (graph){.memory = {.error = &loop->device->context->error}, .claims = loop->backend->claims};
}

bool loop_compile(device_loop *loop, graph *g, device_program *compiled)
{
    if (program_compile(&compiled->source, g))
        compiled->executable = loop->backend->compile(loop->device, &compiled->source);
    return compiled->executable;
}

void loop_discard(device_loop *loop, device_program *compiled)
{
    if (compiled->executable) {
        loop->backend->wait(loop->device);
        loop->backend->discard(loop->device, compiled->executable);
    }
    program_free(&compiled->source);
    *compiled = (device_program){0};
}

bool loop_resize_state(device_loop *loop, size_t size)
{
    return reserve(loop, &loop->state, size);
}

bool loop_write_state(device_loop *loop, size_t offset, const float *values, size_t count)
{
    return !count || loop->backend->write(loop->device, loop->state.memory, offset, values, count);
}

bool loop_read_state(device_loop *loop, size_t offset, float *values, size_t count)
{
    return !count || loop->backend->read(loop->device, values, loop->state.memory, offset, count);
}

bool loop_fill_state(device_loop *loop, size_t offset, float value, size_t count)
{
    float pattern[4096];
    size_t length = count < COUNT_OF(pattern) ? count : COUNT_OF(pattern);
    for (size_t i = 0; i < length; i++)
        pattern[i] = value;
    bool written = true;
    for (size_t done = 0; written && done < count; done += length)
        written =
            loop_write_state(loop, offset + done, pattern, count - done < length ? count - done : length);
    return !count || (loop_wait(loop) && written);
}

float *loop_next_feed(device_loop *loop, const device_program *compiled)
{
    bool ring_is_full = loop->next_slot == RING_SLOTS || loop->queued_floats > RING_FLOATS;
    if (ring_is_full && !loop_wait(loop))
        return NULL;
    feed_slot *slot = &loop->ring[loop->next_slot];
    if (slot->on_device.size < compiled->feed_size)
        release_slot(loop, slot);
    if (!reserve(loop, &slot->on_device, compiled->feed_size))
        return NULL;
    if (loop->backend->host_address)
        return loop->backend->host_address(slot->on_device.memory);
    if (!slot->staging)
        slot->staging =
            memory_allocate_aligned(&loop->device->context->error, slot->on_device.size, sizeof(float));
    return slot->staging;
}

bool loop_run(device_loop *loop, const device_program *compiled, float *result)
{
    const backend *kind = loop->backend;
    if (!reserve(loop, &loop->arena, (size_t)compiled->source.arena_size) ||
        !reserve(loop, &loop->result, compiled->result_size))
        return false;
    feed_slot *slot = &loop->ring[loop->next_slot];
    if (slot->staging) { /* otherwise the run is over on return, and one slot serves them all */
        loop->next_slot++;
        loop->queued_floats += compiled->feed_size;
        if (!kind->write(loop->device, slot->on_device.memory, 0, slot->staging, compiled->feed_size))
            return false;
    }
    device_memory *const spaces[] = {[SPACE_STATE] = loop->state.memory,
                                     [SPACE_FEED] = slot->on_device.memory,
                                     [SPACE_RESULT] = loop->result.memory,
                                     [SPACE_ARENA] = loop->arena.memory};
    return kind->run(loop->device, compiled->executable, spaces, compiled->seconds) &&
           kind->read(loop->device, result, loop->result.memory, 0, compiled->result_size);
}
