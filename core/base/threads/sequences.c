/* Runs sequences of passes. Each one's tiles are numbered through all its passes and claimed in that order,
 * so a thread only ever waits for tiles that are running. */
#include "core/base/threads/sequences.h"

#include "core/base/cache_line.h"

#include <stdalign.h>
#include <stdatomic.h>

typedef struct progress {
    alignas(CACHE_LINE_BYTES) _Atomic int64_t claimed;
    _Atomic int64_t finished;
} progress;

typedef struct sequence_job {
    const pool *workers;
    const sequences *all;
    progress each[MOST_SEQUENCES];
} sequence_job;

static void take_part(void *data, int64_t member, int thread)
{
    sequence_job *self = data;
    const sequences *all = self->all;
    int64_t sequence = member / all->threads_each;
    progress *shared = &self->each[sequence];
    int64_t number = shared->claimed++;
    for (int64_t pass = 0, first = 0, end; pass < all->passes; pass++, first = end)
        for (end = first + all->count_tiles(all->job, pass); number < end; number = shared->claimed++) {
            for (unsigned turn = 0; shared->finished < first; turn++)
                pool_pause(self->workers, turn);
            all->run(all->job, (sequence_tile){sequence, pass, number - first}, thread);
            shared->finished++;
        }
}

void sequences_run(pool *workers, const sequences *all)
{
    sequence_job job = {workers, .all = all};
    pool_run(workers, all->count * all->threads_each, take_part, &job);
}
