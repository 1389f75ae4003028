/* Moving labels along with their image: what every transform that moves pixels goes through. */
#ifndef DATA_IMAGES_MASKS_H
#define DATA_IMAGES_MASKS_H

#include "data/images/lazy_image.h"

/* One array that image_need has accepted, and how to move it. */
typedef struct movement {
    const mr_array *array;
    const void *options;
    const int64_t *image_dims; /* of the transform's own array, in whose pixels places are drawn */
    int64_t factor;            /* how many times as high and wide this array is */
    bool is_mask;              /* it is not the transform's own */
    bool blends;               /* instead of taking the nearest pixel */
    bool keeps_type;           /* instead of giving float32 where pixels are resampled */
} movement;

typedef struct geometry {
    dataset_kind kind; /* whose `apply` is geometry_apply */
    bool (*move)(const invocation *self, mr_element *element, const movement *what);
    bool resamples;
    bool suits_any_scale; /* `move` needs no `factor` */
} geometry;

/* Calls `move` for each mask and for the invocation's own array, with the same random draws. */
bool geometry_apply(const invocation *self, mr_element *element);

/* A transform with copies of the mask's name and the options. */
mr_dataset *geometry_new(mr_dataset *input, const geometry *type, const char *name, const char *mask,
                         const void *options, size_t size);

/* Stands for dataset_randomize. */
void geometry_randomize(mr_dataset *self, uint64_t seed);

/* Stands for dataset_finish. */
mr_dataset *geometry_finish(mr_dataset *self);

/* Whether a transform moves pixels at random, and was not told to leave the labels. */
bool geometry_draws_for_labels(const mr_dataset *transform);

/* Fails with both sizes. `is_named` tells that it is known to be a mask. */
bool mask_refuse_size(mr_element *element, const mr_array *image, const mr_array *mask, bool is_named);

#endif
