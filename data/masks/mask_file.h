/* Reading the values that a mask's file stores. */
#ifndef DATA_MASKS_MASK_FILE_H
#define DATA_MASKS_MASK_FILE_H

#include "data/engine/element.h"

enum {
    MASK_WHITE = 255,
    MASK_VALUE_COUNT = 1 << 16,
};

typedef enum mask_form {
    MASK_GREY,
    MASK_PALETTE,
    MASK_BILEVEL, /* one bit of grey, whose 1 is white */
    MASK_LOSSY,
    MASK_FORMS,
} mask_form;

typedef struct mask_file {
    int64_t height, width;
    uint16_t *values; /* in the element's memory */
    mask_form form;
} mask_file;

/* A failure goes to the element's error, and names the path. */
bool mask_file_read(mr_element *element, const char *path, mask_file *mask);

#endif
