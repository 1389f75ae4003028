/* Taking batches through their phases. Each device's thread runs whichever of its phases is ready. */
#include "estimator/stages/pipeline.h"

#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"

#include <string.h>

enum {
    MOST_QUEUED = 32, /* bounds the host's memory. A longer accumulation drains the pipeline on its way */
    NO_PHASE = -1,
};

typedef struct queued_batch {
    pipeline_program program;
    char *result;
    char *host;
    size_t host_room;
} queued_batch;

struct pipeline {
    error_state *error;
    device_team *team;
    const stage_placement *placed;
    mr_stage_schedule schedule;
    queued_batch queue[MOST_QUEUED];
    int count;
    device_buffer buffers[MOST_STAGES][MOST_QUEUED];
    double stage_seconds[MOST_STAGES], seconds;

    /* While it runs. */
    int phase_count;
    bool is_training, is_serial;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    int finished[MOST_PHASES]; /* batches */
    bool has_failed;
};

pipeline *pipeline_new(arena *memory, device_team *team, const stage_placement *placed,
                       mr_stage_schedule schedule)
{
    pipeline *self = arena_allocate(memory, 1, sizeof *self);
    if (!self)
        return NULL;
    self->error = memory->error;
    self->team = team;
    self->placed = placed;
    self->schedule = schedule;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

void pipeline_trim(pipeline *self)
{
    for (int i = 0; i < MOST_QUEUED; i++) {
        for (int stage = 0; stage < self->placed->stage_count; stage++)
            loop_release(team_loop(self->team, self->placed->devices[stage]), &self->buffers[stage][i]);
        memory_free(self->queue[i].host);
        self->queue[i] = (queued_batch){0};
    }
}

void pipeline_free(pipeline *self)
{
    if (!self)
        return;
    pipeline_trim(self);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
}

char *pipeline_next_feed(pipeline *self, pipeline_program work)
{
    if (self->count == MOST_QUEUED && !pipeline_run(self))
        return NULL;
    queued_batch *next = &self->queue[self->count];
    size_t size = work.plan->host_size;
    if (next->host_room < size) {
        memory_free(next->host);
        next->host = memory_allocate_aligned(self->error, size, 1);
        next->host_room = next->host ? size : 0;
    }
    next->program = work;
    return next->host;
}

void pipeline_add(pipeline *self, void *result)
{
    self->queue[self->count++].result = result;
}

void pipeline_drop(pipeline *self)
{
    self->count = 0;
}

static int stage_of(const pipeline *self, int phase_index)
{
    return self->queue->program.plan->phases[phase_index].stage;
}

/* How many batches may be between a stage's forward and backward pass. */
static int most_in_flight(const pipeline *self, int stage)
{
    int later = self->placed->stage_count - 1 - stage;
    if (!self->is_training || self->is_serial)
        return 1;
    return self->schedule == MR_STAGES_GROUPED ? 2 * later + 1 : later + 1;
}

static bool is_ready(const pipeline *self, int index)
{
    const int *finished = self->finished;
    int next = finished[index];
    int last = self->phase_count - 1;
    if (index ? next == finished[index - 1] : self->is_serial && next > finished[last])
        return false;
    bool takes_buffer = self->is_training && index < self->placed->stage_count;
    return !takes_buffer || next - finished[last - index] < most_in_flight(self, index);
}

/* Waits for a phase of this device to be ready, unless it has no more to do. */
static int await_phase(pipeline *self, int member)
{
    while (!self->has_failed) {
        bool has_more = false;
        for (int i = 0; i < self->phase_count; i++) {
            int index = self->schedule == MR_STAGES_GROUPED ? i : self->phase_count - 1 - i;
            if (self->placed->devices[stage_of(self, index)] != member ||
                self->finished[index] == self->count)
                continue;
            if (is_ready(self, index))
                return index;
            has_more = true;
        }
        if (!has_more)
            break;
        pthread_cond_wait(&self->changed, &self->lock);
    }
    return NO_PHASE;
}

static bool read_all(device_loop *loop, device_buffer *buffer, transfer_list list, char *host)
{
    for (size_t i = 0; i < list.count; i++)
        if (!loop_read(loop, buffer, list.items[i].device, host + list.items[i].host, list.items[i].size))
            return false;
    return true;
}

static bool run_phase(pipeline *self, device_loop *loop, int index, int position)
{
    const queued_batch *queued = &self->queue[position];
    const phase *work = &queued->program.plan->phases[index];
    device_buffer *buffer = &self->buffers[work->stage][position % most_in_flight(self, work->stage)];
    double start = clock_seconds();
    bool going = loop_reserve(loop, buffer, queued->program.plan->buffer_sizes[work->stage]);
    for (size_t i = 0; going && i < work->uploads.count; i++) {
        transfer next = work->uploads.items[i];
        going = loop_write(loop, buffer, next.device, queued->host + next.host, next.size);
    }
    going = going && loop_bind(loop, SPACE_RESULT, buffer) &&
            loop_launch(loop, &queued->program.phases[index]) &&
            read_all(loop, buffer, work->downloads, queued->host) &&
            read_all(loop, buffer, work->results, queued->result);
    going = loop_wait(loop) && going;
    self->stage_seconds[work->stage] += self->is_training ? clock_seconds() - start : 0;
    return going;
}

static bool drive_device(void *argument, int member)
{
    pipeline *self = argument;
    bool going = true;
    pthread_mutex_lock(&self->lock);
    for (int index; (index = await_phase(self, member)) != NO_PHASE;) {
        int position = self->finished[index];
        pthread_mutex_unlock(&self->lock);
        going = run_phase(self, team_loop(self->team, member), index, position);
        pthread_mutex_lock(&self->lock);
        self->finished[index]++;
        self->has_failed |= !going;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return going;
}

bool pipeline_run(pipeline *self)
{
    if (!self->count)
        return true;
    self->phase_count = self->queue->program.plan->count;
    self->is_training = self->queue->program.is_training;
    self->is_serial = self->schedule == MR_STAGES_SEQUENTIAL;
    for (int i = 0; i < self->count; i++)
        self->is_serial |= self->queue[i].program.plan->is_serial;
    self->has_failed = false;
    memset(self->finished, 0, sizeof self->finished);
    double start = clock_seconds();
    bool done = team_run(self->team, drive_device, self);
    self->seconds += self->is_training ? clock_seconds() - start : 0;
    self->count = 0;
    return done;
}

const mr_stage_profile *const *pipeline_take_profile(pipeline *self, arena *memory)
{
    const mr_stage_profile **list = arena_allocate(memory, (size_t)self->placed->stage_count, sizeof *list);
    for (int stage = 0; list && stage < self->placed->stage_count; stage++) {
        double busy = self->stage_seconds[stage];
        mr_stage_profile times = {team_name(self->team, self->placed->devices[stage]), busy,
                                  self->seconds > 0 ? 1 - busy / self->seconds : 0};
        list[stage] = arena_copy(memory, &times, 1, sizeof times);
        self->stage_seconds[stage] = 0;
    }
    self->seconds = 0;
    return memory->error->code ? NULL : list;
}
