/* A model's signature: what its inputs and outputs mean. It is saved with the model, and travels with its
 * weights. Whether an output is a probability, a logit or a quantity is stored with its loss. */
#ifndef CORE_MODEL_SIGNATURE_H
#define CORE_MODEL_SIGNATURE_H

#include "core/base/memory.h"

typedef struct signature {
    arena memory;
    const char *const *class_names; /* by output; NULL if classes are numbers, or are not known */
    const char *preprocessing;      /* columns, scaling and vocabulary, from mr_dataset_preprocessing */
} signature;

#endif
