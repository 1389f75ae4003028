/* Python's operations on strings, by which chat templates and sentence-transformers are defined. */
#include "data/tokenizers/unicode/python_strings.h"

#include "data/tokenizers/unicode/unicode.h"

enum {
    CAPITAL_SIGMA = 0x3a3,
    FINAL_SIGMA = 0x3c2,
};

/* Moves past the character at the start of a text that is not empty. */
static int32_t take_character(text_span *rest)
{
    size_t size = 0;
    int32_t character = utf8_next(*rest, &size);
    *rest = span_from(*rest, size);
    return character;
}

static bool is_space(int32_t character)
{
    const utf8proc_property_t *about = utf8proc_get_property(character);
    return about->category == UTF8PROC_CATEGORY_ZS || about->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           about->bidi_class == UTF8PROC_BIDI_CLASS_B || about->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

text_span python_strip(text_span given)
{
    text_span kept = {given.bytes, 0};
    for (text_span rest = given; rest.length;) {
        if (!is_space(take_character(&rest)))
            kept.length = (size_t)(rest.bytes - kept.bytes);
        else if (!kept.length)
            kept.bytes = rest.bytes;
    }
    return kept;
}

static bool has_case(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
           category == UTF8PROC_CATEGORY_LT || utf8proc_tolower(character) != character ||
           utf8proc_toupper(character) != character;
}

/* Unicode's Case_Ignorable: marks, modifiers, and the punctuation that can stand within a word. */
static bool is_case_ignorable(int32_t character)
{
    static const int32_t punctuation[] = {'\'',   '.',    ':',    0xb7,   0x387,  0x55f,
                                          0x5f4,  0x2018, 0x2019, 0x2024, 0x2027, 0xfe13,
                                          0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
    for (size_t i = 0; i < COUNT_OF(punctuation); i++)
        if (character == punctuation[i])
            return true;
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
           category == UTF8PROC_CATEGORY_SK;
}

static bool continues_word(text_span rest)
{
    while (rest.length) {
        int32_t character = take_character(&rest);
        if (!is_case_ignorable(character))
            return has_case(character);
    }
    return false;
}

text_span python_lower(arena *memory, text_span given)
{
    text out = {.memory = memory};
    bool is_in_word = false;
    for (text_span rest = given; rest.length;) {
        int32_t character = take_character(&rest);
        bool is_final_sigma = character == CAPITAL_SIGMA && is_in_word && !continues_word(rest);
        text_append_character(&out, is_final_sigma ? FINAL_SIGMA : unicode_to_lower(character));
        if (character == DOTTED_CAPITAL_I)
            text_append_character(&out, COMBINING_DOT_ABOVE);
        is_in_word = is_case_ignorable(character) ? is_in_word : has_case(character);
    }
    return span_of_text(&out);
}
