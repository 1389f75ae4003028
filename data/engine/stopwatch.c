/* Stopwatches: the time that all threads have spent in one transform. */
#include "data/engine/stopwatch.h"

#include "core/base/cache_line.h"
#include "core/base/threads/clock.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    STOPWATCH_SUMS = 64,
};

/* Each core adds to a sum in a cache line of its own. */
struct stopwatch {
    const char *name;
    _Atomic int64_t nanoseconds[STOPWATCH_SUMS][CACHE_LINE_BYTES / sizeof(int64_t)];
};

stopwatch *stopwatch_new(arena *memory, stopwatch_list *profile, const char *name)
{
    stopwatch *watch = profile ? arena_allocate(memory, 1, sizeof *watch) : NULL;
    if (!watch)
        return NULL;
    watch->name = name;
    return LIST_PUSH(memory, profile, watch) ? watch : NULL;
}

double stopwatch_start(const stopwatch *watch)
{
    return watch ? clock_seconds() : 0;
}

void stopwatch_stop(stopwatch *watch, double start)
{
    if (watch)
        *watch->nanoseconds[(unsigned)sched_getcpu() % STOPWATCH_SUMS] +=
            (int64_t)((clock_seconds() - start) * 1e9);
}

const char *stopwatch_read(const stopwatch *watch, double *seconds)
{
    *seconds = 0;
    for (int i = 0; i < STOPWATCH_SUMS; i++)
        *seconds += (double)*watch->nanoseconds[i] * 1e-9;
    return watch->name;
}
