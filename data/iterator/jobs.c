/* Sharing rows of work among the pool's threads, without a lock. */
#include "data/iterator/jobs.h"

#include "core/base/cache_line.h"
#include "core/base/integers.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"
#include "core/context/context.h"

#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>

#define JOB_SECONDS 100e-6 /* long enough to hide the claiming, short enough to share a batch */

enum {
    MOST_JOBS = 64, /* in a set */
    RING_JOBS = 4096,
};

typedef struct job {
    job_set *set;
    int64_t first, count;
    double seconds; /* 0 if it was dropped */
} job;

struct job_set {
    void *subject;
    bool is_started;
    atomic_int unfinished;
    sem_t finished; /* posted by whoever ends the last job */
    job jobs[MOST_JOBS];
};

/* What one thread works with. The first is the iterator's own thread's, and is never submitted. */
typedef struct runner {
    alignas(CACHE_LINE_BYTES) pool_task task;
    job_queue *queue;
    atomic_bool is_active; /* it will look at the queue again before its task ends */
    mr_element workspace;
    error_state error;
} runner;

struct job_queue {
    row_fn *run;
    pool *workers; /* NULL with one thread */
    int threads;
    alignas(CACHE_LINE_BYTES) double row_seconds;
    alignas(CACHE_LINE_BYTES) _Atomic int64_t claimed;
    alignas(CACHE_LINE_BYTES) _Atomic int64_t queued;
    job *_Atomic ring[RING_JOBS];
    runner runners[];
};

/* A place in the ring is written again only once it is claimed, which makes a stale claim of it fail. */
static job *claim(job_queue *self)
{
    for (int64_t next = self->claimed; next < self->queued;) {
        job *found = self->ring[next % RING_JOBS];
        if (atomic_compare_exchange_weak(&self->claimed, &next, next + 1))
            return found;
    }
    return NULL;
}

static void end_job(const job *ended)
{
    job_set *set = ended->set;
    if (--set->unfinished == 0)
        sem_post(&set->finished);
}

/* Returns the seconds that the rows took, without those given to kernels' tiles in between. */
static double run_rows(runner *self, void *subject, int64_t first, int64_t count)
{
    const job_queue *queue = self->queue;
    double start = clock_seconds();
    for (int64_t row = first; row < first + count; row++) {
        if (self != queue->runners)
            start += pool_yield(queue->workers, &self->task);
        queue->run(subject, row, &self->workspace);
    }
    return clock_seconds() - start;
}

/* False if there was none. */
static bool run_next_job(runner *self)
{
    job *next = claim(self->queue);
    if (!next)
        return false;
    next->seconds = run_rows(self, next->set->subject, next->first, next->count);
    end_job(next);
    return true;
}

static void run_task(pool_task *task)
{
    runner *self = (runner *)task;
    do {
        while (run_next_job(self))
            continue;
        self->is_active = false;
    } while (self->queue->claimed < self->queue->queued && !atomic_exchange(&self->is_active, true));
}

static void activate_runners(job_queue *self, int wanted)
{
    for (runner *each = self->runners + 1; wanted && each < self->runners + self->threads; each++) {
        if (each->is_active || atomic_exchange(&each->is_active, true))
            continue;
        pool_cancel(self->workers, &each->task); /* its last run may not have returned yet */
        pool_submit(self->workers, &each->task);
        wanted--;
    }
}

static void push(job_queue *self, job *added)
{
    int64_t place = self->queued;
    while (place - self->claimed == RING_JOBS)
        run_next_job(self->runners);
    atomic_store_explicit(&self->ring[place % RING_JOBS], added, memory_order_relaxed);
    self->queued = place + 1;
}

static void notice_time(job_queue *self, double row_seconds)
{
    self->row_seconds = self->row_seconds > 0 ? (self->row_seconds + row_seconds) / 2 : row_seconds;
}

void job_queue_run(job_queue *self, const job_set *set, int64_t first, int64_t count)
{
    notice_time(self, run_rows(self->runners, set->subject, first, count) / (double)count);
}

void job_queue_start(job_queue *self, job_set *set, int64_t first, int64_t count)
{
    if (!count)
        return;
    if (!self->workers) {
        job_queue_run(self, set, first, count);
        return;
    }
    int64_t grain = larger((int64_t)(JOB_SECONDS / (self->row_seconds + 1e-9)), divide_up(count, MOST_JOBS));
    int jobs = (int)divide_up(count, grain);
    set->is_started = true;
    set->unfinished = jobs;
    for (int i = 0; i < jobs; i++) {
        set->jobs[i] = (job){set, first + i * grain, .count = smaller(grain, count - i * grain)};
        push(self, &set->jobs[i]);
    }
    activate_runners(self, jobs);
}

void job_queue_finish(job_queue *self, job_set *set)
{
    if (!set->is_started)
        return;
    while (set->unfinished && run_next_job(self->runners))
        continue;
    while (sem_wait(&set->finished) != 0) /* a signal has interrupted it */
        continue;
    set->is_started = false;
    if (set->jobs->seconds > 0)
        notice_time(self, set->jobs->seconds / (double)set->jobs->count);
}

void job_queue_drop(job_queue *self)
{
    for (const job *dropped; (dropped = claim(self));)
        end_job(dropped);
}

job_set *job_set_new(error_state *error, void *subject)
{
    job_set *set = memory_allocate(error, 1, sizeof *set);
    if (!set)
        return NULL;
    set->subject = subject;
    sem_init(&set->finished, 0, 0);
    return set;
}

void job_set_free(job_set *set)
{
    if (set)
        sem_destroy(&set->finished);
    memory_free(set);
}

job_queue *job_queue_new(mr_context *mr, row_fn *run)
{
    pool *workers = mr->threads > 1 ? context_pool(mr) : NULL;
    size_t size = sizeof(job_queue) + (size_t)mr->threads * sizeof(runner);
    job_queue *self = mr->threads == 1 || workers ? memory_allocate_aligned(&mr->error, 1, size) : NULL;
    if (!self)
        return NULL;
    *self = (job_queue){.run = run, .workers = workers, .threads = mr->threads};
    for (runner *each = self->runners; each < self->runners + self->threads; each++)
        *each =
            (runner){.task.run = run_task, .queue = self, .workspace = {.error = &each->error, .rows = 1}};
    return self;
}

void job_queue_free(job_queue *self)
{
    for (int i = 0; self && i < self->threads; i++) {
        if (i)
            pool_cancel(self->workers, &self->runners[i].task);
        scratch_free(&self->runners[i].workspace.memory);
    }
    memory_free(self);
}
