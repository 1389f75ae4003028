/* Delimited text, as spreadsheets and scripts write it, read row by row. */
#ifndef DATA_TABLES_DELIMITED_CSV_H
#define DATA_TABLES_DELIMITED_CSV_H

#include "data/engine/names.h"
#include "data/sources/text_file.h"
#include "data/tables/delimited/row.h"

#include <millrace/context.h>

enum {
    CSV_LONGEST_ROW = 64 << 20, /* in bytes */
    CSV_JSON = '{',             /* as a separator: each line is an object, whose keys name its fields */
};

/* Where a row starts, or the blank ones before it do. */
typedef struct csv_place {
    size_t offset;
    int64_t line; /* from 1 */
} csv_place;

typedef struct csv_file {
    text_file text;

    /* The rest is its layout. */
    char separator;     /* a space stands for any run of spaces and tabs */
    name_index keys;    /* of JSON */
    bool has_no_header; /* so that the one below only numbers the columns */
    int width;          /* of its header, or of most rows; 0 until that is known */
    csv_row header;     /* with no fields if there is none */
    csv_place data;     /* the first row after the header */
    csv_sample sample;  /* the first rows after the header */
    scratch memory;     /* of those two */
} csv_file;

typedef struct csv_scanner {
    const csv_file *file;
    error_state *error;
    scratch *memory; /* holds the rows, until its owner resets it */
    csv_place place;
    size_t end; /* of what is to be read */
    size_t buffer_offset, buffered;
    uint8_t buffer[8192];
} csv_scanner;

/* `encoding` may be NULL. Close the file even after a failure. */
bool csv_open(error_state *error, const char *path, const char *encoding, csv_file *file);
void csv_close(csv_file *file);

void csv_scan(csv_scanner *scanner, const csv_file *file, csv_place from, error_state *error,
              scratch *memory);

/* Scans a copy of some whole rows instead of the file, and numbers their lines from 0. Returns false, and
 * does nothing, if it is too long. */
bool csv_scan_copy(csv_scanner *scanner, const char *bytes, size_t size);

/* The next row that is not blank. False at the end, and on failure. */
bool csv_next(csv_scanner *scanner, csv_row *row);

/* The next line that is not blank, as it is written. NULL at the end, and on failure. */
const char *csv_next_line(csv_scanner *scanner, int64_t *line);

/* Fails if a row has a quote that is never closed, unless the row is whole with that as part of a text. */
bool csv_check_quotes(error_state *error, const csv_file *file, const csv_row *row, int label_column);

#endif
