/* Finding the legend of a folder of masks, by reading them all. */
#ifndef DATA_MASKS_SURVEY_H
#define DATA_MASKS_SURVEY_H

#include "core/storage/file.h"
#include "data/engine/dataset.h"
#include "data/masks/legend.h"

/* A legend that is not empty is the model's, and is only fitted to these masks. `classes` is how many there
 * must be, or 0. The legend lies in the source's memory. A mask that cannot be read is left to fail as an
 * example, unless none can. */
bool survey_masks(mr_dataset *source, const char *folder, name_list paths, int64_t classes,
                  mask_legend *legend);

#endif
