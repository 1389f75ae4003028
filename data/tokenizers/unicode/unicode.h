/* Characters in UTF-8, and their classes as the tokenizers library has them. */
#ifndef DATA_TOKENIZERS_UNICODE_UNICODE_H
#define DATA_TOKENIZERS_UNICODE_UNICODE_H

#include "data/tokenizers/base/span.h"
#include "data/tokenizers/unicode/revisions.h"

#include <utf8proc.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

enum {
    TRAIT_SPACE = 1 << 0,
    TRAIT_PUNCTUATION = 1 << 1,
    TRAIT_NUMERIC = 1 << 2,
    TRAIT_WORD = 1 << 3,
    TRAIT_CONTROL = 1 << 4,
    TRAIT_MARK = 1 << 5,
    TRAIT_NONSPACING = 1 << 6,
    TRAIT_NEW_EXTENDER = 1 << 7, /* it continues a grapheme, which utf8proc may not know */
    TRAIT_INERT = 1 << 8,        /* normal forms leave it alone, and nothing moves across it */
};

unsigned unicode_traits_beyond_ascii(int32_t code);

static inline bool unicode_is(int32_t code, unsigned any_traits)
{
    return (code < 0x80 ? ascii_traits[code] : unicode_traits_beyond_ascii(code)) & any_traits;
}

enum {
    DOTTED_CAPITAL_I = 0x130,
    COMBINING_DOT_ABOVE = 0x307,
};

/* One character for one, so the dotted capital I loses its dot. */
int32_t unicode_to_lower(int32_t code);

/* A character of the same length that PCRE2 classes as it should this one; mostly the same. */
int32_t unicode_stand_in(int32_t code);

/* How many bytes at the start are ASCII, and how many are sound UTF-8. */
size_t utf8_ascii_length(text_span source);
size_t utf8_sound_length(text_span source);

/* Appends any bytes, with U+FFFD for each broken character. */
void utf8_append_mended(text *out, text_span source);

static inline bool utf8_continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* The rest takes sound text. This reads the character at `*at`, and moves past it. */
static inline int32_t utf8_next(text_span source, size_t *at)
{
    int32_t code = (uint8_t)source.bytes[(*at)++];
    if (code < 0x80)
        return code;
    int more = 1 + (code >= 0xE0) + (code >= 0xF0);
    for (code &= 0x3F >> more; more; more--)
        code = code << 6 | (source.bytes[(*at)++] & 0x3F);
    return code;
}

static inline int32_t utf8_at(text_span source, size_t at)
{
    return utf8_next(source, &at);
}

/* Where the character that ends at `at` starts. */
static inline size_t utf8_before(text_span source, size_t at)
{
    while (utf8_continues(source.bytes[--at]))
        continue;
    return at;
}

/* Returns the end of what it wrote. */
static inline char *utf8_put(char *out, int32_t code)
{
    if (code >= 0x80)
        return out + utf8proc_encode_char(code, (uint8_t *)out);
    *out = (char)code;
    return out + 1;
}

static inline void text_append_character(text *out, int32_t code)
{
    char bytes[4];
    text_append_bytes(out, bytes, (size_t)(utf8_put(bytes, code) - bytes));
}

/* Where the run of spaces ends that starts at `at`, and where the one starts that ends there. */
size_t unicode_skip_spaces(text_span source, size_t at);
size_t unicode_skip_spaces_back(text_span source, size_t at);

/* Where the grapheme ends that starts at `at`. */
size_t unicode_grapheme_end(text_span source, size_t at);

#endif
