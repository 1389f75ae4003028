/* Legends: which value of a mask stands for which class. A model remembers one in its preprocessing. */
#ifndef DATA_MASKS_LEGEND_H
#define DATA_MASKS_LEGEND_H

#include "data/masks/mask_file.h"

#include <jansson.h>

typedef struct mask_legend {
    /* Of each class, in rising order: all numbers, or all colours. A 255 that is no class is ignored. */
    LIST(mask_value) values;
    const char *const *names; /* NULL if the classes go by their values */
    bool is_blurred;          /* greys count as black or white, whichever is nearer */
    bool has_palette;
    mask_value other_white; /* if not 0, these masks have it for the second of two classes. Not remembered */
} mask_legend;

static inline bool legend_has_colors(const mask_legend *legend)
{
    return legend->values.count && legend->values.items[0] >= MASK_COLOR;
}

/* A legend in which each value is its own class. */
bool legend_count_up(arena *memory, mask_legend *legend, int64_t classes);

/* Leaves the legend empty if the preprocessing, which may be NULL, has none. */
bool legend_recall(arena *memory, const char *preprocessing, mask_legend *legend);

/* Its entry in the preprocessing; NULL if it cannot be made. */
json_t *legend_entry(const mask_legend *legend);

/* The class of a value, or -1. */
int64_t legend_find(const mask_legend *legend, mask_value value);

/* Such as "7" or "#800000". */
const char *mask_value_text(arena *memory, mask_value value);

/* For messages: "0 to 20", or "0, 100, 200". */
const char *legend_text(arena *memory, const mask_legend *legend);

/* The red, green and blue that show a number: those of the PASCAL VOC palette. */
void legend_color(int64_t number, uint8_t *color);

/* Gives the element a mask's classes as "y", and whether each pixel counts as COUNTED_PIXELS_NAME. */
bool legend_apply(const mask_legend *legend, const mask_file *mask, mr_element *element);

#endif
