/* Predicted masks as PNG files, which say that they are predictions. */
#ifndef DATA_WRITERS_MASK_PNG_H
#define DATA_WRITERS_MASK_PNG_H

#include "data/masks/legend.h"

/* Writes the values as the legend's masks stored them. It replaces nothing but another predicted mask. */
bool mask_png_write(error_state *error, const char *path, const mask_legend *legend, const mask_file *mask);

#endif
