/* Reads the fields of a tokenizer's parts. */
#include "data/tokenizers/base/fields.h"

#include <utf8proc.h>

static void complain(arena *memory, const char *key, const char *expected)
{
    error_set(memory->error, MR_BAD_DATA, "\"%s\" must be %s", key, expected);
}

bool field_flag(arena *memory, const json_t *part, const char *key, bool fallback)
{
    const json_t *value = json_member(part, key);
    if (value && !json_is_boolean(value))
        complain(memory, key, "true or false");
    return value ? json_is_true(value) : fallback;
}

text_span field_text(arena *memory, const json_t *part, const char *key, const char *fallback)
{
    const json_t *value = json_member(part, key);
    if (!value && fallback)
        return span_of(fallback);
    text_span found = span_of_json(value);
    if (!found.bytes || found.length > LONGEST_FIELD) {
        complain(memory, key, "a text of at most 4096 bytes");
        return span_of("");
    }
    found.bytes = arena_copy(memory, found.bytes, found.length + 1, 1);
    return found.bytes ? found : span_of("");
}

text_span field_character(arena *memory, const json_t *part, const char *key)
{
    text_span found = field_text(memory, part, key, NULL);
    if (found.length != (size_t)utf8proc_utf8class[(uint8_t)found.bytes[0]])
        complain(memory, key, "one character");
    return found;
}

json_t *field_list(arena *memory, const json_t *part, const char *key)
{
    json_t *value = json_object_get(part, key);
    if (json_is_array(value))
        return value;
    complain(memory, key, "a list");
    return NULL;
}

int32_t field_number(arena *memory, const json_t *value, const char *what)
{
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    if (number >= 0 && number < MOST_TOKEN_IDS)
        return (int32_t)number;
    error_set(memory->error, MR_BAD_DATA, "%s must be a whole number from 0 to %d", what, MOST_TOKEN_IDS - 1);
    return 0;
}

const void *field_choice(arena *memory, const json_t *part, const char *key, const char *fallback,
                         const void *rows, size_t count, size_t row_size)
{
    const char *wanted = field_text(memory, part, key, fallback).bytes;
    text known = {.memory = memory};
    for (size_t i = 0; i < count && is_sound(memory); i++) {
        const char *const *name = (const void *)((const char *)rows + i * row_size);
        if (text_equal(*name, wanted))
            return name;
        text_append(&known, "%s%s", i ? ", " : "", *name);
    }
    error_set(memory->error, MR_UNSUPPORTED, "the %s \"%s\" is not supported; these are: %s", key, wanted,
              text_string(&known));
    return NULL;
}
