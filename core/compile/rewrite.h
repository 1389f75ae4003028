/* What the passes that change a graph share. Later passes look no further than a view's base. */
#ifndef CORE_COMPILE_REWRITE_H
#define CORE_COMPILE_REWRITE_H

#include "core/graph/graph.h"

/* The same view of another base. NULL if the base is, or if memory ran out. */
mr_tensor *tensor_rebased(mr_tensor *view, mr_tensor *base);

/* Moves each tensor from `first` on to just after its last input, but to no place before `earliest`. The
 * graph must be as it was built. */
bool graph_hoist(graph *g, size_t first, size_t earliest);

/* By id: whether a tensor is its own base, and some assignment depends on it. */
bool *graph_find_needed(const graph *g, arena *memory);

/* For rebuilding a graph or cutting it into several. Copies borrow the originals' constants. */
typedef struct graph_copy {
    graph *into;
    mr_tensor **copies; /* by the original's id. Set one beforehand to have it stand in for the original */
} graph_copy;

/* Adds a tensor like x, without its destination, and notes it as x's copy. It reads the copies of x's inputs,
 * which only leaves may lack. An operation is copied with all its outputs, so a later output has its copy
 * already. */
mr_tensor *tensor_copy(graph_copy *copy, const mr_tensor *x);

/* The same, with its destination. */
mr_tensor *tensor_copy_assigned(graph_copy *copy, const mr_tensor *x);

/* Whether a view is all of its base, in order, though perhaps in another shape. */
static inline bool is_whole_base(const mr_tensor *x)
{
    return tensor_is_contiguous(x) && tensor_size(x) == tensor_size(x->base);
}

#endif
