/* The usual resize, two taps each way from bytes, as one pass from the decoded pixels to the batch. */
#ifndef DATA_IMAGES_BILINEAR_H
#define DATA_IMAGES_BILINEAR_H

#include "data/images/taps.h"

/* Gives the same bits as the general pass. Returns false, having written nothing, if this processor or this
 * lazy image does not suit it. `scale` and `offset` have a value for each channel. */
bool bilinear_render(mr_element *element, const lazy_image *from, const taps *rows, const taps *columns,
                     const float *scale, const float *offset, float *values);

#endif
