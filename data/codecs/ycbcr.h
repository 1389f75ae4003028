/* From a JPEG's usual planes, with one chroma sample for every 2x2 pixels, to RGB in one pass. */
#ifndef DATA_CODECS_YCBCR_H
#define DATA_CODECS_YCBCR_H

#include <stdint.h>

/* What one row of pixels is made from. */
typedef struct ycbcr_row {
    const uint8_t *luma;
    const uint8_t *nearer[2], *farther[2]; /* the two rows of Cb, and of Cr, that it lies between */
} ycbcr_row;

enum {
    /* Rows are read, to no effect, up to this many samples past their end. */
    YCBCR_MARGIN = 64
};

/* The rows of chroma must have their first sample repeated before it, and their last after it. */
typedef void ycbcr_fn(const ycbcr_row *from, int64_t width, uint8_t *pixels);

/* A function that gives libjpeg-turbo's very bytes, or NULL if on this processor none is faster than that. */
ycbcr_fn *ycbcr_converter(void);

#endif
