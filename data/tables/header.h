/* Choosing among a table's columns, as was asked or by their names. */
#ifndef DATA_TABLES_HEADER_H
#define DATA_TABLES_HEADER_H

#include "data/engine/dataset.h"
#include "data/tables/delimited/csv.h"
#include "data/tables/request.h"

typedef LIST(int) column_list;

/* A single column is -1 if there is none. */
typedef struct table_header {
    column_list features, labels, categories, series;
    name_list feature_names;
    const char *label_names, *series_names; /* with commas between; NULL if there are none */
    int label;                              /* if there is just one */
    int text, text_pair, id, time;
} table_header;

/* Sets the file's layout too. The lists lie in the source's memory. */
bool table_header_read(mr_dataset *source, csv_file *file, const table_request *request,
                       table_header *header);

bool column_is_listed(column_list list, int column);

#endif
