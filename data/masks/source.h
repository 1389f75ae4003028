/* The source of images with their masks. */
#ifndef DATA_MASKS_SOURCE_H
#define DATA_MASKS_SOURCE_H

#include "data/engine/dataset.h"

/* The folder of masks that a source reads; NULL for any other dataset. Its name is the folder of images. */
const char *masks_folder(const mr_dataset *source);

#endif
