/* Finding a table's header, and in it the columns that were asked for. */
#ifndef DATA_TABLES_HEADER_H
#define DATA_TABLES_HEADER_H

#include "data/engine/dataset.h"
#include "data/tables/csv.h"
#include "data/tables/request.h"

typedef struct table_header {
    LIST(int) features;
    int text, text_pair, label; /* -1 if there is none */
} table_header;

/* Sets the file's layout, and makes the columns what the source remembers. They lie in its memory. */
bool table_header_read(mr_dataset *source, csv_file *file, const table_request *request,
                       table_header *header);

#endif
