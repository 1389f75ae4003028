/* Dynamic loss scaling as a graph: the scale halves after an overflow, and doubles after many steps without.
 */
#ifndef CORE_TRAINING_SCALING_H
#define CORE_TRAINING_SCALING_H

#include "core/model/model.h"

/* Scalars of one update. */
typedef struct scaling_step {
    mr_tensor *scale;   /* that its gradients have: set it from scaling_scale */
    mr_tensor *skipped; /* the updates before it that were */
    mr_tensor *fits;    /* 1 if its gradients are finite; else it is to be skipped */
    mr_tensor *counts;  /* 0 for an overflow that a smaller scale may mend, else 1 */
} scaling_step;

/* Assigns the next values of the loss_scaling at `offset` in the state. `squares` is the sum of those of all
 * the gradients. */
bool scaling_advance(const mr_model *model, size_t offset, mr_tensor *squares, scaling_step *step);

/* The scale that is at that offset. */
mr_tensor *scaling_scale(graph *g, size_t offset);

#endif
