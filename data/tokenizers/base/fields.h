/* Reads the fields of a tokenizer's parts. A wrong one leaves an error in the arena and gives a harmless
 * value, so a part is checked once, with `is_sound`. */
#ifndef DATA_TOKENIZERS_BASE_FIELDS_H
#define DATA_TOKENIZERS_BASE_FIELDS_H

#include "core/base/text/json.h"
#include "data/tokenizers/base/span.h"

enum {
    MOST_TOKEN_IDS = 1 << 22,
    LONGEST_FIELD = 4096, /* in bytes */
};

static inline bool is_sound(const arena *memory)
{
    return memory->error->code == MR_OK;
}

/* Sets the error of a damaged or an unsupported file, and returns false. */
#define DAMAGED(memory, ...) FAIL((memory)->error, MR_BAD_DATA, __VA_ARGS__)
#define UNSUPPORTED(memory, ...) FAIL((memory)->error, MR_UNSUPPORTED, __VA_ARGS__)

bool field_flag(arena *memory, const json_t *part, const char *key, bool fallback);

/* A copy with a NUL after it. Without a fallback, the field must be there. */
text_span field_text(arena *memory, const json_t *part, const char *key, const char *fallback);
text_span field_character(arena *memory, const json_t *part, const char *key);

/* NULL, with an error, unless it is a list. */
json_t *field_list(arena *memory, const json_t *part, const char *key);

/* A whole number below MOST_TOKEN_IDS. `what` names it in the error. */
int32_t field_number(arena *memory, const json_t *value, const char *what);

/* The row of a table whose first member, a string, is the field's text. NULL, with an error that lists the
 * rows, if there is none. */
#define FIELD_CHOICE(memory, part, key, fallback, table) \
    field_choice((memory), (part), (key), (fallback), (table), COUNT_OF(table), sizeof *(table))
const void *field_choice(arena *memory, const json_t *part, const char *key, const char *fallback,
                         const void *rows, size_t count, size_t row_size);

/* Has NULL bytes unless the value is a string. */
static inline text_span span_of_json(const json_t *value)
{
    return (text_span){json_string_value(value), json_string_length(value)};
}

#endif
