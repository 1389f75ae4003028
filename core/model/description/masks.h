/* The words for a call's masks in the JSON of an architecture. */
#ifndef CORE_MODEL_DESCRIPTION_MASKS_H
#define CORE_MODEL_DESCRIPTION_MASKS_H

#include "core/model/model.h"

static const char *const mask_source_names[] = {
    [MASK_OWN] = "own",       [MASK_NONE] = "none",         [MASK_UNUSED] = "unused",
    [MASK_VALUES] = "values", [MASK_BORROWED] = "borrowed",
};

#endif
