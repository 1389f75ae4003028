/* The rows of a list or a table that are no examples. */
#ifndef DATA_TABLES_IGNORED_ROWS_H
#define DATA_TABLES_IGNORED_ROWS_H

#include "data/tables/delimited/csv.h"

typedef struct ignored_row {
    int64_t line;
    const char *reason; /* completes "left out this row, which" */
} ignored_row;

typedef LIST(ignored_row) ignored_row_list;

/* Whether a row repeats the header, as in files that were joined. Fails if it names the columns otherwise. */
bool row_repeats_header(error_state *error, const csv_file *file, const csv_row *row);

/* Sorts them by line, and names them in the log. */
void ignored_rows_report(mr_context *mr, const csv_file *file, ignored_row_list *ignored);

#endif
