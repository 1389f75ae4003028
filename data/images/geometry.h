/* The names of a resize's options, such as "bilinear" and "stretch", and where it takes an image's pixels. */
#ifndef DATA_IMAGES_GEOMETRY_H
#define DATA_IMAGES_GEOMETRY_H

#include "data/images/lazy_image.h"

#include <millrace/images.h>

/* NULL for a value that is none of them. */
const char *interpolation_name(mr_interpolation interpolation);
const char *fit_name(mr_fit fit);

/* What becomes of one axis of an image. A place `p` on it ends at `p * scale + offset`, of `size` pixels. */
typedef struct axis_course {
    double scale, offset;
    int64_t size;
    double first, end; /* of the places that are kept */
} axis_course;

/* Follows the rows and the columns of an image "x" through a dataset. Fails if it is moved at random. */
bool geometry_trace(const mr_dataset *dataset, int64_t height, int64_t width, axis_course axes[2]);

#endif
