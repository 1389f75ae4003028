/* The usual names of two texts that belong together. */
#ifndef DATA_TABLES_PAIRS_H
#define DATA_TABLES_PAIRS_H

#include "data/engine/dataset.h"
#include "data/tables/delimited/row.h"

typedef struct column_pair {
    int first, second; /* -1 if there is none */
} column_pair;

/* The first such pair among some names. */
column_pair pair_find(const csv_row *names);

/* Says in the log that a pair was taken unasked, or warns that only one of its texts is read. */
void pair_report(const mr_dataset *source, const csv_row *names, column_pair read, bool was_asked);

#endif
