/* The gradient rule of each primitive. */
#ifndef CORE_GRAPH_GRADIENT_RULES_H
#define CORE_GRAPH_GRADIENT_RULES_H

#include "core/graph/graph.h"

gradient_rule reshape_gradient, transpose_gradient, broadcast_gradient, slice_gradient, pad_gradient;
gradient_rule concatenate_gradient, map_gradient, reduce_gradient, matmul_gradient, gather_gradient;
gradient_rule scatter_add_gradient, unfold_gradient, fold_gradient;

#endif
