/* The device loop: the buffers that programs share, and the way of a batch through them.
 *
 * The host queues any number of runs and then waits once. Sizes and offsets count floats. Errors go to the
 * context. */
#ifndef DEVICES_LOOP_H
#define DEVICES_LOOP_H

#include "core/context/context.h"
#include "core/program/program.h"

typedef struct device_loop device_loop;

typedef struct device_program {
    program source;
    struct executable *executable;
    size_t feed_size, result_size;
    double *seconds; /* if set, the time of each instruction adds up here */
} device_program;

device_loop *loop_open(mr_context *mr, const char *device_name);
void loop_close(device_loop *loop); /* discard its programs first; NULL is ignored */

/* Keeps compiled kernels in a folder, if the device builds any. NULL means $MILLRACE_CACHE, or else
 * "millrace" in the user's cache folder; "off" means none, as before this call. */
bool loop_use_cache(device_loop *loop, const char *folder);

/* Since the loop was opened. */
typedef struct loop_counts {
    int64_t waits;         /* of the host, for work that it had queued */
    int64_t kernels_built; /* from source */
    bool has_cache;
} loop_counts;
loop_counts loop_count(const device_loop *loop);

struct device *loop_device(const device_loop *loop); /* for devices/ and its tests */

/* An empty graph whose composites suit the device. */
graph loop_graph(const device_loop *loop);

/* The caller sets the sizes first, and discards the program even after a failure. */
bool loop_compile(device_loop *loop, graph *g, device_program *compiled);

/* Prepares a program that was compiled for another device of this kind. The copy borrows from it. */
bool loop_share(device_loop *loop, const device_program *compiled, device_program *copy);
void loop_discard(device_loop *loop, device_program *compiled);

/* SPACE_STATE. Resizing loses its contents. Host memory must be left alone until the next wait. */
bool loop_resize_state(device_loop *loop, size_t size);
bool loop_write_state(device_loop *loop, size_t offset, const float *values, size_t count);
bool loop_read_state(device_loop *loop, size_t offset, float *values, size_t count);
bool loop_fill_state(device_loop *loop, size_t offset, float value, size_t count);

/* The host memory to put the program's next feed into. It may have to wait for room in the ring. */
float *loop_next_feed(device_loop *loop, const device_program *compiled);

/* Spares copying one stretch into that feed, if the device can read the host's memory: the values must then
 * last until loop_run returns. Returns whether it took them. */
bool loop_lend_to_feed(device_loop *loop, size_t offset, const float *values, size_t count);

/* Queues the upload of that feed, a run, and the download of its result, which is there after a wait. */
bool loop_run(device_loop *loop, const device_program *compiled, float *result);

/* Before loop_run: queues only the instructions before `end`, which must not lie within a chain. */
bool loop_run_until(device_loop *loop, const device_program *compiled, size_t end);

/* Reads and waits, which it may do in the middle of a run. */
bool loop_fetch_state(device_loop *loop, size_t offset, float *values, size_t count);

/* A tray is the caller's own SPACE_RESULT, for programs without a feed that pass values to each other. Start
 * one as zero. Growing loses its contents. */
typedef struct device_buffer {
    struct device_memory *memory;
    size_t size;
} device_buffer;
bool loop_reserve_tray(device_loop *loop, device_buffer *tray, size_t size);
void loop_release_tray(device_loop *loop, device_buffer *tray);
bool loop_write_tray(device_loop *loop, device_buffer *tray, size_t offset, const float *values,
                     size_t count);
bool loop_read_tray(device_loop *loop, device_buffer *tray, size_t offset, float *values, size_t count);
bool loop_run_on_tray(device_loop *loop, const device_program *compiled, device_buffer *tray);

bool loop_wait(device_loop *loop);

/* Frees the arena and the ring, which come back when they are next needed. */
void loop_trim(device_loop *loop);

#endif
