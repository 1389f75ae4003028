/* A model's signature: what its inputs and outputs mean. It is saved with the model, and travels with its
 * weights. Whether an output is a probability, a logit or a quantity is stored with its loss. */
#ifndef CORE_MODEL_SIGNATURE_H
#define CORE_MODEL_SIGNATURE_H

#include "core/model/layer.h"

typedef struct signature {
    arena memory;
    const char *const *class_names; /* by output, or NULL */
    bool has_numbered_classes;      /* it was trained on labels without names: output 3 is the class "3" */
    const char *preprocessing;      /* columns, scaling and vocabulary, from mr_dataset_preprocessing */
    uint64_t run, run_versions;     /* see signature_run */
} signature;

/* Whether a weight's values were loaded, set or trained, and are not just its initializer's. */
static inline bool weight_is_given(const weight *w)
{
    return w->version > 0;
}

/* The identity of the training run that gave the model its weights; 0 if none did, or any has changed since.
 */
uint64_t signature_run(const mr_model *model);
void signature_set_run(mr_model *model, uint64_t run);

/* For a model that has got some of another's weights, as `is_taken` tells for each of its own. The
 * preprocessing goes with the first layer and with embeddings, and the classes with the last layer. */
bool signature_follow_weights(mr_model *model, const signature *other, const bool *is_taken);

#endif
