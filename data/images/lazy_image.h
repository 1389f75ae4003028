/* Lazy images: cropping, resizing, flipping and scaling that are only noted, and later done in one pass.
 *
 * The array shows its final type and shape at once, and gets its values when a transform needs them or when
 * they can go straight into the batch. Functions that fail set the element's error. */
#ifndef DATA_IMAGES_LAZY_IMAGE_H
#define DATA_IMAGES_LAZY_IMAGE_H

#include "data/engine/reader.h"

#include <millrace/images.h>

typedef struct box {
    int64_t top, left, height, width;
} box;

typedef struct resizing {
    int64_t height, width;
    box content; /* where the image goes; the rest is 0 */
    mr_interpolation interpolation;
    bool antialias;
    bool keeps_type; /* instead of giving float32; only for the nearest pixel */
} resizing;

/* Channel c becomes `value * scale[c] + offset[c]`; with a count of 1, every channel takes the first. */
typedef struct scaling {
    const float *scale, *offset;
    int64_t count;
    bool swaps_red_and_blue; /* afterwards */
} scaling;

/* Its work is done in the order of the fields. */
typedef struct lazy_image {
    lazy_array base;
    stopwatch *watch;
    const char *pixels;
    mr_dtype dtype;
    int64_t height, width, channels;
    size_t stride;   /* bytes from one row to the next */
    resizing resize; /* none without an interpolation */
    bool flips_rows, flips_columns;
    scaling values; /* none without a count */
} lazy_image;

/* Whether an array is HxW or HxWxC numbers with at least one pixel. */
bool holds_image(const mr_array *array);

/* Whether both are images, of one height and width. */
bool images_coincide(const mr_array *a, const mr_array *b);

/* The array, which fails unless it is an image. */
const mr_array *image_need(mr_element *element, const char *name);

static inline int64_t image_channels(const mr_array *image)
{
    return image->shape.rank == 3 ? image->shape.dims[2] : 1;
}

/* Each is for an array that image_need has accepted, and charges its time to the invocation. */
bool lazy_image_crop(const invocation *self, mr_element *element, const char *name, box kept);
bool lazy_image_resize(const invocation *self, mr_element *element, const char *name, resizing to);
bool lazy_image_flip(const invocation *self, mr_element *element, const char *name, bool rows, bool columns);

/* For the invocation's own array, of any shape, along its last axis. The factors are not copied. */
bool lazy_image_scale(const invocation *self, mr_element *element, scaling values);

#endif
