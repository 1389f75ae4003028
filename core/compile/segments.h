/* Trading time for memory: the backward pass computes the forward pass again, a segment at a time. */
#ifndef CORE_COMPILE_SEGMENTS_H
#define CORE_COMPILE_SEGMENTS_H

#include "core/graph/graph.h"

typedef enum recomputation {
    RECOMPUTE_CHEAP,   /* no more than compiling would */
    RECOMPUTE_EARLIER, /* every segment but the last, whose backward pass follows at once */
    RECOMPUTE_ALL,
} recomputation;

/* The graph's first `backward_start` tensors, at least one, are its forward pass, before and after. */
bool recompute_segments(graph *g, size_t *backward_start, recomputation which);

#endif
