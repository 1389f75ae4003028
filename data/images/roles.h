/* What a later transform tells the image transforms before it about an array, such as that it is a label.
 *
 * A mask is decoded and resized as "x", and only then renamed. Datasets never change, so the later transform
 * gets copies of those that must behave otherwise, with the same fingerprints and random keys. */
#ifndef DATA_IMAGES_ROLES_H
#define DATA_IMAGES_ROLES_H

#include "data/engine/dataset.h"

typedef enum array_role {
    ROLE_IMAGE,
    ROLE_NUMBERS, /* a label, whose stored numbers are what counts */
    ROLE_LEVELS,  /* a label that is scaled as levels from 0 to 255 are */
} array_role;

/* The settings of decode_image, and of every transform that moves pixels. */
typedef struct image_transform {
    array_role role; /* of its own array */
    bool heeds_role;
    const void *options;
    const struct geometry *geometry; /* NULL for decode_image, which has none of the rest either */
    bool is_random;
    const char *mask;
    /* A label that a later transform moves by itself, and the settings that may spare another. */
    const char *spared;
    const struct image_transform *before;
} image_transform;

/* Each is NULL or false for any other transform. */
const image_transform *decode_of(const mr_dataset *transform);
const image_transform *geometry_of(const mr_dataset *transform);
bool scales_levels(const mr_dataset *transform);

/* A change to the transforms that one array has gone through. */
typedef struct revision {
    const char *name; /* of the array, at the transform in hand */
    /* Sees each transform, the latest first, with a copy of its settings if it is an image transform. Returns
     * whether it changed those, and clears `name` to go no further. */
    bool (*edit)(struct revision *self, const mr_dataset *transform, image_transform *settings);
    array_role role;
    const mr_dataset *asker;
} revision;

/* These two are for a transform that is still being made, and leave any failure on the context. */
void dataset_revise_inputs(mr_dataset *self, revision change);
void dataset_tell_role(mr_dataset *self, const char *name, array_role role);

/* Whether a dataset's array went through decode_image. */
bool dataset_decodes(const mr_dataset *dataset, const char *name);

#endif
