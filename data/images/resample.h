/* Rendering a lazy image: the one pass over its pixels. */
#ifndef DATA_IMAGES_RESAMPLE_H
#define DATA_IMAGES_RESAMPLE_H

#include "data/images/lazy_image.h"

/* Writes values of `dtype`, which is float32 or the lazy image's own. Uses the element's memory and error. */
bool resample(mr_element *element, const lazy_image *from, mr_dtype dtype, void *values);

#endif
