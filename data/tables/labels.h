/* What the labels of a list or a table are: whole numbers, quantities or the names of classes. */
#ifndef DATA_TABLES_LABELS_H
#define DATA_TABLES_LABELS_H

#include "data/engine/dataset.h"
#include "data/engine/names.h"

/* `written` holds each different label of `rows` rows. If they are names, it fills `classes` with them,
 * sorted, and makes them the source's. A missing value is no class, and does not turn numbers into names. */
void labels_find_classes(mr_dataset *source, const name_index *written, int64_t rows, name_index *classes);

/* Fails for an example whose label is missing, or is a word among numbers. */
bool label_refuse(error_state *error, const char *label);

#endif
