/* Pillow's filters, as whole-number weights along one axis. */
#ifndef DATA_IMAGES_PILLOW_TAPS_H
#define DATA_IMAGES_PILLOW_TAPS_H

#include "data/images/lazy_image.h"

enum {
    WEIGHT_BITS = 22 /* after the point; the rest of an int32 holds a level, its overshoot and a sign */
};

/* One output pixel: a weighted sum of consecutive inputs. */
typedef struct pillow_taps {
    int64_t first, count;
    const int32_t *weights;
} pillow_taps;

/* Of a resize from `inputs` pixels to `outputs`, the taps of `kept` outputs after the first `skipped`. They
 * lie in the element's memory. NULL on failure. */
pillow_taps *pillow_taps_make(mr_element *element, mr_interpolation interpolation, int64_t inputs,
                              int64_t outputs, int64_t skipped, int64_t kept);

#endif
