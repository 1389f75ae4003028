/* Finding the separator and the header of delimited text. */
#ifndef DATA_TABLES_DELIMITED_LAYOUT_H
#define DATA_TABLES_DELIMITED_LAYOUT_H

#include "data/tables/delimited/csv.h"

/* The earlier wins a tie, because commas turn up inside values more often than tabs and semicolons. */
#define CSV_SEPARATORS "\t;,|"

/* A row that might be the header. */
typedef struct csv_candidate {
    const csv_row *row;
    csv_sample all, below; /* the first rows of the file, and those of them that follow it */
    bool is_full;          /* it has about as many filled fields as most rows */
} csv_candidate;

typedef bool csv_header_fn(const csv_candidate *candidate, const void *wanted);

/* Fills in the file's layout. The header is the first row that `is_header` accepts. */
bool csv_find_layout(error_state *error, csv_file *file, csv_header_fn *is_header, const void *wanted);

/* The same for JSON Lines, whose header is all the keys that there are. They lie in `memory`. */
bool csv_find_keys(arena *memory, csv_file *file);

/* Whether a row holds a word that the same column holds in another row, as a class does and a name does
 * not. */
bool csv_recurs(const csv_candidate *candidate, int column);

/* Says in the log what lies above the header. Fails if that is data, which shows the header to be none. */
bool csv_check_above_header(mr_context *mr, const csv_file *file);

#endif
