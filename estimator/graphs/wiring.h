/* Connecting a batch's arrays to a model's inputs and outputs, by name, while a step's graph is built. */
#ifndef ESTIMATOR_GRAPHS_WIRING_H
#define ESTIMATOR_GRAPHS_WIRING_H

#include "estimator/graphs/step_program.h"

typedef struct wiring {
    lowering pass; /* first, so that a model_fn's request finds the rest */
    mr_model *model;
    const batch *batch;
    step_program *step;
    LIST(mr_tensor *) variables; /* one for each of the step's fields */
} wiring;

/* Also notes in the step what batch it is for. */
bool wiring_start(wiring *w, lowering pass, mr_model *model, const batch *like, step_program *step);

/* Each fails with what the batch holds and what the model wants. */
mr_tensor *wiring_input(wiring *w, size_t input);
mr_tensor *wiring_labels(wiring *w, size_t output, const mr_tensor *prediction);

/* The examples' weights for an output; NULL, without an error, if the batch has none. */
mr_tensor *wiring_weights(wiring *w, size_t output);

/* Fails for weights that are named after no output, which would otherwise be ignored. */
bool wiring_check_weights(const wiring *w);

/* Once the graph is whole: passes on to the step's fields which of them the graph uses as indices. */
void wiring_finish(const wiring *w);

#endif
