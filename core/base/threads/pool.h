/* The threads that kernels and the input pipeline share.
 *
 * A pool of N threads is its owner's thread and N - 1 workers. Tiles of a kernel come before background
 * tasks. Tiles run with denormals flushed on the workers, so the owner must flush them too; tasks run in
 * the default floating-point mode. Small jobs and light tasks go to the first few threads, which the pool
 * keeps on cores that share a cache, while the rest sleep. */
#ifndef CORE_BASE_THREADS_POOL_H
#define CORE_BASE_THREADS_POOL_H

#include "core/base/error.h"

#include <pthread.h>

typedef struct pool pool;

pool *pool_new(error_state *error, int threads);
void pool_free(pool *workers); /* no task may be queued or running */
int pool_threads(const pool *workers);

/* `thread` is below pool_threads, for choosing scratch memory. Results must not depend on it. */
typedef void tile_fn(void *job, int64_t tile, int thread);

/* Runs tiles 0 to count - 1, fewer than 2^31, on this thread and on any workers that are free, and returns
 * when all are done. Only the owner calls it, and never from a tile. It wakes fewer workers than there are
 * tiles. */
void pool_run(pool *workers, int64_t count, tile_fn *run, void *job);

/* For a thread that spins while it waits for another. `turn` counts its calls from 0. */
void pool_pause(const pool *workers, unsigned turn);

typedef enum task_state {
    TASK_IDLE,
    TASK_QUEUED,
    TASK_RUNNING,
} task_state;

/* Background work. Embed one in the work's own struct and set `run`; the rest is the pool's. */
typedef struct pool_task {
    void (*run)(struct pool_task *task);
    struct task_queue *queue;
    struct pool_task *next;
    int thread; /* that runs it; 0 within pool_finish, where no tiles can be waiting */
    _Atomic task_state state;
} pool_task;

/* Queues an idle task for the worker that has the fewest. Each worker's start in the order of submission. */
void pool_submit(pool *workers, pool_task *task);

/* For a running task to call between its parts: runs any tiles that wait for its thread, so that the task
 * only fills the gaps between kernels. Returns the seconds that this took. */
double pool_yield(pool *workers, const pool_task *task);

/* Returns once the task has run, and runs queued tasks on this thread meanwhile. */
void pool_finish(pool *workers, pool_task *task);

/* Returns once the task is idle: takes it from the queue if it has not started. */
void pool_cancel(pool *workers, pool_task *task);

/* Starts a thread that receives no signals, which leaves them to the program's own threads. */
bool thread_start(error_state *error, pthread_t *thread, void *(*run)(void *), void *argument);

#endif
