/* Users' names, made fit for formats that take only sound text. */
#include "estimator/summaries/legible.h"

#include "data/sources/encoding.h"

#include <string.h>

char *legible_copy(arena *memory, const char *name)
{
    bool is_sound = utf8_is_valid((const uint8_t *)name, strlen(name)) && !strstr(name, "\xef\xbf\xbe") &&
                    !strstr(name, "\xef\xbf\xbf");
    char *copy = arena_string(memory, name);
    for (char *at = copy; at && *at; at++)
        if ((uint8_t)*at < ' ' || ((uint8_t)*at > 127 && !is_sound))
            *at = '?';
    return copy;
}
