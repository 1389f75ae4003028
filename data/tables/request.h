/* What is asked of a table, or of the records in JSON Lines. */
#ifndef DATA_TABLES_REQUEST_H
#define DATA_TABLES_REQUEST_H

#include <millrace/sources.h>

typedef enum table_use {
    TABLE_FOR_ANY_MODEL,
    TABLE_FOR_ENCODER,        /* a pretrained one: it needs text, and takes a pair where there is one */
    TABLE_FOR_LANGUAGE_MODEL, /* it needs text, and has no use for labels */
} table_use;

typedef struct table_request {
    mr_dataset_table_options columns;
    bool needs_label; /* else the one that is named may be missing, as it may for a model that has learned */
    table_use use;
    const char
        *preferred_text; /* in JSON Lines, the key to read if none is named and the first line has it */
} table_request;

#endif
