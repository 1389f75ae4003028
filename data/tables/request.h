/* What is asked of a table, or of the records in JSON Lines. */
#ifndef DATA_TABLES_REQUEST_H
#define DATA_TABLES_REQUEST_H

#include "core/base/memory.h"

#include <millrace/sources.h>

#include <jansson.h>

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
    bool is_json;

    /* The rest is what a model remembers, or zero. */
    const json_t *types;       /* of the columns that it reads, by name */
    const char *const *unused; /* the features that it does not, so that they may be missing */
    bool is_remembered;        /* so that columns to ignore may be missing too */
    const char *preferred_id;  /* to take if none is named and there is such a column */
    const char *trained_label, *trained_time;
    int width; /* of its table, if that had no header */
} table_request;

/* Supplies what is not asked for from a model's entry for its table, which may be NULL. */
void table_request_recall(arena *memory, table_request *self, const json_t *entry);

#endif
