/* The device loop: the buffers that programs share, and the way of a batch through them. */
#include "devices/loop.h"

#include "core/compile/compile.h"
#include "devices/registry.h"
#include "devices/ring.h"

#include <math.h>
#include <stdlib.h>

struct device_loop {
    device *device;
    const backend *backend;
    arena memory;
    device_buffer state, result, arena;
    device_buffer feed; /* if the device computes in the host's memory; any other uses the ring */
    feed_ring ring;
    size_t queued_part; /* the instructions of the current run that loop_run_until has queued */
    bool is_busy;       /* work has been queued since the last wait */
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
    loop->queued_part = 0;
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
    double arena_size = (double)compiled->source.arena_bytes / sizeof(float);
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
    return (graph){.memory = {.error = loop->memory.error}, .abilities = loop->device->abilities};
}

static bool prepare(device_loop *loop, device_program *compiled)
{
    if (check_room(loop, loop->state.size, compiled))
        compiled->executable = loop->backend->compile(loop->device, &compiled->source);
    return compiled->executable;
}

bool loop_compile(device_loop *loop, graph *g, device_program *compiled)
{
    return program_compile(&compiled->source, g) && prepare(loop, compiled);
}

bool loop_share(device_loop *loop, const device_program *compiled, device_program *copy)
{
    *copy = (device_program){compiled->source, .feed_size = compiled->feed_size,
                             .result_size = compiled->result_size};
    copy->source.memory = (arena){0};
    return prepare(loop, copy);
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

bool loop_reserve_tray(device_loop *loop, device_buffer *tray, size_t size)
{
    return reserve(loop, tray, size);
}

void loop_release_tray(device_loop *loop, device_buffer *tray)
{
    release(loop, tray);
}

bool loop_write_tray(device_loop *loop, device_buffer *tray, size_t offset, const float *values, size_t count)
{
    loop->is_busy |= count > 0;
    return !count || loop->backend->write(loop->device, tray->memory, offset, values, count);
}

bool loop_read_tray(device_loop *loop, device_buffer *tray, size_t offset, float *values, size_t count)
{
    loop->is_busy |= count > 0;
    return !count || loop->backend->read(loop->device, values, tray->memory, offset, count);
}

bool loop_write_state(device_loop *loop, size_t offset, const float *values, size_t count)
{
    return loop_write_tray(loop, &loop->state, offset, values, count);
}

bool loop_read_state(device_loop *loop, size_t offset, float *values, size_t count)
{
    return loop_read_tray(loop, &loop->state, offset, values, count);
}

bool loop_fetch_state(device_loop *loop, size_t offset, float *values, size_t count)
{
    bool read = loop_read_state(loop, offset, values, count);
    return finish_work(loop) && read;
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
    loop->device->loan = (feed_loan){0}; /* of a feed that was given up */
    if (loop->backend->host_address)
        return reserve(loop, &loop->feed, compiled->feed_size)
                   ? loop->backend->host_address(loop->feed.memory)
                   : NULL;
    ring_slot *slot = ring_next(&loop->ring, compiled->feed_size, compiled->result_size);
    return slot ? slot->host.values : NULL;
}

bool loop_lend_to_feed(device_loop *loop, size_t offset, const float *values, size_t count)
{
    if (!loop->backend->host_address || loop->device->loan.count)
        return false;
    loop->device->loan = (feed_loan){values, offset, count};
    return true;
}

static bool queue_piece(device_loop *loop, const device_program *compiled, program_piece piece,
                        device_memory *feed, device_memory *result)
{
    if (!reserve(loop, &loop->arena, (size_t)compiled->source.arena_bytes / sizeof(float)))
        return false;
    device_memory *const spaces[] = {[SPACE_STATE] = loop->state.memory,
                                     [SPACE_FEED] = feed,
                                     [SPACE_RESULT] = result,
                                     [SPACE_ARENA] = loop->arena.memory};
    loop->is_busy = true;
    return loop->backend->run(loop->device, compiled->executable, piece, spaces, compiled->seconds);
}

bool loop_run_on_tray(device_loop *loop, const device_program *compiled, device_buffer *tray)
{
    return queue_piece(loop, compiled, WHOLE_PROGRAM, NULL, tray->memory);
}

/* The run's feed in the device's memory. */
static device_memory *place_feed(device_loop *loop, const device_program *compiled)
{
    if (loop->backend->host_address)
        return loop->feed.memory;
    ring_slot *slot = ring_next(&loop->ring, compiled->feed_size, compiled->result_size);
    bool is_there =
        slot && (loop->queued_part || !compiled->feed_size ||
                 loop->backend->upload(loop->device, slot->feed, slot->host.values, compiled->feed_size));
    return is_there ? slot->feed : NULL;
}

bool loop_run_until(device_loop *loop, const device_program *compiled, size_t end)
{
    program_piece piece = {loop->queued_part, end};
    if (end <= piece.first)
        return true;
    device_memory *feed =
        reserve(loop, &loop->result, compiled->result_size) ? place_feed(loop, compiled) : NULL;
    loop->queued_part = end;
    return feed && queue_piece(loop, compiled, piece, feed, loop->result.memory);
}

bool loop_run(device_loop *loop, const device_program *compiled, float *result)
{
    bool queued = loop_run_until(loop, compiled, SIZE_MAX);
    loop->queued_part = 0;
    loop->device->loan = (feed_loan){0};
    if (queued && loop->backend->host_address)
        return loop->backend->read(loop->device, result, loop->result.memory, 0, compiled->result_size);
    return queued && ring_download(&loop->ring, result, loop->result.memory, compiled->result_size);
}
