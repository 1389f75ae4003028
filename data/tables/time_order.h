/* Putting a table's rows into series, and each series into the order of time. */
#ifndef DATA_TABLES_TIME_ORDER_H
#define DATA_TABLES_TIME_ORDER_H

#include "data/tables/rows.h"

/* For a table whose columns have their types. */
bool table_order_by_time(mr_dataset *source);

#endif
