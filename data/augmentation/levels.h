/* Changes of the levels in an image of bytes, as torchvision computes them for tensors. */
#ifndef DATA_AUGMENTATION_LEVELS_H
#define DATA_AUGMENTATION_LEVELS_H

#include <stdint.h>

typedef struct byte_image {
    const uint8_t *pixels;
    int64_t height, width, channels;
    int64_t colors; /* the first 1 or 3 channels. Alpha is left alone */
} byte_image;

/* Writes the changed colours of an image to `to`, which starts as a copy of its pixels. */
typedef void level_change(const byte_image *from, double amount, uint8_t *to);

/* Each multiplies by 1 + amount. */
level_change levels_brightness, levels_saturation, levels_contrast, levels_sharpness;

level_change levels_posterize; /* drops that many of the low bits */
level_change levels_solarize;  /* inverts the levels within that distance of white */

/* These two take no amount. */
level_change levels_autocontrast, levels_equalize;

#endif
