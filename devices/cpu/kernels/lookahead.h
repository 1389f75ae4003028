/* For kernels that fetch a lookahead while they compute. A fetcher takes one line in each innermost step. */
#ifndef DEVICES_CPU_KERNELS_LOOKAHEAD_H
#define DEVICES_CPU_KERNELS_LOOKAHEAD_H

#include "devices/cpu/kernels/kernels.h"
#include "devices/cpu/kernels/vectors/vector.h"

typedef struct fetcher {
    const char *next;
    int64_t pace; /* in bytes */
} fetcher;

/* The first in the list that has something left to fetch, or NULL. */
SPECIALIZED lookahead *lookahead_unfinished(lookahead *ahead)
{
    while (ahead && ahead->next == ahead->end)
        ahead = ahead->then;
    return ahead;
}

/* Goes no further than the start of the next row. */
SPECIALIZED void lookahead_advance(lookahead *ahead, int64_t bytes)
{
    ahead->done += bytes;
    if (ahead->done >= ahead->next->bytes) {
        ahead->done = 0;
        ahead->next->start += ahead->next->stride;
        ahead->next += ahead->next->more_rows-- == 0;
    }
}

/* Takes what a loop of this many steps is to fetch. If nothing is left, it stays at `idle`. */
SPECIALIZED fetcher fetcher_take(lookahead *ahead, int64_t steps, const void *idle)
{
    ahead = lookahead_unfinished(ahead);
    if (!ahead)
        return (fetcher){idle, 0};
    fetcher taken = {ahead->next->start + ahead->done, sizeof(vector)};
    lookahead_advance(ahead, steps * taken.pace);
    return taken;
}

SPECIALIZED void fetcher_step(fetcher *self)
{
    __builtin_prefetch(self->next, 0, 2);
    self->next += self->pace;
}

#endif
