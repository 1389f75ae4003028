/* Checking a batch's whole numbers on the host, which can name the example at fault. */
#ifndef ESTIMATOR_BATCHES_INDICES_H
#define ESTIMATOR_BATCHES_INDICES_H

#include "estimator/batches/batch.h"

/* Values of one of a batch's arrays that must be whole numbers from 0 to below a limit; see index_check. */
typedef struct index_view {
    size_t array;
    mr_shape shape;
    int64_t offset, strides[MR_MAX_RANK];
    int64_t limit;
    bool is_label, drops_fractions;
} index_view;

bool indices_check(error_state *error, const batch *data, const index_view *view);

/* Fails unless an int32 tensor can hold each value of an array of integers. */
bool integers_check(error_state *error, const batch *data, size_t array);

/* Fails unless each row of a matrix is the shares of one or two classes, as mixing leaves it. */
bool mixed_classes_check(error_state *error, const batch *data, size_t array);

#endif
