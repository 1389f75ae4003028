/* Keeps a pool's workers on cores near its owner's while its jobs are small. */
#include "core/base/threads/placement.h"

#include "core/base/threads/clock.h"
#include "core/base/threads/topology.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Between two reviews of where the workers run. The interval doubles while Linux undoes the moves. */
#define LEAST_REVIEW_SECONDS 0.1
#define MOST_REVIEW_SECONDS 10.0

/* Longer jobs gain more from the caches and the bandwidth of distant cores than they lose in reaching them.
 */
#define SMALL_JOB_SECONDS 20e-6

enum {
    JOBS_PER_CLOCK_READING = 256,
};

/* The affinity is restored at once, so Linux stays free to move the thread again where cores are in demand.
 */
static bool move_thread(pthread_t thread, int processor)
{
    cpu_set_t allowed;
    if (pthread_getaffinity_np(thread, sizeof allowed, &allowed) != 0 || !CPU_ISSET(processor, &allowed))
        return false;
    cpu_set_t wanted = {0};
    CPU_SET(processor, &wanted);
    pthread_setaffinity_np(thread, sizeof wanted, &wanted);
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
    return true;
}

/* Brings the workers that are awake to cores that share the owner's cache. Returns whether it moved one. */
static bool gather_workers(int threads, locate_worker_fn *locate, const void *workers)
{
    cpu_set_t allowed;
    if (threads > CPU_SETSIZE ||
        pthread_getaffinity_np(locate(workers, 1).thread, sizeof allowed, &allowed) != 0)
        return false;
    int present[CPU_SETSIZE] = {sched_getcpu()};
    for (int i = 1; i < threads; i++)
        present[i] = locate(workers, i).processor;
    int wanted[CPU_SETSIZE];
    memcpy(wanted, present, sizeof wanted);
    topology_gather(TOPOLOGY_FOLDER, &allowed, wanted, threads);
    bool has_moved = false;
    for (int i = 1; i < threads; i++)
        has_moved |= wanted[i] != present[i] && move_thread(locate(workers, i).thread, wanted[i]);
    return has_moved;
}

void placement_note_job(placement *self, int threads, locate_worker_fn *locate, const void *workers)
{
    if (++self->jobs % JOBS_PER_CLOCK_READING)
        return;
    double seconds = clock_seconds() - self->last_review;
    if (seconds < self->review_seconds)
        return;
    bool has_moved =
        seconds < (double)self->jobs * SMALL_JOB_SECONDS && gather_workers(threads, locate, workers);
    double interval = self->review_seconds * (has_moved ? 2 : 0.9);
    self->review_seconds = fmin(fmax(interval, LEAST_REVIEW_SECONDS), MOST_REVIEW_SECONDS);
    self->last_review += seconds;
    self->jobs = 0;
}
