/* The threads that kernels and the input pipeline share. */
#include "core/base/threads/pool.h"

#include "core/base/memory.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/processor.h"

#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

/* Waking a thread costs tens of microseconds, so an idle worker looks for work this long before it sleeps. */
#define SPIN_SECONDS 300e-6

/* Each thread gets the same share of the tiles every time, and so tends to find their data in its own cache.
 * It takes them from the front, and then takes others' from the back. */
typedef struct worker {
    alignas(64) _Atomic uint64_t share; /* the first unclaimed tile, then the end: 32 bits each */
    pool *pool;
    pthread_t thread;
    int index;
} worker;

struct pool {
    /* Whoever claims a tile may read the job, which cannot change before that tile is finished. */
    tile_fn *run;
    void *job;
    alignas(64) _Atomic int64_t unfinished;

    alignas(64) pthread_mutex_t lock; /* guards the queue and the tasks' states */
    pthread_cond_t work_arrived, task_ended;
    pool_task *first, *last;
    atomic_int queued, sleepers;
    atomic_bool closing;
    bool oversubscribed; /* then spinning would take a core from a thread that has work */
    int threads;
    worker workers[];
};

/* Returns -1 if the share is used up. */
static int64_t claim_tile(worker *from, bool at_front)
{
    uint64_t share = atomic_load(&from->share);
    while (share >> 32 < (uint32_t)share)
        if (atomic_compare_exchange_weak(&from->share, &share, at_front ? share + (1ULL << 32) : share - 1))
            return at_front ? (int64_t)(share >> 32) : (uint32_t)share - 1;
    return -1;
}

static void run_tiles(pool *self, int thread)
{
    int64_t done = 0;
    for (int distance = 0; distance < self->threads; distance++) {
        worker *from = &self->workers[(thread + distance) % self->threads];
        for (int64_t tile; (tile = claim_tile(from, distance == 0)) >= 0; done++)
            self->run(self->job, tile, thread);
    }
    if (done)
        self->unfinished -= done;
}

static void dequeue(pool *self, pool_task *task)
{
    pool_task *previous = NULL;
    pool_task **link = &self->first;
    for (; *link != task; link = &previous->next)
        previous = *link;
    *link = task->next;
    if (self->last == task)
        self->last = previous;
    self->queued--;
    task->state = TASK_IDLE;
}

/* The lock is held before and after, but not meanwhile. */
static void run_first_task(pool *self, int thread)
{
    pool_task *task = self->first;
    dequeue(self, task);
    task->state = TASK_RUNNING;
    task->thread = thread;
    pthread_mutex_unlock(&self->lock);
    task->run(task);
    pthread_mutex_lock(&self->lock);
    task->state = TASK_IDLE;
    pthread_cond_broadcast(&self->task_ended);
}

static bool has_tiles(const worker *me)
{
    uint64_t share = me->share;
    return share >> 32 < (uint32_t)share;
}

static bool has_work(const worker *me)
{
    return has_tiles(me) || me->pool->queued > 0 || me->pool->closing;
}

static void pause_briefly(const pool *self, unsigned turn)
{
    if (self->oversubscribed || turn % 1024 == 1023)
        sched_yield();
    else
        processor_relax();
}

static void wait_for_work(const worker *me)
{
    pool *self = me->pool;
    double deadline = clock_seconds() + SPIN_SECONDS;
    for (unsigned turn = 0; turn % 64 || clock_seconds() < deadline; turn++) {
        if (has_work(me))
            return;
        pause_briefly(self, turn);
    }
    pthread_mutex_lock(&self->lock);
    self->sleepers++;
    while (!has_work(me))
        pthread_cond_wait(&self->work_arrived, &self->lock);
    self->sleepers--;
    pthread_mutex_unlock(&self->lock);
}

static void help_with_tiles(const worker *me)
{
    uint64_t mode = processor_flush_denormals();
    run_tiles(me->pool, me->index);
    processor_restore_mode(mode);
}

static void *work(void *argument)
{
    const worker *me = argument;
    pool *self = me->pool;
    for (wait_for_work(me); !self->closing; wait_for_work(me)) {
        if (self->queued > 0 && !has_tiles(me)) {
            pthread_mutex_lock(&self->lock);
            if (self->first)
                run_first_task(self, me->index);
            pthread_mutex_unlock(&self->lock);
        }
        help_with_tiles(me);
    }
    return NULL;
}

static void wake_workers(pool *self)
{
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->work_arrived);
    pthread_mutex_unlock(&self->lock);
}

void pool_run(pool *workers, int64_t count, tile_fn *run, void *job)
{
    if (count <= 1 || workers->threads == 1) {
        for (int64_t tile = 0; tile < count; tile++)
            run(job, tile, 0);
        return;
    }
    workers->run = run;
    workers->job = job;
    workers->unfinished = count;
    int64_t sharers = count < workers->threads ? count : workers->threads;
    for (int64_t i = sharers - 1; i >= 0; i--)
        workers->workers[i].share =
            (uint64_t)(count * i / sharers) << 32 | (uint64_t)(count * (i + 1) / sharers);
    if (workers->sleepers > 0)
        wake_workers(workers);
    run_tiles(workers, 0);
    for (unsigned turn = 0; workers->unfinished > 0; turn++)
        pause_briefly(workers, turn);
}

void pool_submit(pool *workers, pool_task *task)
{
    pthread_mutex_lock(&workers->lock);
    task->state = TASK_QUEUED;
    task->next = NULL;
    *(workers->last ? &workers->last->next : &workers->first) = task;
    workers->last = task;
    workers->queued++;
    pthread_cond_signal(&workers->work_arrived);
    pthread_mutex_unlock(&workers->lock);
}

double pool_yield(pool *workers, const pool_task *task)
{
    const worker *me = &workers->workers[task->thread];
    if (!task->thread || !has_tiles(me))
        return 0;
    double start = clock_seconds();
    help_with_tiles(me);
    return clock_seconds() - start;
}

void pool_finish(pool *workers, pool_task *task)
{
    pthread_mutex_lock(&workers->lock);
    while (task->state != TASK_IDLE) {
        if (workers->first)
            run_first_task(workers, 0);
        else
            pthread_cond_wait(&workers->task_ended, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
}

void pool_cancel(pool *workers, pool_task *task)
{
    pthread_mutex_lock(&workers->lock);
    if (task->state == TASK_QUEUED)
        dequeue(workers, task);
    while (task->state != TASK_IDLE)
        pthread_cond_wait(&workers->task_ended, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
}

bool thread_start(error_state *error, pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return !failure ||
           FAIL(error, MR_OUT_OF_MEMORY, "cannot start a thread: %s; use fewer threads", strerror(failure));
}

pool *pool_new(error_state *error, int threads)
{
    pool *self = memory_allocate_aligned(error, 1, sizeof *self + (size_t)threads * sizeof(worker));
    if (!self)
        return NULL;
    memset(self, 0, sizeof *self + (size_t)threads * sizeof(worker));
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_arrived, NULL);
    pthread_cond_init(&self->task_ended, NULL);
    self->oversubscribed = threads > processor_count();
    for (self->threads = 1; self->threads < threads; self->threads++) {
        worker *next = &self->workers[self->threads];
        *next = (worker){.pool = self, .index = self->threads};
        if (!thread_start(error, &next->thread, work, next)) {
            pool_free(self);
            return NULL;
        }
    }
    return self;
}

void pool_free(pool *workers)
{
    if (!workers)
        return;
    workers->closing = true;
    wake_workers(workers);
    for (int i = 1; i < workers->threads; i++)
        pthread_join(workers->workers[i].thread, NULL);
    pthread_cond_destroy(&workers->work_arrived);
    pthread_cond_destroy(&workers->task_ended);
    pthread_mutex_destroy(&workers->lock);
    memory_free(workers);
}

int pool_threads(const pool *workers)
{
    return workers->threads;
}
