/* The gradient rule of each primitive. */
#ifndef CORE_GRAPH_GRADIENT_RULES_H
#define CORE_GRAPH_GRADIENT_RULES_H

#include "core/graph/graph.h"

/* NULL if no gradient passes through this tensor. */
gradient_rule *gradient_rule_of(const mr_tensor *x);

#endif
