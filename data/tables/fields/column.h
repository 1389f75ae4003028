/* A table's column: what its fields show of its type, and reading a field as that. */
#ifndef DATA_TABLES_FIELDS_COLUMN_H
#define DATA_TABLES_FIELDS_COLUMN_H

#include "data/tables/fields/date.h"
#include "data/tables/fields/number.h"

#include <stdint.h>

typedef enum column_type {
    COLUMN_NUMBERS,
    COLUMN_WORDS,
    COLUMN_DATES,
    COLUMN_UNTYPED,
} column_type;

enum {
    FEW_VALUES = 16
};

/* Counts values, and tells them apart until there are more than a few. */
typedef struct value_count {
    int64_t all;
    int different;
    uint64_t hashes[FEW_VALUES + 1];
} value_count;

typedef struct table_column {
    const char *name;
    bool reads_amounts; /* such as $5 and 12% */
    marks marks;
    value_count numbers, words;
    int64_t dates;
    unsigned refuted_orders; /* in which some date is none */
    unsigned unusual_orders;
    int64_t measures; /* words such as "70.4 kg" and "1.2M" */
    bool has_fractions, has_doubtful_dates;

    /* These are settled once every field was noticed. */
    bool is_models; /* so that its type cannot change */
    char separator;
    column_type type;
    date_order order; /* DATE_ORDERS if it is in doubt */
} table_column;

written_number column_parse_number(const table_column *self, const char *field);

/* Takes a field, with the number that it holds, or else with its hash. */
void column_notice(table_column *self, const char *field, written_number number, uint64_t hash);

/* Numbers stay numbers beside a few words, which are then errors in their rows. */
column_type column_infer_type(const table_column *self);

/* Whether its words are numbers with units, which would make poor categories. */
bool column_holds_measures(const table_column *self);

/* The orders that all its dates allow, a bit for each. */
unsigned column_likely_orders(const table_column *self);

/* The one order that the dates allow, or else the one that is `assumed`, which may be DATE_ORDERS. */
date_order column_infer_order(const table_column *self, date_order assumed);

/* A field of a column of numbers or of dates. A missing one is NaN. */
bool column_read(error_state *error, const table_column *self, const char *field, double *value);

/* How a type is remembered, with the order of its dates, and the reverse. */
const char *column_type_name(const table_column *self);
column_type column_type_named(const char *name, date_order *order);

#endif
