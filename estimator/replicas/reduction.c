/* Making one gradient, and one set of moving statistics, from those of all replicas. */
#include "estimator/replicas/reduction.h"

#include "core/base/integers.h"
#include "core/context/context.h"

#include <string.h>

enum {
    BUCKET_SIZE = 1 << 20 /* floats: enough to hide a network's latency */
};

typedef struct bucket {
    size_t offset, start, size; /* as floats: in SPACE_STATE; in the copies of it on the host */
    bool is_mean;               /* weighted by examples; else a sum */
    int first_device, end_device;
} bucket;

struct reduction {
    arena memory;
    reduction_request request;
    rank_place place;
    LIST(bucket) buckets;
    bool overlaps;  /* there is enough to exchange to repay a thread */
    float **copies; /* by device. A bucket is combined in that of its first */
    float *slices;  /* one from each rank */
    partition sent, received;

    const transport *link;
    error_state error; /* the combining thread's */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t *fetched; /* by device: how many of the buckets it has dealt with */
};

static bool add_buckets(reduction *self, bucket whole)
{
    for (size_t left = whole.size; left > 0;) {
        bucket next = whole;
        next.size = left < BUCKET_SIZE ? left : BUCKET_SIZE;
        left -= next.size;
        next.offset += left;
        next.start += left;
        if (!LIST_PUSH(&self->memory, &self->buckets, next))
            return false;
    }
    return true;
}

static bool plan_device(reduction *self, int index)
{
    const state_layout *layout = &self->request.devices[index].state.layout;
    self->copies[index] =
        arena_allocate(&self->memory, layout->gradients_size + layout->moving_size, sizeof(float));
    if (!self->copies[index] || (index && !self->request.is_staged))
        return self->copies[index];
    int end = self->request.is_staged ? index + 1 : team_size(self->request.team);
    self->overlaps |= !self->request.is_staged && layout->gradients_size > BUCKET_SIZE;
    return add_buckets(self, (bucket){layout_gradients(layout), 0, layout->gradients_size,
                                      self->request.takes_mean, index, end}) &&
           add_buckets(self, (bucket){0, layout->gradients_size, layout->moving_size, true, index, end});
}

static bool plan(reduction *self)
{
    arena *memory = &self->memory;
    size_t devices = (size_t)team_size(self->request.team);
    size_t ranks = (size_t)self->place.count;
    self->copies = arena_allocate(memory, devices, sizeof *self->copies);
    self->fetched = arena_allocate(memory, devices, sizeof *self->fetched);
    self->slices = arena_allocate(memory, ranks > 1 ? BUCKET_SIZE + ranks : 0, sizeof(float));
    self->sent = partition_new(memory, ranks);
    self->received = partition_new(memory, ranks);
    for (size_t i = 0; !memory->error->code && i < devices; i++)
        plan_device(self, (int)i);
    return !memory->error->code;
}

void reduction_free(reduction *self)
{
    if (!self)
        return;
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    arena_free(&self->memory);
    memory_free(self);
}

reduction *reduction_new(reduction_request request)
{
    error_state *error = &request.context->error;
    reduction *self = memory_allocate(error, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (reduction){.memory = {.error = error}, request, .place = ranks_place(request.context)};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    if (plan(self))
        return self;
    reduction_free(self);
    return NULL;
}

/* The combining thread */

/* Adds a replica's values. A mean is a running one, which leaves equal values exactly as they are. */
static void combine_values(float *into, int64_t *examples, const float *from, int64_t added, size_t size,
                           bool is_mean)
{
    if (!added)
        return;
    float share = (float)added / (float)(*examples + added);
    if (!*examples)
        memmove(into, from, size * sizeof *into);
    else if (is_mean)
        for (size_t i = 0; i < size; i++)
            into[i] += (from[i] - into[i]) * share;
    else
        for (size_t i = 0; i < size; i++)
            into[i] += from[i];
    *examples += added;
}

static bool exchange(reduction *self, const bucket *next, float *values)
{
    int ranks = self->place.count;
    int64_t bytes = (int64_t)(next->size * sizeof(float));
    int64_t slice = divide_up((int64_t)next->size, ranks) * (int64_t)sizeof(float);
    for (int i = 0; i < ranks; i++) {
        self->sent.starts[i] = (int)smaller(i * slice, bytes);
        self->sent.sizes[i] = (int)smaller(slice, bytes - self->sent.starts[i]);
    }
    int own_bytes = self->sent.sizes[self->place.index];
    for (int i = 0; i < ranks; i++) {
        self->received.starts[i] = i * own_bytes;
        self->received.sizes[i] = own_bytes;
    }
    if (!self->link->scatter(&self->error, values, self->sent, self->slices, self->received))
        return false;
    size_t size = (size_t)own_bytes / sizeof(float);
    float *own = values + (size_t)self->sent.starts[self->place.index] / sizeof(float);
    int64_t examples = 0;
    for (int i = 0; i < ranks; i++)
        combine_values(own, &examples, self->slices + (size_t)i * size, ranks_note(i).count, size,
                       next->is_mean);
    return self->link->gather(&self->error, values, self->sent);
}

static void *combine_buckets(void *argument)
{
    reduction *self = argument;
    for (size_t index = 0; index < self->buckets.count && !self->error.code; index++) {
        const bucket *next = &self->buckets.items[index];
        pthread_mutex_lock(&self->lock);
        for (int i = next->first_device; i < next->end_device; i++)
            while (self->fetched[i] <= index)
                pthread_cond_wait(&self->changed, &self->lock);
        pthread_mutex_unlock(&self->lock);
        float *values = self->copies[next->first_device] + next->start;
        int64_t examples = self->request.devices->examples;
        for (int i = next->first_device + 1; i < next->end_device; i++)
            combine_values(values, &examples, self->copies[i] + next->start,
                           self->request.devices[i].examples, next->size, next->is_mean);
        if (self->link)
            exchange(self, next, values);
    }
    return NULL;
}

/* The devices */

static bool is_on(const bucket *next, int member)
{
    return member >= next->first_device && member < next->end_device;
}

/* The device goes through every bucket even after a failure, since the other ranks wait for them. */
static bool fetch_buckets(void *argument, int member)
{
    reduction *self = argument;
    step_device *source = &self->request.devices[member];
    const device_program *held = source->held;
    source->held = NULL;
    bool going = true;
    for (size_t index = 0; index < self->buckets.count; index++) {
        const bucket *next = &self->buckets.items[index];
        if (going && held)
            going = loop_run_until(source->loop, held,
                                   program_last_write(&held->source, SPACE_STATE, next->offset, next->size));
        if (going && is_on(next, member))
            going =
                loop_fetch(source->loop, &source->state.buffers[SPACE_STATE], next->offset * sizeof(float),
                           self->copies[member] + next->start, next->size * sizeof(float));
        pthread_mutex_lock(&self->lock);
        self->fetched[member]++;
        pthread_cond_broadcast(&self->changed);
        pthread_mutex_unlock(&self->lock);
    }
    return going && (!held || loop_run(source->loop, held, source->held_result));
}

static bool store_buckets(void *argument, int member)
{
    const reduction *self = argument;
    const step_device *target = &self->request.devices[member];
    bool written = true;
    for (size_t index = 0; written && index < self->buckets.count; index++) {
        const bucket *next = &self->buckets.items[index];
        written = !is_on(next, member) ||
                  loop_write(target->loop, &target->state.buffers[SPACE_STATE], next->offset * sizeof(float),
                             self->copies[next->first_device] + next->start, next->size * sizeof(float));
    }
    return written;
}

bool reduction_run(reduction *self)
{
    self->link = self->place.count > 1 ? ranks_transport(self->request.context) : NULL;
    memset(self->fetched, 0, (size_t)team_size(self->request.team) * sizeof *self->fetched);
    error_clear(&self->error);
    pthread_t thread;
    bool has_thread = self->overlaps && (!self->link || self->link->allows_threads) &&
                      thread_start(&(error_state){0}, &thread, combine_buckets, self);
    bool going = team_run(self->request.team, fetch_buckets, self);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        combine_buckets(self);
    return error_adopt(self->memory.error, &self->error) && going &&
           team_run(self->request.team, store_buckets, self);
}
