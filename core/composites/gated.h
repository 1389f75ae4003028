/* What the recurrent composites share: optional inputs, those of a gated_request, and weights' gradients. */
#ifndef CORE_COMPOSITES_GATED_H
#define CORE_COMPOSITES_GATED_H

#include "core/composites/composites.h"
#include "core/graph/table.h"

recurrence_request gated_steps(const gated_request *request, cell_fn *step, const void *cell,
                               size_t state_count);

/* Only these make a composite. */
bool gated_has_usual_activations(const gated_request *request);

/* The request of an OP_LSTM or an OP_GRU, but for the input that only one of them has. */
gated_request gated_request_of(const mr_tensor *composite);

/* Puts a scalar in the place of each input that is NULL, but the first. Returns the `absent_inputs`. */
uint32_t fill_absent_inputs(mr_tensor **inputs, size_t count);

/* NULL for an input that is only a placeholder. */
mr_tensor *input_if_present(const mr_tensor *composite, int input);

/* The gradient of weights that multiplied `fed` at every step. Both arguments are T,B,width. */
mr_tensor *gated_weights_gradient(mr_tensor *fed, mr_tensor *of_product);

/* For a composite and for its gradient. */
cost_rule gated_cost;

#endif
