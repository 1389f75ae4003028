/* The static memory plan: an offset in one arena for every buffer, from the buffers' lifetimes. */
#ifndef CORE_PROGRAM_PLAN_H
#define CORE_PROGRAM_PLAN_H

#include "core/base/memory.h"

#define NO_BUFFER (-1)

typedef struct buffer {
    int64_t size;
    int64_t first, last; /* the instructions that first write it and last use it */
    /* A buffer of the same size whose `last` is this one's `first`, and whose place it takes over;
     * or NO_BUFFER. */
    int64_t replaces;
    int64_t offset; /* the plan's answer */
} buffer;

/* The buffers must be in order of `first`. Returns the arena's size, or -1 if memory ran out. */
int64_t plan_memory(error_state *error, buffer *buffers, size_t count);

#endif
