/* The device loop: the buffers that programs share, and the way of a batch through them. */
#include "devices/loop.h"

#include "devices/registry.h"
#include "devices/ring.h"

#include <math.h>
#include <stdlib.h>

typedef struct device_buffer {
    device_memory *memory;
    size_t size;
} device_buffer;

struct device_loop {
    device *device;
    const backend *backend;
    arena memory;
    device_buffer state, result, arena;
    device_buffer feed; /* if the device computes in the host's memory; any other uses the ring */
    feed_ring ring;
    bool is_busy; /* work has been queued since the last wait */
    int64_t waits;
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
    loop->memory.error = &mr->error;
    loop->ring.device = loop->device;
    return loop;
}

static const char *default_cache_folder(arena *memory)
{
    static const char *const places[][2] = {
        {"MILLRACE_CACHE", ""}, {"XDG_CACHE_HOME", "/millrace"}, {"HOME", "/.cache/millrace"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *value = secure_getenv(places[i][0]);
        if (value && *value)
            return arena_format(memory, "%s%s", value, places[i][1]);
    }
    return "off";
}

bool loop_use_cache(device_loop *loop, const char *folder)
{
    if (!loop->backend->builds_kernels)
        return true;
    folder = folder && *folder ? arena_string(&loop->memory, folder) : default_cache_folder(&loop->memory);
    loop->device->cache_folder = text_equal(folder, "off") ? NULL : folder;
    return folder;
}

loop_counts loop_count(const device_loop *loop)
{
    return (loop_counts){loop->waits + loop->ring.waits, loop->device->kernels_built,
                         loop->device->cache_folder != NULL};
}

device *loop_device(const device_loop *loop)
{
    return loop->device;
}

/* Leaves the ring as it is, since the caller may hold its next slot. */
static bool finish_work(device_loop *loop)
{
    loop->waits += loop->is_busy;
    loop->is_busy = false;
    return loop->backend->wait(loop->device);
}

bool loop_wait(device_loop *loop)
{
    bool finished = finish_work(loop);
    return ring_drain(&loop->ring) && finished;
}

static void release(device_loop *loop, device_buffer *buffer)
{
    if (!buffer->memory)
        return;
    finish_work(loop);
    loop->backend->release(loop->device, buffer->memory);
    *buffer = (device_buffer){0};
}

/* Whether the state and a program's buffers would fit. Drivers often fail only when one is first used. */
static bool check_room(const device_loop *loop, size_t state, const device_program *compiled)
{
    const device *target = loop->device;
    const double mebibyte = 1 << 20;
    double arena_size = (double)compiled->source.arena_size;
    double batch = (double)(compiled->feed_size + compiled->result_size);
    double working = arena_size + 2 * batch;
    double all = ((double)state + working) * sizeof(float);
    double largest = fmax((double)state, fmax(arena_size, batch)) * sizeof(float);
    if (!target->memory_bytes ||
        (all <= (double)target->memory_bytes && largest <= (double)target->largest_buffer_bytes))
        return true;
    bool fits_in_all = all <= (double)target->memory_bytes;
    return FAIL(loop->memory.error, MR_OUT_OF_MEMORY,
                "the model is too large for %s: it needs %.0f MiB%s, and the device %s %.0f MiB; %s",
                target->name, (fits_in_all ? largest : all) / mebibyte, fits_in_all ? " in one buffer" : "",
                fits_in_all ? "allows" : "has",
                (double)(fits_in_all ? target->largest_buffer_bytes : target->memory_bytes) / mebibyte,
                working > (double)state ? "use smaller batches and accumulate them, or a larger device"
                                        : "use a larger device, or the CPU");
}

static bool reserve(device_loop *loop, device_buffer *buffer, size_t size)
{
    if (buffer->memory && buffer->size >= size)
        return true;
    release(loop, buffer);
    *buffer = (device_buffer){loop->backend->allocate(loop->device, size ? size : 1), size};
    return buffer->memory;
}

void loop_trim(device_loop *loop)
{
    loop_wait(loop);
    release(loop, &loop->arena);
    release(loop, &loop->feed);
    ring_trim(&loop->ring);
}

void loop_close(device_loop *loop)
{
    if (!loop)
        return;
    loop_trim(loop);
    release(loop, &loop->result);
    release(loop, &loop->state);
    loop->backend->close(loop->device);
    arena_free(&loop->memory);
    memory_free(loop);
}

graph loop_graph(const device_loop *loop)
{
    return (graph){.memory = {.error = loop->memory.error}, .claims = loop->backend->claims};
}

bool loop_compile(device_loop *loop, graph *g, device_program *compiled)
{
    if (program_compile(&compiled->source, g) && check_room(loop, loop->state.size, compiled))
        compiled->executable = loop->backend->compile(loop->device, &compiled->source);
    return compiled->executable;
}

void loop_discard(device_loop *loop, device_program *compiled)
{
    if (compiled->executable) {
        finish_work(loop);
        loop->backend->discard(loop->device, compiled->executable);
    }
    program_free(&compiled->source);
    *compiled = (device_program){0};
}

bool loop_resize_state(device_loop *loop, size_t size)
{
    return check_room(loop, size, &(device_program){0}) && reserve(loop, &loop->state, size);
}

bool loop_write_state(device_loop *loop, size_t offset, const float *values, size_t count)
{
    loop->is_busy |= count > 0;
    return !count || loop->backend->write(loop->device, loop->state.memory, offset, values, count);
}

bool loop_read_state(device_loop *loop, size_t offset, float *values, size_t count)
{
    loop->is_busy |= count > 0;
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
    if (loop->backend->host_address)
        return reserve(loop, &loop->feed, compiled->feed_size)
                   ? loop->backend->host_address(loop->feed.memory)
                   : NULL;
    ring_slot *slot = ring_next(&loop->ring, compiled->feed_size, compiled->result_size);
    return slot ? slot->host.values : NULL;
}

static bool queue_run(device_loop *loop, const device_program *compiled, device_memory *feed)
{
    device_memory *const spaces[] = {[SPACE_STATE] = loop->state.memory,
                                     [SPACE_FEED] = feed,
                                     [SPACE_RESULT] = loop->result.memory,
                                     [SPACE_ARENA] = loop->arena.memory};
    loop->is_busy = true;
    return loop->backend->run(loop->device, compiled->executable, spaces, compiled->seconds);
}

bool loop_run(device_loop *loop, const device_program *compiled, float *result)
{
    const backend *kind = loop->backend;
    if (!reserve(loop, &loop->arena, (size_t)compiled->source.arena_size) ||
        !reserve(loop, &loop->result, compiled->result_size))
        return false;
    if (kind->host_address)
        return queue_run(loop, compiled, loop->feed.memory) &&
               kind->read(loop->device, result, loop->result.memory, 0, compiled->result_size);
    ring_slot *slot = ring_next(&loop->ring, compiled->feed_size, compiled->result_size);
    return slot &&
           (!compiled->feed_size ||
            kind->upload(loop->device, slot->feed, slot->host.values, compiled->feed_size)) &&
           queue_run(loop, compiled, slot->feed) &&
           ring_download(&loop->ring, result, loop->result.memory, compiled->result_size);
}
