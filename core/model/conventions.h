/* Conventions: the choices on which frameworks differ, and which a layer's own options leave open. */
#ifndef CORE_MODEL_CONVENTIONS_H
#define CORE_MODEL_CONVENTIONS_H

#include <stdbool.h>

/* An importer gives each layer those of the framework that wrote it. All are off by default. */
typedef struct layer_conventions {
    /* Values */
    bool steep_hard_sigmoid;        /* its slope is 0.2, not 1/6 */
    bool coarse_unit_length;        /* a vector's length counts as at least 1e-6 where it is divided by it */
    bool fuses_batch_normalization; /* that of images ignores masks, and keeps an unbiased moving variance */
    bool crops_outside_training;    /* RandomCrop resizes the middle then, and else would do nothing */
    bool allows_strided_dilation;   /* a convolution may have both */

    bool reports_perplexity; /* of a weighted loss over steps, which is then a mean over all batches' steps */

    /* Masks */
    bool intersects_masks;        /* a merged position is padding if it is in any input, not only if in all */
    bool merges_padded_values;    /* Multiply, Maximum and Minimum do not skip an input where it is padded */
    bool preprocessing_ends_mask; /* Identity, Normalization and Rescaling do not pass it on */
    bool adds_mask_to_scores;     /* before a softmax, -1e9 is added to them, and not put in their place */
    bool mask_weighs_mean;       /* average pooling takes a mask's values for weights, not for truth values */
    bool masks_group_statistics; /* GroupNormalization would obey a mask, so it refuses one */
    bool masks_every_metric;     /* of the layer's output, even those that ignore masks otherwise */

    /* Penalties */
    bool spares_vectors; /* weight decay leaves out its weights of one axis: biases and norms */
    bool penalizes_frozen_weights;
    bool penalizes_attention_output; /* and not its four projections */
    bool reruns_distributed_model; /* TimeDistributed repeats its penalties and moves its statistics twice */
} layer_conventions;

/* Those of a layer that is made in C, which are Keras 3's. */
extern const layer_conventions default_conventions;

#endif
