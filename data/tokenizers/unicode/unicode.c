/* The classes of characters: utf8proc's, except where a revision says otherwise. */
#include "data/tokenizers/unicode/unicode.h"

static const uint8_t category_traits[UTF8PROC_CATEGORY_CO + 1] = {
    [UTF8PROC_CATEGORY_LU] = TRAIT_WORD,
    [UTF8PROC_CATEGORY_LL] = TRAIT_WORD,
    [UTF8PROC_CATEGORY_LT] = TRAIT_WORD,
    [UTF8PROC_CATEGORY_LM] = TRAIT_WORD,
    [UTF8PROC_CATEGORY_LO] = TRAIT_WORD,
    [UTF8PROC_CATEGORY_MN] = TRAIT_WORD | TRAIT_MARK | TRAIT_NONSPACING,
    [UTF8PROC_CATEGORY_MC] = TRAIT_WORD | TRAIT_MARK,
    [UTF8PROC_CATEGORY_ME] = TRAIT_WORD | TRAIT_MARK,
    [UTF8PROC_CATEGORY_ND] = TRAIT_WORD | TRAIT_NUMERIC,
    [UTF8PROC_CATEGORY_NL] = TRAIT_WORD | TRAIT_NUMERIC,
    [UTF8PROC_CATEGORY_NO] = TRAIT_NUMERIC,
    [UTF8PROC_CATEGORY_PC] = TRAIT_PUNCTUATION | TRAIT_WORD,
    [UTF8PROC_CATEGORY_PD] = TRAIT_PUNCTUATION,
    [UTF8PROC_CATEGORY_PS] = TRAIT_PUNCTUATION,
    [UTF8PROC_CATEGORY_PE] = TRAIT_PUNCTUATION,
    [UTF8PROC_CATEGORY_PI] = TRAIT_PUNCTUATION,
    [UTF8PROC_CATEGORY_PF] = TRAIT_PUNCTUATION,
    [UTF8PROC_CATEGORY_PO] = TRAIT_PUNCTUATION,
    [UTF8PROC_CATEGORY_ZS] = TRAIT_SPACE,
    [UTF8PROC_CATEGORY_ZL] = TRAIT_SPACE,
    [UTF8PROC_CATEGORY_ZP] = TRAIT_SPACE,
    [UTF8PROC_CATEGORY_CC] = TRAIT_CONTROL,
    [UTF8PROC_CATEGORY_CF] = TRAIT_CONTROL,
    [UTF8PROC_CATEGORY_CO] = TRAIT_CONTROL,
};

static const revision *revision_of(int32_t code)
{
    const revision *row = unicode_revisions;
    for (size_t count = unicode_revision_count; count > 1; count -= count / 2)
        row += row[count / 2].first <= code ? count / 2 : 0;
    return code >= row->first && code <= row->last ? row : NULL;
}

unsigned unicode_traits_beyond_ascii(int32_t code)
{
    const revision *revised = revision_of(code);
    return revised ? revised->traits : category_traits[utf8proc_category(code)];
}

int32_t unicode_to_lower(int32_t code)
{
    const revision *revised = revision_of(code);
    return revised && revised->to_lower ? code + revised->to_lower : utf8proc_tolower(code);
}

int32_t unicode_stand_in(int32_t code)
{
    const revision *revised = revision_of(code);
    return revised && revised->stand_in ? revised->stand_in : code;
}

size_t utf8_ascii_length(text_span source)
{
    size_t at = 0;
    for (uint64_t eight; at + sizeof eight <= source.length; at += sizeof eight) {
        memcpy(&eight, source.bytes + at, sizeof eight);
        if (eight & 0x8080808080808080u)
            break;
    }
    while (at < source.length && (uint8_t)source.bytes[at] < 0x80)
        at++;
    return at;
}

/* How many of the first bytes fit a character that is not ASCII, which may be fewer than it needs. */
static size_t fitting_bytes(text_span source, bool *is_whole)
{
    uint8_t lead = (uint8_t)source.bytes[0];
    size_t needed = lead < 0xC2 || lead > 0xF4 ? 0 : 2 + (lead >= 0xE0) + (lead >= 0xF0), count = 1;
    /* The second byte rules out long forms, surrogates and codes past U+10FFFF. */
    uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (; count < needed && count < source.length; count++, lowest = 0x80, highest = 0xBF)
        if ((uint8_t)source.bytes[count] < lowest || (uint8_t)source.bytes[count] > highest)
            break;
    *is_whole = count == needed;
    return count;
}

size_t utf8_sound_length(text_span source)
{
    size_t at = 0;
    while ((at += utf8_ascii_length(span_from(source, at))) < source.length) {
        bool is_whole;
        size_t count = fitting_bytes(span_from(source, at), &is_whole);
        if (!is_whole)
            break;
        at += count;
    }
    return at;
}

void utf8_append_mended(text *out, text_span source)
{
    for (size_t sound; (sound = utf8_sound_length(source)) < source.length;) {
        bool is_whole;
        text_append_bytes(out, source.bytes, sound);
        text_append_span(out, span_of(REPLACEMENT_CHARACTER));
        source = span_from(source, sound + fitting_bytes(span_from(source, sound), &is_whole));
    }
    text_append_span(out, source);
}

size_t unicode_skip_spaces(text_span source, size_t at)
{
    for (size_t next = at; next < source.length && unicode_is(utf8_next(source, &next), TRAIT_SPACE);)
        at = next;
    return at;
}

size_t unicode_skip_spaces_back(text_span source, size_t at)
{
    while (at && unicode_is(utf8_at(source, utf8_before(source, at)), TRAIT_SPACE))
        at = utf8_before(source, at);
    return at;
}

static int32_t next_in_grapheme(text_span source, size_t *at)
{
    enum {
        GRAVE_ACCENT = 0x300
    };
    int32_t code = utf8_next(source, at);
    return unicode_is(code, TRAIT_NEW_EXTENDER) ? GRAVE_ACCENT : code;
}

size_t unicode_grapheme_end(text_span source, size_t at)
{
    int32_t previous = next_in_grapheme(source, &at), state = 0;
    for (size_t next = at; next < source.length; at = next) {
        int32_t code = next_in_grapheme(source, &next);
        if ((previous | code) < 0x80 ? previous != '\r' || code != '\n'
                                     : utf8proc_grapheme_break_stateful(previous, code, &state))
            break;
        previous = code;
    }
    return at;
}
