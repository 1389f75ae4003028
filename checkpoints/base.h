/* A checkpoint's base: weights that it leaves in the files they came from, and knows by their content. */
#ifndef CHECKPOINTS_BASE_H
#define CHECKPOINTS_BASE_H

#include "checkpoints/checkpoint.h"

typedef struct base_choice {
    mr_model *model;
    bool has_all_stored; /* else only the frozen weights of a model with adapters */
} base_choice;

bool base_has(const base_choice *base, const weight *w);

/* Records the base, if there is one, in the file and in the table of contents, which it takes over and
 * returns. NULL on failure. */
json_t *base_write(arena *scratch, hdf5_file *file, const base_choice *base, json_t *contents);

/* Whether the weight of this path is in the base; and the shape of one that is. */
bool base_lists(const checkpoint *opened, const char *path);
mr_shape base_shape(const checkpoint *opened, const char *path);

/* Gives a model of the checkpoint's architecture the base's weights. Each file is one of the same content
 * that the model has, or else the recorded one. If that is gone or has changed, the model stays as it is. */
bool base_restore(checkpoint *opened, mr_model *model);

#endif
