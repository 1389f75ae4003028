/* Where each row of a table lies: little over two bytes a row, while each is one line of under 64 KiB. */
#ifndef DATA_TABLES_DELIMITED_ROW_INDEX_H
#define DATA_TABLES_DELIMITED_ROW_INDEX_H

#include "data/tables/delimited/csv.h"

/* Start one as zero. */
typedef struct row_index {
    LIST(struct row_group *) groups;
    int64_t count;
} row_index;

bool row_index_append(arena *memory, row_index *self, csv_place start, csv_place end);

/* Returns the place at which a row starts, or those that were left out before it do. */
csv_place row_index_find(const row_index *self, int64_t row, size_t *end);

#endif
