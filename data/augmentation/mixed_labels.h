/* The labels and weights of a batch in which each example is mixed with a partner. */
#ifndef DATA_AUGMENTATION_MIXED_LABELS_H
#define DATA_AUGMENTATION_MIXED_LABELS_H

#include "data/engine/dataset.h"

/* Each example's own class number. Only a batch whose "y" has become the shares of two classes has it. */
#define MIX_CLASS_NAME "mix_class"

static inline int64_t mix_partner(int64_t example, int64_t examples)
{
    return (example ? example : examples) - 1;
}

/* One more than the highest label "y" of the examples in the batches; 0 if those are not class numbers, and
 * MR_UNKNOWN if they may never end. */
int count_numbered_classes(const mr_dataset *batches);

/* With `classes` above 0, a label of one number becomes a row of that many. */
bool mix_labels(mr_element *batch, const float *shares, int64_t examples, int64_t classes);

#endif
