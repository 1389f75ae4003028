/* Warning when a pretrained network is fed values in another range than it was trained on. */
#ifndef ESTIMATOR_BATCHES_RANGE_H
#define ESTIMATOR_BATCHES_RANGE_H

#include "core/context/context.h"

#include <millrace/array.h>

/* `convention` is one of mr_model_input_convention's, and the array is a batch of images. */
void check_input_range(mr_context *mr, const char *convention, const mr_array *images);

#endif
