/* Telling the rows of a table that sum up other rows: totals, subtotals, averages and the like. */
#ifndef DATA_TABLES_TOTALS_H
#define DATA_TABLES_TOTALS_H

#include "data/tables/fields/number.h"
#include "data/tables/header.h"
#include "data/tables/ignored_rows.h"

typedef struct totals totals;

/* It lives in `memory`, as do the ignored rows that it adds. With `reads_words`, features may be
 * words. NULL on failure. */
totals *totals_new(arena *memory, const csv_file *file, const table_header *header, bool reads_words,
                   ignored_row_list *ignored);

/* Takes each row in turn, with the number in each of its columns; those that are not read hold none. */
void totals_add(totals *self, const csv_row *row, const written_number *numbers);

/* Some rows can be judged only after the last. */
void totals_finish(totals *self);

#endif
