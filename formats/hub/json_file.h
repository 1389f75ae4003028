/* The JSON files of a model's folder. */
#ifndef FORMATS_HUB_JSON_FILE_H
#define FORMATS_HUB_JSON_FILE_H

#include "core/base/text/json.h"

/* Fails unless the text is a JSON object. */
json_t *json_parse_object(error_state *error, const char *source, size_t flags);

/* The same for a file. An error names it. */
json_t *json_read_object(arena *memory, const char *path, size_t flags);

/* A file of at most 64 MiB as a JSON string, without a byte order mark. It fails unless that is UTF-8. */
json_t *json_read_text(error_state *error, const char *path);

#endif
