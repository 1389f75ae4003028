/* JSON Lines as a source: on each line an object with a text, a prompt and its completion, or a chat. */
#ifndef DATA_TABLES_JSON_LINES_H
#define DATA_TABLES_JSON_LINES_H

#include "data/tables/request.h"

/* Whether a file starts as an object does. */
bool json_lines_has_signature(const void *head, size_t size);

/* Whether this source is the one for a request, and not a table whose rows are JSON. */
bool json_lines_hold_only_text(const table_request *request);

mr_dataset *json_lines_source(const table_request *request);

#endif
