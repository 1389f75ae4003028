/* Counting what a folder's masks hold. */
#ifndef DATA_MASKS_CENSUS_H
#define DATA_MASKS_CENSUS_H

#include "core/storage/file.h"
#include "data/masks/mask_file.h"

enum {
    SEVERAL_SHADES = 1
};

/* A pixel is flat if its four neighbours have its value, which tells regions from blurred edges. */
typedef struct color_count {
    mask_value color;
    int64_t pixels, flat;
} color_count;

typedef struct mask_census {
    /* Of the masks that have no colours. */
    int64_t pixels[MASK_VALUE_COUNT], flat[MASK_WHITE + 1];
    int64_t files[STORED_FORMS];
    int64_t white_bits;               /* of bilevel masks */
    int64_t mixed_with_white;         /* masks with 255 beside a value other than 0 */
    mask_value shades[UINT8_MAX + 1]; /* of each index that is used: its colour, or SEVERAL_SHADES */

    /* Of the RGB masks, grey ones too. The list is in rising order, and stops at one too many. */
    color_count colors[MOST_MASK_COLORS + 1];
    size_t color_count;
    int64_t rgb_files, colored_files;
} mask_census;

/* Reads on the context's threads. A mask that cannot be read is passed over, unless none can. Free the result
 * with memory_free; NULL on failure. */
mask_census *mask_census_take(mr_context *mr, name_list paths);

/* Of the counts from `first` to `last`. */
int64_t counts_sum(const int64_t *counts, int first, int last);

#endif
