/* Building, writing and parsing JSON so that no failure on the way goes unnoticed. */
#ifndef CORE_BASE_TEXT_JSON_H
#define CORE_BASE_TEXT_JSON_H

#include "core/base/memory.h"

#include <jansson.h>

/* Use it for json_dumps, which can leave out a key when memory runs out. A NULL value counts as that too. */
const char *json_text(arena *memory, const json_t *value, size_t flags);

/* Like json_loads. It sets an error only if memory ran out. `problem` may be NULL. */
json_t *json_parse(error_state *error, const char *source, size_t flags, json_error_t *problem);

/* Jansson gives NULL for a lack of memory as for an unusable value. Clear errno, and after a failure call
 * this: it sets an error in the first case. */
void json_blame_memory(error_state *error);

/* NULL if there is no such member, or it is null. */
static inline json_t *json_member(const json_t *members, const char *key)
{
    json_t *value = json_object_get(members, key);
    return json_is_null(value) ? NULL : value;
}

/* NULL if there is no such member, or it is no string. */
static inline const char *json_string_at(const json_t *members, const char *key)
{
    return json_string_value(json_object_get(members, key));
}

/* For `list = json_appended(list, item)`. Takes over `item`. If either is NULL or memory runs out, it frees
 * both and returns NULL. */
static inline json_t *json_appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

/* The same for `members = json_with(members, key, value)`. */
static inline json_t *json_with(json_t *members, const char *key, json_t *value)
{
    if (json_object_set_new(members, key, value) == 0)
        return members;
    json_decref(members);
    return NULL;
}

#endif
