/* Text as people's programs save it, turned into UTF-8. */
#include "data/sources/encoding.h"

#include <string.h>

enum {
    REPLACEMENT = 0xfffd,
    FIRST_HIGH_SURROGATE = 0xd800,
    FIRST_LOW_SURROGATE = 0xdc00,
    PAST_SURROGATES = 0xe000,
    LAST_CHARACTER = 0x10ffff,
};

/* Where Windows-1252 differs from Latin-1, from 0x80 on. */
static const uint16_t windows_characters[32] = {
    0x20ac, 0x0081, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008d, 0x017d, 0x008f, 0x0090, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x009d, 0x017e, 0x0178,
};

encoding encoding_detect(const uint8_t *head, size_t size, size_t *mark_bytes)
{
    *mark_bytes = 2;
    if (size >= 2 && memcmp(head, "\xff\xfe", 2) == 0)
        return ENCODING_UTF16_LITTLE;
    if (size >= 2 && memcmp(head, "\xfe\xff", 2) == 0)
        return ENCODING_UTF16_BIG;
    *mark_bytes = size >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (size >= 4 && !head[0] == !head[2] && !head[1] == !head[3] && !head[0] != !head[1])
        return head[0] ? ENCODING_UTF16_LITTLE : ENCODING_UTF16_BIG;
    return ENCODING_BYTES;
}

bool utf8_is_valid(const uint8_t *bytes, size_t size)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < size;) {
        uint32_t character = bytes[i++];
        if (character < 0x80)
            continue;
        size_t more = character >= 0xf0 ? 3 : character >= 0xe0 ? 2 : 1;
        if (character < 0xc0 || character >= 0xf8 || more > size - i)
            return false;
        character &= 0x3fU >> more;
        for (size_t end = i + more; i < end; i++) {
            if ((bytes[i] & 0xc0) != 0x80)
                return false;
            character = character << 6 | (bytes[i] & 0x3f);
        }
        if (character < least[more] || character > LAST_CHARACTER ||
            (character >= FIRST_HIGH_SURROGATE && character < PAST_SURROGATES))
            return false;
    }
    return true;
}

static char *put_character(char *to, uint32_t character)
{
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(more ? 0xff80U >> more | character >> 6 * more : character);
    while (more--)
        *to++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return to;
}

static char *put_utf16(char *to, const uint8_t *bytes, size_t size, bool is_big)
{
    for (size_t i = 0; i + 2 <= size; i += 2) {
        uint32_t character = (uint32_t)bytes[i + !is_big] << 8 | bytes[i + is_big];
        uint32_t next = i + 4 <= size ? (uint32_t)bytes[i + 2 + !is_big] << 8 | bytes[i + 2 + is_big] : 0;
        if (character >= FIRST_HIGH_SURROGATE && character < FIRST_LOW_SURROGATE &&
            next >= FIRST_LOW_SURROGATE && next < PAST_SURROGATES) {
            character = 0x10000 + ((character - FIRST_HIGH_SURROGATE) << 10) + next - FIRST_LOW_SURROGATE;
            i += 2;
        } else if (character >= FIRST_HIGH_SURROGATE && character < PAST_SURROGATES) {
            character = REPLACEMENT;
        }
        to = put_character(to, character);
    }
    return to;
}

char *encoding_to_utf8(error_state *error, scratch *memory, encoding from, const uint8_t *bytes, size_t *size)
{
    bool is_utf8 = from == ENCODING_BYTES && utf8_is_valid(bytes, *size);
    char *copy = scratch_take(error, memory, *size + 1, is_utf8 ? 1 : 3);
    char *end = copy;
    if (!copy)
        return NULL;
    if (is_utf8 && *size)
        end = mempcpy(copy, bytes, *size);
    else if (from != ENCODING_BYTES)
        end = put_utf16(copy, bytes, *size, from == ENCODING_UTF16_BIG);
    else
        for (size_t i = 0; i < *size; i++)
            end = put_character(end, bytes[i] >> 5 == 4 ? windows_characters[bytes[i] & 31] : bytes[i]);
    *end = '\0';
    *size = (size_t)(end - copy);
    return copy;
}
