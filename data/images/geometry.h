/* The names of a resize's options, such as "bilinear" and "stretch". */
#ifndef DATA_IMAGES_GEOMETRY_H
#define DATA_IMAGES_GEOMETRY_H

#include "data/images/lazy_image.h"

#include <millrace/images.h>

/* NULL for a value that is none of them. */
const char *interpolation_name(mr_interpolation interpolation);
const char *fit_name(mr_fit fit);

#endif
