/* What the stages that move pixels have in common. */
#ifndef DATA_IMAGES_GEOMETRY_H
#define DATA_IMAGES_GEOMETRY_H

#include "data/images/picture.h"

#include <millrace/images.h>

/* Changes one array that image_need has accepted. For a mask it must keep the type and not blend pixels. */
typedef bool geometry_fn(const step *self, mr_element *element, const mr_array *image, bool is_mask);

/* Calls `change` for the mask, if any, and for the step's own array, with the same random draws. */
bool geometry_apply(const step *self, mr_element *element, const char *mask, geometry_fn *change);

/* A transform whose `settings` hold a mask's name at `mask`, which is replaced by a lasting copy. */
mr_dataset *geometry_new(mr_dataset *input, const dataset_kind *kind, const char *name, const char **mask,
                         const void *settings, size_t size);

/* Names, such as "bilinear" and "stretch". NULL for a value that is none of them. */
const char *interpolation_name(mr_interpolation interpolation);
const char *fit_name(mr_fit fit);

#endif
