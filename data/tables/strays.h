/* The rows of a list or a table that are no examples. */
#ifndef DATA_TABLES_STRAYS_H
#define DATA_TABLES_STRAYS_H

#include "data/tables/csv.h"

typedef struct stray {
    int64_t line;
    const char *reason; /* completes "left out this row, which" */
} stray;

typedef LIST(stray) stray_list;

/* Whether a row repeats the header, as in files that were joined. Fails if it names the columns otherwise. */
bool stray_is_header(error_state *error, const csv_file *file, const csv_row *row);

/* Sorts them by line, and names them in the log. */
void strays_report(mr_context *mr, const csv_file *file, stray_list *strays);

#endif
