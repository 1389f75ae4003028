/* Text that grows in an arena, and numbers in text whatever the program's locale. */
#include "core/base/text/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Switches this thread to the C locale, and returns what leave_c_locale needs to switch it back. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous)
{
    locale_t used = uselocale(previous);
    if (used != previous)
        freelocale(used);
}

static bool make_room(text *out, size_t length)
{
    return arena_reserve(out->memory, &out->bytes, &out->capacity, out->length + length + 1, 1);
}

void text_append_list(text *out, const char *format, va_list arguments)
{
    locale_t previous = enter_c_locale();
    va_list measured;
    va_copy(measured, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (make_room(out, length)) {
        vsnprintf(out->bytes + out->length, length + 1, format, arguments);
        out->length += length;
    }
    leave_c_locale(previous);
}

void text_append(text *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_append_list(out, format, arguments);
    va_end(arguments);
}

void text_append_bytes(text *out, const void *bytes, size_t length)
{
    if (!length || !make_room(out, length))
        return;
    memcpy(out->bytes + out->length, bytes, length);
    out->length += length;
    out->bytes[out->length] = '\0';
}

const char *text_string(const text *out)
{
    return out->length ? out->bytes : "";
}

double text_to_number(const char *string, char **end)
{
    locale_t previous = enter_c_locale();
    double number = strtod(string, end);
    leave_c_locale(previous);
    return number;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

size_t text_count(const char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

bool text_lists_equal(const char *const *a, const char *const *b)
{
    size_t count = text_count(a);
    bool same = count == text_count(b);
    for (size_t i = 0; same && i < count; i++)
        same = text_equal(a[i], b[i]);
    return same;
}

bool text_is_among(const char *string, const char *const *list)
{
    while (*list && !text_equal(*list, string))
        list++;
    return *list;
}
