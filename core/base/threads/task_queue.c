/* The background tasks that were dealt to one thread of a pool. */
#include "core/base/threads/task_queue.h"

void task_queue_open(task_queue *self)
{
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->task_ended, NULL);
}

void task_queue_close(task_queue *self)
{
    pthread_cond_destroy(&self->task_ended);
    pthread_mutex_destroy(&self->lock);
}

void task_queue_add(task_queue *self, pool_task *task)
{
    task->queue = self;
    task->next = NULL;
    pthread_mutex_lock(&self->lock);
    task->state = TASK_QUEUED;
    *(self->last ? &self->last->next : &self->first) = task;
    self->last = task;
    self->unfinished++;
    self->waiting++;
    pthread_mutex_unlock(&self->lock);
}

static void take_out(task_queue *self, const pool_task *task)
{
    pool_task *previous = NULL;
    pool_task **link = &self->first;
    for (; *link != task; link = &previous->next)
        previous = *link;
    *link = task->next;
    if (self->last == task)
        self->last = previous;
    self->waiting--;
}

/* Its owner may free the task as soon as it is idle. */
static void end_task(task_queue *self, pool_task *task)
{
    self->unfinished--;
    task->state = TASK_IDLE;
    pthread_cond_broadcast(&self->task_ended);
}

bool task_queue_run_first(task_queue *self, int thread)
{
    if (!self->waiting)
        return false;
    pthread_mutex_lock(&self->lock);
    pool_task *task = self->first;
    if (task) {
        take_out(self, task);
        task->state = TASK_RUNNING;
        task->thread = thread;
        pthread_mutex_unlock(&self->lock);
        task->run(task);
        pthread_mutex_lock(&self->lock);
        end_task(self, task);
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

void task_queue_withdraw(task_queue *self, pool_task *task)
{
    pthread_mutex_lock(&self->lock);
    if (task->state == TASK_QUEUED) {
        take_out(self, task);
        end_task(self, task);
    }
    pthread_mutex_unlock(&self->lock);
}

void task_queue_await(task_queue *self, const pool_task *task)
{
    pthread_mutex_lock(&self->lock);
    while (task->state == TASK_RUNNING)
        pthread_cond_wait(&self->task_ended, &self->lock);
    pthread_mutex_unlock(&self->lock);
}
