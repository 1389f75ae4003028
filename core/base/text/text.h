/* Text that grows in an arena, and numbers in text whatever the program's locale. */
#ifndef CORE_BASE_TEXT_TEXT_H
#define CORE_BASE_TEXT_TEXT_H

#include "core/base/memory.h"

/* Start one as `text report = {.memory = arena}`. A failure to grow is left in the arena's error. */
typedef struct text {
    arena *memory;
    char *bytes;
    size_t length, capacity;
} text;

/* Like printf, with a decimal point in every locale. */
void text_append(text *out, const char *format, ...) PRINTF_LIKE(2);
void text_append_list(text *out, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
void text_append_bytes(text *out, const void *bytes, size_t length);

/* The text so far; never NULL. */
const char *text_string(const text *out);

/* Like strtod, with a decimal point in every locale. */
double text_to_number(const char *string, char **end);

/* Whether two strings, either of which may be NULL, are equal. */
bool text_equal(const char *a, const char *b);

/* The length of a list that ends with NULL, or 0 if the list itself is NULL. */
size_t text_count(const char *const *list);

/* Whether two such lists hold the same strings in the same order. */
bool text_lists_equal(const char *const *a, const char *const *b);

/* Whether a string is in a list that ends with NULL. */
bool text_is_among(const char *string, const char *const *list);

#endif
