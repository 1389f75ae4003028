/* The backward pass of a batch's graph, and where it stores the gradients. */
#ifndef ESTIMATOR_GRAPHS_GRADIENTS_H
#define ESTIMATOR_GRAPHS_GRADIENTS_H

#include "estimator/graphs/setup.h"
#include "estimator/graphs/wiring.h"

/* Sets `backward_start` to the id of the pass's first tensor. */
bool add_gradients(const graph_setup *setup, const wiring *w, mr_tensor *loss, size_t *backward_start);

#endif
