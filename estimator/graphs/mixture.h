/* Scoring an example that MixUp or CutMix has made of two as those two, each by its share. That suits every
 * loss, and equals a cross-entropy of the soft row. */
#ifndef ESTIMATOR_GRAPHS_MIXTURE_H
#define ESTIMATOR_GRAPHS_MIXTURE_H

#include "core/training/training.h"
#include "estimator/graphs/wiring.h"

/* If the batch's labels are mixed classes, gives the output its `parts`, and the larger one's labels. */
bool mixture_separate(const wiring *w, size_t index, scored_output *output);

#endif
