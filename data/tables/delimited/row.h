/* A row of fields, and what some rows show of their columns. */
#ifndef DATA_TABLES_DELIMITED_ROW_H
#define DATA_TABLES_DELIMITED_ROW_H

#include "core/base/memory.h"

#define LABEL_NAMES MR_NAMES("label", "class", "category", "target")
#define TEXT_NAMES MR_NAMES("text", "sentence", "review")

typedef struct csv_row {
    char **fields; /* UTF-8, without quotes or the spaces around them */
    int count;
    int64_t line;
    int open_quote; /* the first column that starts with a quote which is never closed, or -1 */
    bool spans_lines;
} csv_row;

/* "" past the row's end, and for a negative column. */
static inline const char *csv_field(const csv_row *row, int column)
{
    return column >= 0 && column < row->count ? row->fields[column] : "";
}

/* Cuts off the spaces around a value, and the no-break ones that spreadsheets leave. */
char *csv_trim(char *text, size_t length);

int csv_count_filled(const csv_row *row);

/* As names_match has it. NULL is no names. */
bool csv_name_is_among(const char *name, const char *const *names);

/* The column with a name, or with the first of some names that there is; else -1. */
int csv_find(const csv_row *header, const char *name);
int csv_find_any(const csv_row *header, const char *const *names);

/* Whether two rows hold the same names in the same order. */
bool csv_rows_match(const csv_row *a, const csv_row *b);

/* Some consecutive rows of data. */
typedef struct csv_sample {
    const csv_row *rows;
    int count;
} csv_sample;

typedef enum field_kind {
    FIELD_MISSING,
    FIELD_NUMBER, /* true and false too */
    FIELD_FILE,   /* an image's name */
    FIELD_WORD,
    FIELD_PHRASE,
} field_kind;

field_kind field_kind_of(const char *field);

/* Whether most of a column's values are of this kind. */
bool sample_is_mostly(csv_sample sample, int column, field_kind kind);

/* Whether a column holds this very value, other than in `except` and its copies. That may be NULL. */
bool sample_has_value(csv_sample sample, int column, const char *field, const csv_row *except);

/* 1 if a field looks like one of a column's values, -1 if it does not, and 0 if that cannot be told. */
int sample_rate_field(csv_sample sample, int column, const char *field, const csv_row *except);

#endif
