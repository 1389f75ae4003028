/* Tables as a source, for mr_dataset_open. */
#ifndef DATA_TABLES_TABLE_H
#define DATA_TABLES_TABLE_H

#include "data/tables/request.h"

mr_dataset *table_source(const table_request *asked);

#endif
