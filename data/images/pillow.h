/* Resizing 8-bit images to exactly the pixels that Pillow gives. */
#ifndef DATA_IMAGES_PILLOW_H
#define DATA_IMAGES_PILLOW_H

#include "data/images/lazy_image.h"

/* Replaces a uint8 image by another. Along each axis the content lies within the result or covers it, and
 * what lies outside is never computed. Channels are treated alike, so colours are not weighed by an alpha. */
bool pillow_resize(mr_element *element, const mr_array *image, resizing to);

#endif
