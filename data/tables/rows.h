/* An open table, and the reading of its rows as examples. */
#ifndef DATA_TABLES_ROWS_H
#define DATA_TABLES_ROWS_H

#include "data/engine/names.h"
#include "data/engine/slots.h"
#include "data/tables/delimited/row_index.h"
#include "data/tables/fields/column.h"
#include "data/tables/header.h"

typedef struct table {
    csv_file file;
    table_header header;
    table_column *columns; /* of the file; those that are not read stay empty */
    const char **arrays;   /* with named columns, each feature's */
    row_index rows;
    const int64_t *order;    /* each example's row, if they are not in the file's order */
    slot_list series_starts; /* of all but the first */
    bool is_series, has_fraction_labels;
    name_index classes;
} table;

/* Its settings are a table. */
extern const dataset_kind table_kind;

bool table_read_example(const table *self, int64_t index, error_state *error, scratch *memory, csv_row *row);

/* Fails if a row has too many fields, or an open quote that makes them doubtful. */
bool table_check_row(error_state *error, const table *self, const csv_row *row);

/* Whether any of a row's labels is missing. */
bool table_lacks_label(const table *self, const csv_row *row);

const char *table_text_name(const table *self);
uint64_t table_hash_texts(uint64_t seed, const table *self, const csv_row *row);

#endif
