/* A model's weights as one row of floats, in their order, without the base of its adapters.
 *
 * That base shrinks when a program unfreezes or sets a part of it, so check a row's size before using it. */
#ifndef ESTIMATOR_STATE_FLAT_WEIGHTS_H
#define ESTIMATOR_STATE_FLAT_WEIGHTS_H

#include "core/model/model.h"

size_t flat_weights_bytes(const mr_model *model);

/* The model must have its values. */
void flat_weights_get(const mr_model *model, void *row);
bool flat_weights_equal(const mr_model *model, const void *row);

/* For weights from another step of the same run, which the model still counts as that run's. */
void flat_weights_put(mr_model *model, const void *row);

#endif
