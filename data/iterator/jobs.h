/* Sharing rows of work among the pool's threads, without a lock.
 *
 * The iterator's thread cuts sets of rows into jobs and queues them. Each other thread has one task of the
 * pool, which claims jobs until none is left. Only the iterator's thread calls these functions. */
#ifndef DATA_ITERATOR_JOBS_H
#define DATA_ITERATOR_JOBS_H

#include "data/engine/element.h"

typedef struct job_queue job_queue;
typedef struct job_set job_set;

/* Runs on any thread, with an element that no other uses meanwhile. */
typedef void row_fn(void *subject, int64_t row, mr_element *workspace);

/* Each returns NULL on failure, and NULL is ignored when freeing. No job may be unfinished then. */
job_queue *job_queue_new(mr_context *mr, row_fn *run);
void job_queue_free(job_queue *self);
job_set *job_set_new(error_state *error, void *subject);
void job_set_free(job_set *set);

/* Runs some rows at once, on this thread. Their time tells how to cut later jobs. */
void job_queue_run(job_queue *self, const job_set *set, int64_t first, int64_t count);

/* Starts some rows of a set that is finished. Jobs are claimed in the order in which they were started. */
void job_queue_start(job_queue *self, job_set *set, int64_t first, int64_t count);

/* Returns once the set's jobs are done or dropped, and runs queued jobs meanwhile. */
void job_queue_finish(job_queue *self, job_set *set);

/* Drops the jobs that no thread has claimed. Their sets must still be finished. */
void job_queue_drop(job_queue *self);

#endif
