/* Reading the values that a mask's file stores. */
#ifndef DATA_MASKS_MASK_FILE_H
#define DATA_MASKS_MASK_FILE_H

#include "data/codecs/codec.h"

enum {
    MASK_WHITE = 255,
    MASK_VALUE_COUNT = 1 << 16,
    MASK_COLOR = 1 << 24,
    MOST_MASK_COLORS = 256,
};

/* A number below MASK_VALUE_COUNT, or MASK_COLOR plus 0xRRGGBB. */
typedef uint32_t mask_value;

typedef struct mask_file {
    int64_t height, width;
    mask_value *values; /* in the element's memory. A grey is a number, even among colours */
    stored_form form;
    bool is_rgb;                       /* it has three exact channels of 8 bits */
    bool has_colors;                   /* which are not grey */
    mask_value palette[UINT8_MAX + 1]; /* the colours, with STORED_INDICES */
} mask_file;

/* The colour of a pixel of an RGB mask. */
static inline mask_value mask_color_of(mask_value value)
{
    return value <= MASK_WHITE ? MASK_COLOR + value * 0x010101 : value;
}

/* A failure goes to the element's error, and names the path. */
bool mask_file_read(mr_element *element, const char *path, mask_file *mask);

#endif
