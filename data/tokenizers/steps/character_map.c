/* SentencePiece's table of replacements, applied as the tokenizers library does. */
#include "data/tokenizers/steps/character_map.h"

#include "data/tokenizers/base/fields.h"
#include "data/tokenizers/unicode/unicode.h"

enum {
    LONGEST_WHOLE_GRAPHEME = 5, /* in bytes; a longer one is replaced character by character */
    LONGEST_REPLACEMENT = 256,
};

static bool decode_base64(text_span source, text *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < source.length && source.bytes[i] != '='; i++) {
        const char *digit = memchr(digits, source.bytes[i], sizeof digits - 1);
        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((count += 6) >= 8)
            text_append_bytes(out, &(uint8_t){(uint8_t)(bits >> (count -= 8))}, 1);
    }
    return is_sound(out->memory);
}

static uint32_t number_at(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static bool are_sound(text_span replacements)
{
    for (size_t at = 0, length; at < replacements.length; at += length + 1)
        if ((length = strlen(replacements.bytes + at)) > LONGEST_REPLACEMENT)
            return false;
    return utf8_sound_length(replacements) == replacements.length;
}

bool character_map_read(arena *memory, text_span base64, character_map *out)
{
    text decoded = {.memory = memory};
    if (decode_base64(base64, &decoded) && decoded.length >= 4) {
        const uint8_t *bytes = (const uint8_t *)decoded.bytes;
        size_t size = number_at(bytes);
        if (size % 4 == 0 && size <= decoded.length - 4) {
            *out = (character_map){bytes + 4, size / 4, span_from(span_of_text(&decoded), 4 + size)};
            if (are_sound(out->replacements))
                return true;
        }
    }
    return DAMAGED(memory, "\"precompiled_charsmap\" is damaged");
}

/* Outside the table, a unit that matches no byte. */
static uint32_t unit_at(const character_map *self, size_t place)
{
    return place < self->unit_count ? number_at(self->units + 4 * place) : UINT32_MAX;
}

static size_t offset_of(uint32_t unit)
{
    return (size_t)(unit >> 10) << (unit & 1 << 9 ? 8 : 0);
}

/* What the table has for the shortest start of the key, which then replaces all of it. NULL if nothing. */
static const char *replacement_for(const character_map *self, text_span key)
{
    const uint32_t is_value = 1u << 31, has_value = 1u << 8;
    size_t place = offset_of(unit_at(self, 0));
    for (size_t i = 0; i < key.length && key.bytes[i]; i++) {
        uint32_t unit = unit_at(self, place ^= (uint8_t)key.bytes[i]);
        if ((unit & (is_value | 0xFF)) != (uint8_t)key.bytes[i])
            return NULL;
        place ^= offset_of(unit);
        if (unit & has_value) {
            size_t start = unit_at(self, place) & ~is_value;
            bool is_inside =
                start < self->replacements.length && !utf8_continues(self->replacements.bytes[start]);
            return is_inside ? self->replacements.bytes + start : NULL;
        }
    }
    return NULL;
}

typedef struct replacing {
    const character_map *map;
    text_span source;
    size_t copied;
    text *out;
} replacing;

static bool replace(replacing *self, size_t start, size_t end)
{
    const char *replacement = replacement_for(self->map, span_between(self->source, start, end));
    if (replacement) {
        text_append_span(self->out, span_between(self->source, self->copied, start));
        text_append_span(self->out, span_of(replacement));
        self->copied = end;
    }
    return replacement;
}

void character_map_apply(const character_map *self, text_span source, text *out)
{
    replacing work = {self, source, 0, out};
    for (size_t start = 0, end; start < source.length; start = end) {
        end = unicode_grapheme_end(source, start);
        if (end - start <= LONGEST_WHOLE_GRAPHEME && (replace(&work, start, end) || end - start == 1))
            continue;
        for (size_t next = start; start < end; start = next) {
            utf8_next(source, &next);
            replace(&work, start, next);
        }
    }
    text_append_span(out, span_from(source, work.copied));
}
