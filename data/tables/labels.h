/* The class names that a list or a table has gathered. */
#ifndef DATA_TABLES_LABELS_H
#define DATA_TABLES_LABELS_H

#include "data/engine/dataset.h"
#include "data/engine/names.h"

/* Sorts the names and makes them the source's classes. Warns if two of them look alike. */
void labels_become_classes(mr_dataset *source, name_index *names);

#endif
