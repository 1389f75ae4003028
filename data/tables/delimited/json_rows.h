/* JSON objects as a table's rows. A nested value's column is called by its path, as in "wind.speed". */
#ifndef DATA_TABLES_DELIMITED_JSON_ROWS_H
#define DATA_TABLES_DELIMITED_JSON_ROWS_H

#include "data/engine/names.h"
#include "data/engine/scratch.h"
#include "data/tables/delimited/row.h"

/* Adds the columns of the object on a line. */
bool json_row_add_keys(name_index *keys, const char *line);

/* Fills in the fields, one for each key. */
bool json_row_read(error_state *error, scratch *memory, const name_index *keys, const char *line,
                   csv_row *row);

#endif
