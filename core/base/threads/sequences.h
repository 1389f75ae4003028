/* Independent sequences of passes, each of which a few threads of a pool take together. A pass's tiles wait
 * only for the pass before in their own sequence, so there is no barrier for all threads until the end. */
#ifndef CORE_BASE_THREADS_SEQUENCES_H
#define CORE_BASE_THREADS_SEQUENCES_H

#include "core/base/threads/pool.h"

enum {
    MOST_SEQUENCES = 64
};

typedef struct sequence_tile {
    int64_t sequence, pass, tile;
} sequence_tile;

typedef struct sequences {
    int64_t count, passes;
    int64_t threads_each;
    int64_t (*count_tiles)(const void *job, int64_t pass); /* may give 0 */
    void (*run)(void *job, sequence_tile at, int thread);
    void *job;
} sequences;

/* Like pool_run, and like it needs no worker to be free. */
void sequences_run(pool *workers, const sequences *all);

#endif
