/* Telling a field of several lines from rows that a stray quote has swallowed. */
#ifndef DATA_TABLES_DELIMITED_SWALLOWED_H
#define DATA_TABLES_DELIMITED_SWALLOWED_H

#include "data/tables/delimited/csv.h"

bool csv_swallows_rows(const csv_file *file, const csv_row *row);

#endif
