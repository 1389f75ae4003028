/* Building JSON so that one check at the end finds any failure on the way. */
#ifndef CORE_BASE_JSON_H
#define CORE_BASE_JSON_H

#include <jansson.h>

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
