/* Tables as a source, for mr_dataset_open. */
#ifndef DATA_TABLES_TABLE_H
#define DATA_TABLES_TABLE_H

#include <millrace/sources.h>

/* For a model that has learned: the label column may be missing. */
mr_dataset *table_source(const mr_dataset_table_options *options, bool needs_label);

#endif
