/* The graph of one batch: the forward pass, then the predictions, or the loss, metrics and gradients. */
#ifndef ESTIMATOR_GRAPHS_STEP_GRAPH_H
#define ESTIMATOR_GRAPHS_STEP_GRAPH_H

#include "estimator/graphs/setup.h"
#include "estimator/graphs/step_program.h"

/* Builds a step's graph, and fills in its feed and columns. `backward_start` is an id, or 0 for none.
 */
bool step_graph_build(const graph_setup *setup, graph *g, const batch *like, step_program *step,
                      size_t *backward_start);

/* Gives a pass all the model's weights, as variables where the devices keep them. */
bool step_graph_add_weights(const graph_setup *setup, lowering *pass);

/* Runs a model_fn on such a batch, so that its variables exist. */
bool step_graph_probe(mr_model *model, mr_mode mode, const batch *like);

#endif
