/* Connecting a batch's arrays to a model's inputs and outputs, by name, while a step's graph is built. */
#ifndef ESTIMATOR_GRAPHS_WIRING_H
#define ESTIMATOR_GRAPHS_WIRING_H

#include "estimator/graphs/step_program.h"

/* An array of the batch that the graph has asked for. */
typedef struct fed_array {
    size_t index;
    bool is_label;
    mr_tensor *floats, *integers; /* variables. The second is NULL for an array of floats */
} fed_array;

typedef struct wiring {
    lowering pass; /* first, so that a model_fn's request finds the rest */
    mr_model *model;
    const batch *batch;
    step_program *step;
    LIST(fed_array) arrays;
} wiring;

/* Also notes in the step what batch it is for. */
bool wiring_start(wiring *w, lowering pass, mr_model *model, const batch *like, step_program *step);

/* Each fails with what the batch holds and what the model wants. */
mr_tensor *wiring_input(wiring *w, size_t input);
mr_tensor *wiring_labels(wiring *w, size_t output, const mr_tensor *prediction);

/* Makes class numbers, as a folder of classes gives them, suit the losses that want probabilities too. */
mr_tensor *wiring_adapt_classes(const mr_model *model, size_t output, mr_tensor *labels,
                                const mr_tensor *prediction);

/* The examples' weights for an output; NULL, without an error, if the batch has none. */
mr_tensor *wiring_weights(wiring *w, size_t output);

/* Likewise, which pixels of the batch's masks are not ignored. */
mr_tensor *wiring_counted_pixels(wiring *w);

/* Fails for weights that are named after no output, which would otherwise be ignored. */
bool wiring_check_weights(const wiring *w);

/* Once the graph is whole: lays out the step's feed, for the variables that it reads. Unless `first_space` is
 * SPACE_FEED, each gets a space of its own, from that one on. */
bool wiring_finish(const wiring *w, space first_space);

#endif
