/* Finding the row that names a table's columns. */
#ifndef DATA_TABLES_HEADER_ROW_H
#define DATA_TABLES_HEADER_ROW_H

#include "data/engine/dataset.h"
#include "data/tables/delimited/csv.h"
#include "data/tables/request.h"

/* Sets the file's layout. Fails if it should have a header and has none. */
bool header_row_find(mr_dataset *source, csv_file *file, const table_request *request);

/* The first names of a row, for a message. */
const char *quoted_names(arena *memory, const csv_row *names);

#endif
