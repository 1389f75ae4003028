/* What the transforms with several inputs have in common. */
#ifndef DATA_TRANSFORMS_COMBINE_H
#define DATA_TRANSFORMS_COMBINE_H

#include "data/engine/reader.h"

/* Flattens a further input and adds it. Returns it as it was added, or NULL. */
const mr_dataset *add_branch(mr_dataset *self, mr_dataset *input, bool keeps_holes);

/* Fetches from one input, with random draws of that input's own. */
bool fetch_branch(reader *self, size_t branch, int64_t epoch, int64_t slot, element_plan *out);

#endif
