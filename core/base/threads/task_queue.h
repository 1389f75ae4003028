/* The background tasks that were dealt to one thread of a pool. Any thread may run them. */
#ifndef CORE_BASE_THREADS_TASK_QUEUE_H
#define CORE_BASE_THREADS_TASK_QUEUE_H

#include "core/base/threads/pool.h"

#include <stdatomic.h>

typedef struct task_queue {
    pthread_mutex_t lock; /* guards every change, and those of its tasks' states */
    pool_task *first, *last;
    atomic_int waiting, unfinished;
    pthread_cond_t task_ended;
} task_queue;

void task_queue_open(task_queue *self);
void task_queue_close(task_queue *self);

void task_queue_add(task_queue *self, pool_task *task);

/* Returns false if no task was waiting. */
bool task_queue_run_first(task_queue *self, int thread);

/* Makes a task idle if it has not started. */
void task_queue_withdraw(task_queue *self, pool_task *task);

/* Sleeps while a task runs. */
void task_queue_await(task_queue *self, const pool_task *task);

#endif
