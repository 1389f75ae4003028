/* Delimited text, as spreadsheets and scripts write it: its rows, its separator and its header. */
#ifndef DATA_TABLES_CSV_H
#define DATA_TABLES_CSV_H

#include "data/engine/names.h"
#include "data/sources/byte_file.h"
#include "data/sources/encoding.h"

/* The earlier wins a tie, because commas turn up inside values more often than tabs and semicolons. */
#define CSV_SEPARATORS "\t;,|"

/* Where a row starts, or the blank ones before it do. */
typedef struct csv_place {
    size_t offset;
    int64_t line; /* from 1 */
} csv_place;

typedef struct csv_file {
    byte_file *bytes;
    encoding encoding;
    char separator;
    csv_place start; /* the header if there is one, and else the first row */
    bool has_header;
} csv_file;

typedef struct csv_row {
    char **fields; /* UTF-8, without quotes or the spaces around them */
    int count;
    int64_t line;
} csv_row;

typedef struct csv_scanner {
    const csv_file *file;
    error_state *error;
    scratch *memory; /* holds the rows, until its owner resets it */
    csv_place place;
    size_t end; /* of what is to be read */
    size_t buffer_offset, buffered;
    uint8_t buffer[8192];
} csv_scanner;

/* Whether a row is the header. `is_full` says that it has about as many filled fields as most rows. */
typedef bool csv_header_fn(const csv_row *row, bool is_full, const void *wanted);

/* Opens a file to be closed with byte_file_close, even after a failure. */
bool csv_open(error_state *error, const char *path, csv_file *file);

/* Chooses the separator, and looks for a header among the first rows. */
bool csv_find_layout(error_state *error, csv_file *file, csv_header_fn *is_header, const void *wanted);

void csv_scan(csv_scanner *scanner, const csv_file *file, csv_place from, error_state *error,
              scratch *memory);

/* The next row that is not blank. False at the end, and on failure. */
bool csv_next(csv_scanner *scanner, csv_row *row);

/* "" past the row's end, and for a negative column. */
const char *csv_field(const csv_row *row, int column);

/* The column with a name, or with the first of some names that there is, in any letter case; else -1. */
int csv_find(const csv_row *header, const char *name);
int csv_find_any(const csv_row *header, const char *const *names);

#define LABEL_NAMES MR_NAMES("label", "class", "category", "target")
#define TEXT_NAMES MR_NAMES("text", "sentence", "review")

#endif
