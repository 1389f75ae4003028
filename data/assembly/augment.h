/* The names of augmentations, and the moderate random stages that they stand for. */
#ifndef DATA_ASSEMBLY_AUGMENT_H
#define DATA_ASSEMBLY_AUGMENT_H

#include "data/engine/dataset.h"

/* Adds the stages in an order of its own, whatever that of the names. Either argument may be NULL. */
mr_dataset *augment_by_names(mr_dataset *data, const char *const *names);

#endif
