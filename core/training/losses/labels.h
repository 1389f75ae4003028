/* Fitting labels and weights to the predictions that they go with. */
#ifndef CORE_TRAINING_LOSSES_LABELS_H
#define CORE_TRAINING_LOSSES_LABELS_H

#include "core/graph/graph.h"

/* What a loss or a metric compares predictions with. */
typedef enum label_form {
    LABELS_DENSE,   /* a value for each predicted value */
    LABELS_INDICES, /* a class for each row of the last axis */
    LABELS_ANY,
} label_form;

/* Adds or drops a last axis of 1. Fails, showing both shapes, if the labels still lack the form. */
bool labels_fit(label_form form, mr_tensor **labels, mr_tensor **predictions);

/* Keras's guess, from the shapes, for a loss or metric whose name leaves the form open. */
bool labels_are_indices(const mr_tensor *labels, const mr_tensor *predictions);

/* A mask or weights for the leading axes of `values`, made to broadcast against them. NULL stays NULL. */
mr_tensor *weights_fit(mr_tensor *weights, const mr_tensor *values);

/* The product of two masks or sets of weights for `values`, of which either or both may be NULL. */
mr_tensor *weights_combine(mr_tensor *a, mr_tensor *b, const mr_tensor *values);

#endif
