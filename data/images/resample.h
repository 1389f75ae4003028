/* Rendering a picture: the one pass over its pixels. */
#ifndef DATA_IMAGES_RESAMPLE_H
#define DATA_IMAGES_RESAMPLE_H

#include "data/images/picture.h"

/* Writes values of `dtype`, which is float32 or the picture's own. Uses the element's memory and error. */
bool resample(mr_element *element, const picture *from, mr_dtype dtype, void *values);

#endif
