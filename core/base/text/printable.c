/* Users' names, made fit for a terminal and for formats that take only sound text. */
#include "core/base/text/printable.h"

#include <millrace/context.h>

#include <iconv.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

static bool is_printable(wchar_t letter)
{
    bool is_control = letter < ' ' || (letter >= 0x7f && letter < 0xa0);
    bool turns_text = (letter >= 0x2028 && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
    return !is_control && !turns_text && letter != 0xfffe && letter != 0xffff && letter <= 0x10ffff;
}

/* The bytes of the printable character that starts here; 0 if there is none. */
static size_t printable_length(const char *start)
{
    if ((unsigned char)*start < 0x80)
        return is_printable(*start);
    wchar_t letter = 0;
    char *in = (char *)start, *out = (char *)&letter;
    size_t in_left = strnlen(start, 4), out_left = sizeof letter;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1)
        return 0;
    iconv(decoder, &in, &in_left, &out, &out_left);
    iconv_close(decoder);
    return is_printable(letter) ? (size_t)(in - start) : 0;
}

size_t mr_printable(char *buffer, size_t size, const char *string)
{
    size_t length = 0, kept = 0;
    for (const char *next = string; next && *next;) {
        char piece[sizeof "\\xff"] = "";
        size_t bytes = printable_length(next);
        if (bytes)
            memcpy(piece, next, bytes);
        else
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)*next);
        next += bytes ? bytes : 1;
        length += strlen(piece);
        if (buffer && length < size)
            kept = (size_t)(stpcpy(buffer + kept, piece) - buffer);
    }
    if (buffer && size)
        buffer[kept] = '\0';
    return length;
}

char *printable_copy(arena *memory, const char *string)
{
    size_t size = mr_printable(NULL, 0, string) + 1;
    char *copy = arena_allocate(memory, size, 1);
    mr_printable(copy, size, string);
    return copy;
}
