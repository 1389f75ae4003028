/* Keeps a pool's workers on cores near its owner's while its jobs are small. */
#ifndef CORE_BASE_THREADS_PLACEMENT_H
#define CORE_BASE_THREADS_PLACEMENT_H

#include <pthread.h>
#include <stdint.h>

/* Start one as zero. */
typedef struct placement {
    int64_t jobs; /* since the last review */
    double last_review, review_seconds;
} placement;

typedef struct worker_place {
    pthread_t thread;
    int processor; /* -1 while it sleeps */
} worker_place;

typedef worker_place locate_worker_fn(const void *workers, int index);

/* The owner, which is the first of two or more threads, calls it for every job. Now and then it moves some.
 */
void placement_note_job(placement *self, int threads, locate_worker_fn *locate, const void *workers);

#endif
