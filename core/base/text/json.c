/* JSON to text and back, with a lack of memory told apart from other failures. */
#include "core/base/text/json.h"

#include "core/base/text/text.h"

#include <errno.h>

static int append_piece(const char *bytes, size_t length, void *out)
{
    text_append_bytes(out, bytes, length);
    return 0;
}

const char *json_text(arena *memory, const json_t *value, size_t flags)
{
    text out = {.memory = memory};
    if (json_dump_callback(value, append_piece, &out, flags | JSON_ENCODE_ANY) != 0)
        error_out_of_memory(memory->error);
    return memory->error->code ? NULL : text_string(&out);
}

json_t *json_parse(error_state *error, const char *source, size_t flags, json_error_t *problem)
{
    json_error_t unread;
    problem = problem ? problem : &unread;
    errno = 0;
    json_t *parsed = json_loads(source, flags, problem);
    if (!parsed)
        json_blame_memory(error);
    return parsed;
}

void json_blame_memory(error_state *error)
{
    if (errno == ENOMEM)
        error_out_of_memory(error);
}
