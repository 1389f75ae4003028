/* Dividing the names of --augment between the stages for examples and the one for batches. */
#include "augment.h"

#include <string.h>

/* Those of torchvision's recipes. */
#define MIXUP_ALPHA 0.2
#define CUTMIX_ALPHA 1.0

augmentations augmentations_named(mr_context *mr, const char *const *names)
{
    augmentations wanted = {0};
    for (int count = 0; names && *names; names++) {
        if (strcmp(*names, "mixup") == 0)
            wanted.mixup = MIXUP_ALPHA;
        else if (strcmp(*names, "cutmix") == 0)
            wanted.cutmix = CUTMIX_ALPHA;
        else if (count < MOST_AUGMENTATIONS)
            wanted.of_examples[count++] = *names;
        else
            mr_error_raise(mr, "--augment takes up to %d names; give each once", MOST_AUGMENTATIONS);
    }
    return wanted;
}

mr_dataset *augment_batches(mr_dataset *batches, const augmentations *wanted)
{
    return wanted->mixup + wanted->cutmix > 0 ? mr_dataset_random_mix(batches, wanted->mixup, wanted->cutmix)
                                              : batches;
}
