/* The threads that kernels and the input pipeline share.
 *
 * Nothing is common to all of them: each has its own share of a job's tiles, its own queue of tasks and its
 * own semaphore. A worker that runs out helps only its partners, whose numbers differ from its own in one
 * bit. The owner looks at every share, so a job ends even if no worker ever runs. */
#include "core/base/threads/pool.h"

#include "core/base/cache_line.h"
#include "core/base/integers.h"
#include "core/base/memory.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/placement.h"
#include "core/base/threads/processor.h"
#include "core/base/threads/task_queue.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>

/* Waking a thread costs tens of microseconds, so an idle one looks for work this long before it sleeps. */
#define SPIN_SECONDS 300e-6

/* Until a job is this old, each thread keeps its share: its data would take longer to follow a tile. */
#define PATIENCE_SECONDS 10e-6

/* Each thread gets the same share of the tiles every time, and so tends to find their data in its own cache.
 * It takes them from the front, and others take them from the back. Whoever claims a tile may read `run`,
 * which cannot change before that tile is finished. */
typedef struct share {
    _Atomic uint64_t unclaimed; /* the first, then the end: 32 bits each */
    _Atomic int64_t unfinished;
    tile_fn *run;
    void *_Atomic job;
} share;

typedef struct worker {
    alignas(CACHE_LINE_BYTES) share tiles;
    alignas(CACHE_LINE_BYTES) task_queue tasks;
    alignas(CACHE_LINE_BYTES) atomic_bool is_asleep;
    atomic_int processor; /* on which it last waited for work */
    sem_t wake_up;
    pool *pool;
    pthread_t thread;
    int index;
} worker;

struct pool {
    atomic_bool closing;
    bool oversubscribed; /* then spinning would take a core from a thread that has work */
    int threads;

    alignas(CACHE_LINE_BYTES) placement placement; /* the owner's alone */

    worker workers[]; /* the first is the owner */
};

static bool has_tiles(const worker *me)
{
    uint64_t unclaimed = me->tiles.unclaimed;
    return unclaimed >> 32 < (uint32_t)unclaimed;
}

/* Returns -1 if the share is used up. */
static int64_t claim_tile(share *from, bool at_front)
{
    uint64_t range = from->unclaimed;
    while (range >> 32 < (uint32_t)range)
        if (atomic_compare_exchange_weak(&from->unclaimed, &range,
                                         at_front ? range + (1ULL << 32) : range - 1))
            return at_front ? (int64_t)(range >> 32) : (uint32_t)range - 1;
    return -1;
}

static void run_share(worker *from, int thread)
{
    share *tiles = &from->tiles;
    int64_t done = 0;
    for (int64_t tile; (tile = claim_tile(tiles, from->index == thread)) >= 0; done++)
        tiles->run(tiles->job, tile, thread);
    if (done)
        tiles->unfinished -= done;
}

/* `start` is when this thread began with the job. */
static void steal_tiles(worker *from, int thread, double start)
{
    while (has_tiles(from) && clock_seconds() < start + PATIENCE_SECONDS)
        processor_relax();
    run_share(from, thread);
}

static void help_with_tiles(worker *me)
{
    __builtin_prefetch(me->tiles.job);
    double start = clock_seconds();
    uint64_t mode = processor_flush_denormals();
    run_share(me, me->index);
    for (int bit = 1; bit < me->pool->threads; bit *= 2)
        if ((me->index ^ bit) < me->pool->threads)
            steal_tiles(&me->pool->workers[me->index ^ bit], me->index, start);
    processor_restore_mode(mode);
}

static bool run_a_task(worker *me)
{
    bool has_run = task_queue_run_first(&me->tasks, me->index);
    for (int bit = 1; !has_run && bit < me->pool->threads; bit *= 2)
        if ((me->index ^ bit) < me->pool->threads)
            has_run = task_queue_run_first(&me->pool->workers[me->index ^ bit].tasks, me->index);
    return has_run;
}

static bool wake(worker *sleeper)
{
    bool was_asleep = sleeper->is_asleep && atomic_exchange(&sleeper->is_asleep, false);
    if (was_asleep)
        sem_post(&sleeper->wake_up);
    return was_asleep;
}

/* Each worker that is woken does the same, so many wake in few steps. */
static void wake_two_with_tiles(pool *self, int64_t first, int64_t end)
{
    for (int woken = 0; first < end && woken < 2; first++)
        woken +=
            self->workers[first].is_asleep && has_tiles(&self->workers[first]) && wake(&self->workers[first]);
}

static bool has_work(const worker *me)
{
    return has_tiles(me) || me->tasks.waiting > 0 || me->pool->closing;
}

void pool_pause(const pool *workers, unsigned turn)
{
    if (workers->oversubscribed || turn % 1024 == 1023)
        sched_yield();
    else
        processor_relax();
}

/* Start with a `spin` of zero. Returns false once it is time to sleep instead. */
typedef struct spin {
    unsigned turn;
    double start;
} spin;

static bool spin_once(const pool *self, spin *state)
{
    pool_pause(self, state->turn);
    if (state->turn++ % 64)
        return true;
    double now = clock_seconds();
    state->start = state->turn == 1 ? now : state->start;
    return now < state->start + SPIN_SECONDS;
}

static void sleep_until_woken(worker *me)
{
    me->is_asleep = true;
    if (has_work(me) && atomic_exchange(&me->is_asleep, false))
        return;
    while (sem_wait(&me->wake_up) != 0)
        continue;
    wake_two_with_tiles(me->pool, me->index + 1, me->pool->threads);
}

static void wait_for_work(worker *me)
{
    int processor = sched_getcpu();
    if (me->processor != processor)
        me->processor = processor;
    for (spin state = {0}; !has_work(me);)
        if (!spin_once(me->pool, &state)) {
            sleep_until_woken(me);
            return;
        }
}

static void *work(void *argument)
{
    worker *me = argument;
    for (wait_for_work(me); !me->pool->closing; wait_for_work(me))
        do {
            if (has_tiles(me))
                help_with_tiles(me);
        } while (run_a_task(me));
    return NULL;
}

static worker_place locate_worker(const void *workers, int index)
{
    const worker *each = &((const pool *)workers)->workers[index];
    return (worker_place){each->thread, each->is_asleep ? -1 : each->processor};
}

/* The stores are not sequentially consistent, so that the cache lines of all shares are fetched together. */
static void deal_share(share *to, uint64_t first, uint64_t end, tile_fn *run, void *job)
{
    to->run = run;
    atomic_store_explicit(&to->job, job, memory_order_relaxed);
    atomic_store_explicit(&to->unfinished, (int64_t)(end - first), memory_order_relaxed);
    atomic_store_explicit(&to->unclaimed, first << 32 | end, memory_order_release);
}

void pool_run(pool *workers, int64_t count, tile_fn *run, void *job)
{
    if (workers->threads > 1 && !workers->oversubscribed)
        placement_note_job(&workers->placement, workers->threads, locate_worker, workers);
    int64_t sharers = smaller(count, workers->threads);
    if (sharers <= 1) {
        for (int64_t tile = 0; tile < count; tile++)
            run(job, tile, 0);
        return;
    }
    for (int64_t i = 0; i < sharers; i++)
        deal_share(&workers->workers[i].tiles, (uint64_t)(count * i / sharers),
                   (uint64_t)(count * (i + 1) / sharers), run, job);
    workers->workers->tiles.unfinished += 0; /* a fence, lest a worker fall asleep unseen */
    wake_two_with_tiles(workers, 1, sharers);
    double start = clock_seconds();
    run_share(workers->workers, 0);
    for (int64_t i = 1; i < sharers; i++)
        steal_tiles(&workers->workers[i], 0, start);
    for (int64_t i = 0; i < sharers; i++)
        for (unsigned turn = 0; workers->workers[i].tiles.unfinished > 0; turn++)
            pool_pause(workers, turn);
}

void pool_submit(pool *workers, pool_task *task)
{
    worker *chosen = &workers->workers[workers->threads > 1];
    for (worker *each = chosen + 1; each < workers->workers + workers->threads && chosen->tasks.unfinished;
         each++)
        if (each->tasks.unfinished < chosen->tasks.unfinished)
            chosen = each;
    task_queue_add(&chosen->tasks, task);
    wake(chosen);
}

double pool_yield(pool *workers, const pool_task *task)
{
    worker *me = &workers->workers[task->thread];
    if (!task->thread || !has_tiles(me))
        return 0;
    double start = clock_seconds();
    help_with_tiles(me);
    return clock_seconds() - start;
}

/* Prefers the queue that `awaited` is in. */
static bool run_any_task(pool *self, const pool_task *awaited)
{
    bool has_run = task_queue_run_first(awaited->queue, 0);
    for (int i = 0; !has_run && i < self->threads; i++)
        has_run = task_queue_run_first(&self->workers[i].tasks, 0);
    return has_run;
}

static void await_task(const pool *self, const pool_task *task)
{
    for (spin state = {0}; task->state == TASK_RUNNING;)
        if (!spin_once(self, &state))
            task_queue_await(task->queue, task);
}

void pool_finish(pool *workers, pool_task *task)
{
    while (task->state != TASK_IDLE)
        if (!run_any_task(workers, task))
            await_task(workers, task);
}

void pool_cancel(pool *workers, pool_task *task)
{
    if (task->state == TASK_QUEUED)
        task_queue_withdraw(task->queue, task);
    await_task(workers, task);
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

/* Only the workers below `started` have a thread. */
static void close_pool(pool *self, int started)
{
    self->closing = true;
    for (int i = 1; i < started; i++)
        wake(&self->workers[i]);
    for (int i = 1; i < started; i++)
        pthread_join(self->workers[i].thread, NULL);
    for (int i = 0; i < self->threads; i++) {
        task_queue_close(&self->workers[i].tasks);
        sem_destroy(&self->workers[i].wake_up);
    }
    memory_free(self);
}

pool *pool_new(error_state *error, int threads)
{
    size_t size = sizeof(pool) + (size_t)threads * sizeof(worker);
    pool *self = memory_allocate_aligned(error, 1, size);
    if (!self)
        return NULL;
    memset(self, 0, size);
    self->oversubscribed = threads > processor_count();
    self->threads = threads;
    for (int i = 0; i < threads; i++) {
        self->workers[i].pool = self;
        self->workers[i].index = i;
        task_queue_open(&self->workers[i].tasks);
        sem_init(&self->workers[i].wake_up, 0, 0);
    }
    for (int i = 1; i < threads; i++)
        if (!thread_start(error, &self->workers[i].thread, work, &self->workers[i])) {
            close_pool(self, i);
            return NULL;
        }
    return self;
}

void pool_free(pool *workers)
{
    if (workers)
        close_pool(workers, workers->threads);
}

int pool_threads(const pool *workers)
{
    return workers->threads;
}
