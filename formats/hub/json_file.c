/* The JSON files of a model's folder. */
#include "formats/hub/json_file.h"

#include "core/base/text/byte_order_mark.h"
#include "core/storage/file.h"

#include <errno.h>
#include <string.h>

enum {
    MOST_TEXT_BYTES = 64 << 20
};

json_t *json_parse_object(error_state *error, const char *source, size_t flags)
{
    json_error_t problem = {0};
    json_t *parsed = source ? json_parse(error, source, flags, &problem) : NULL;
    if (json_is_object(parsed))
        return parsed;
    error_set(error, MR_BAD_DATA, "the JSON is damaged at line %d (%s); copy or download it again",
              problem.line, parsed ? "it is no object" : problem.text);
    json_decref(parsed);
    return NULL;
}

json_t *json_read_text(error_state *error, const char *path)
{
    size_t size;
    char *bytes = path ? file_read(error, path, MOST_TEXT_BYTES, &size) : NULL;
    errno = 0;
    json_t *text = bytes && strlen(bytes) == size ? json_string(after_byte_order_mark(bytes)) : NULL;
    if (bytes && !text) {
        json_blame_memory(error);
        error_set(error, MR_BAD_DATA, "%s: this is not UTF-8 text; save it as that, or download it again",
                  path);
    }
    memory_free(bytes);
    return text;
}

json_t *json_read_object(arena *memory, const char *path, size_t flags)
{
    json_t *text = json_read_text(memory->error, path);
    json_t *parsed = text ? json_parse_object(memory->error, json_string_value(text), flags) : NULL;
    if (text && !parsed)
        error_prefix(memory->error, "%s", path);
    json_decref(text);
    return parsed;
}
