/* Warning when a pretrained network is fed values in another range than it was trained on. */
#ifndef ESTIMATOR_BATCHES_RANGE_H
#define ESTIMATOR_BATCHES_RANGE_H

#include "core/context/context.h"

/* `convention` is one of mr_model_input_convention's, and the values are a batch of images. */
void check_input_range(mr_context *mr, const char *convention, const float *values, size_t count);

#endif
