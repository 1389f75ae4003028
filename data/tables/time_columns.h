/* Telling which of a table's columns hold the time of a series. */
#ifndef DATA_TABLES_TIME_COLUMNS_H
#define DATA_TABLES_TIME_COLUMNS_H

#include "data/tables/delimited/csv.h"

/* By the first rows: dates, or else numbers with a name such as "year"; or -1. Of several columns of dates it
 * prefers the id, then one that is in order, then one that is not set aside. */
int time_column_of(const csv_file *file, int id, const bool *is_set_aside);

/* Whether a column is surely a time, and not something that has such a name. */
bool time_column_is_certain(const csv_file *file, int column);

enum {
    MOST_FINER_COLUMNS = 8
};

/* Those that divide the time further, as "month" does beside "year". */
typedef struct finer_columns {
    int count, columns[MOST_FINER_COLUMNS];
    double weights[MOST_FINER_COLUMNS];
} finer_columns;

finer_columns finer_columns_of(const csv_file *file, int time);

/* A number that grows with what those hold in a row. */
double finer_time(const finer_columns *finer, const csv_row *row);

#endif
