/* Which input pixels each output pixel of a resize is made from, along one axis, and with what weights. */
#ifndef DATA_IMAGES_TAPS_H
#define DATA_IMAGES_TAPS_H

#include "data/images/lazy_image.h"

typedef struct taps {
    int64_t count;  /* consecutive inputs for each output */
    int64_t *first; /* of them */
    float *weights; /* `count` for each output */
} taps;

/* From `inputs` pixels to `outputs`, in reverse if `flipped`. The tables lie in the element's memory. */
bool taps_make(mr_element *element, const resizing *how, int64_t inputs, int64_t outputs, bool flipped,
               taps *out);

#endif
