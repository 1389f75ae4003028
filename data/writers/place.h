/* Keeping the images that we write out of the folders that a dataset reads. */
#ifndef DATA_WRITERS_PLACE_H
#define DATA_WRITERS_PLACE_H

#include "data/engine/dataset.h"

/* Fails if an image at `path`, whose folder need not exist yet, would become part of the data. `what` names
 * it in the message, such as "the preview". */
bool dataset_check_place(const mr_dataset *dataset, const char *path, const char *what);

#endif
