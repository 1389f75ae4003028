/* A model's signature: what its inputs and outputs mean. It is saved with the model, and travels with its
 * weights. Whether an output is a probability, a logit or a quantity is stored with its loss. */
#ifndef CORE_MODEL_SIGNATURE_H
#define CORE_MODEL_SIGNATURE_H

#include "core/model/layer.h"

/* A point in a training run. Two runs that start alike have one identity, which is never 0. */
typedef struct run_point {
    uint64_t identity;
    int64_t step;
} run_point;

typedef struct signature {
    arena memory;
    const char *const *class_names; /* by output, or NULL */
    bool has_numbered_classes;      /* it was trained on labels without names: output 3 is the class "3" */
    const char *preprocessing;      /* columns, scaling and vocabulary, from mr_dataset_preprocessing */
    bool has_unscaled_input;        /* it was trained on whole numbers that no transform scaled */
    const char *pretrained; /* JSON, if the model came from a Hugging Face folder: see formats/hub/record.h */
    mr_numbers target_scales; /* if any, the units in which the loss measures each value's error */
    run_point run;            /* see signature_run */
    uint64_t run_versions;
} signature;

/* Whether a weight's values were loaded, set or trained, and are not just its initializer's. */
static inline bool weight_is_given(const weight *w)
{
    return w->version > 0;
}

/* Where training gave the model its weights; zeros if it did not, or any has changed since. */
run_point signature_run(const mr_model *model);
void signature_set_run(mr_model *model, run_point run);

/* Copies one scale for each value of the only output. Any other count removes them. */
bool signature_set_target_scales(mr_model *model, mr_numbers scales);

/* For a model that has got some of another's weights, as `is_taken` tells for each of its own. The
 * preprocessing goes with the first layer past any normalizations and with embeddings, and the classes with
 * the last layer. */
bool signature_follow_weights(mr_model *model, const signature *other, const bool *is_taken);

/* Whether the preprocessing would go with those weights. */
bool signature_takes_preprocessing(const mr_model *model, const bool *is_taken);

#endif
