/* Dividing the names of --augment between the stages for examples and the one for batches. */
#ifndef CLI_AUGMENT_H
#define CLI_AUGMENT_H

#include <millrace/images.h>

enum {
    MOST_AUGMENTATIONS = 63
};

typedef struct augmentations {
    const char *of_examples[MOST_AUGMENTATIONS + 1]; /* for mr_dataset_prepare */
    double mixup, cutmix;                            /* the alphas, or 0 */
} augmentations;

/* `names` may be NULL. */
augmentations augmentations_named(mr_context *mr, const char *const *names);

mr_dataset *augment_batches(mr_dataset *batches, const augmentations *wanted);

#endif
