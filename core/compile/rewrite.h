/* What the passes that change a graph share. Later passes look no further than a view's base. */
#ifndef CORE_COMPILE_REWRITE_H
#define CORE_COMPILE_REWRITE_H

#include "core/graph/graph.h"

typedef LIST(mr_tensor *) tensor_order;

/* The same view of another base. NULL if the base is, or if memory ran out. */
mr_tensor *tensor_rebased(mr_tensor *view, mr_tensor *base);

/* Makes these the graph's tensors, and numbers them again. */
bool graph_reorder(graph *g, const tensor_order *order);

#endif
