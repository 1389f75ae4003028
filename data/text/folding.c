/* Giving one spelling to texts that differ only in letter case or in how they are encoded. */
#include "data/text/folding.h"

#include "data/tokenizers/unicode/normal_forms.h"
#include "data/tokenizers/unicode/unicode.h"

enum {
    MOST_PARTS = 32, /* of a character; the most in Unicode are 18 */
    COMBINING_ACUTE = 0x301,
    GREEK_ALPHA = 0x3B1,
    GREEK_OMEGA = 0x3C9,
    NOTHING = -1,
};

/* In order of their codes. */
static const struct respelling {
    int32_t code, becomes;
} respellings[] = {
    {0x00B4, '\''},    /* acute accent, typed for an apostrophe */
    {0x0131, 'i'},     /* Turkish dotless i, whose capital is I */
    {0x02BB, '\''},    /* turned comma */
    {0x02BC, '\''},    /* letter apostrophe */
    {0x0640, NOTHING}, /* Arabic tatweel, which only stretches a word */
    {0x200B, ' '},     /* zero width space */
    {0x2018, '\''},    /* left single quotation mark */
    {0x2019, '\''},    /* right single quotation mark */
    {0x2122, ' '},     /* trade mark sign, which would add "tm" to its word */
};

typedef struct folder {
    text decomposed;
    int32_t base; /* the last character that is no combining mark */
} folder;

static int32_t respelled(int32_t code)
{
    for (const struct respelling *row = respellings; row < respellings + COUNT_OF(respellings); row++)
        if (row->code >= code)
            return row->code == code ? row->becomes : code;
    return code;
}

/* Turkish has a dot on the capital of i, and Greek in capitals leaves out its accents. */
static bool depends_on_case(int32_t base, int32_t mark)
{
    return base == 'i' ? mark == COMBINING_DOT_ABOVE
                       : base >= GREEK_ALPHA && base <= GREEK_OMEGA && mark == COMBINING_ACUTE;
}

static void add_part(folder *self, int32_t part)
{
    if (part == NOTHING)
        return;
    if (!utf8proc_get_property(part)->combining_class)
        self->base = part;
    if (!depends_on_case(self->base, part))
        text_append_character(&self->decomposed, part);
}

/* What is respelled may itself decompose, or be a part of another character. */
static void fold_character(folder *self, int32_t code)
{
    code = respelled(code);
    const utf8proc_option_t options =
        UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE;
    int32_t parts[MOST_PARTS];
    ssize_t count = code == NOTHING ? 0 : utf8proc_decompose_char(code, parts, MOST_PARTS, options, NULL);
    for (ssize_t i = 0; i < count && i < MOST_PARTS; i++)
        add_part(self, parts[i] == code ? code : respelled(parts[i]));
}

static void fold_ascii(folder *self, text_span run)
{
    text *out = &self->decomposed;
    size_t start = out->length;
    text_append_span(out, run);
    for (size_t i = start; i < out->length; i++)
        out->bytes[i] =
            (char)(out->bytes[i] + (out->bytes[i] >= 'A' && out->bytes[i] <= 'Z' ? 'a' - 'A' : 0));
    self->base = out->length ? (uint8_t)out->bytes[out->length - 1] : 0;
}

text_span folded_text(arena *memory, text_span source)
{
    text mended = {.memory = memory};
    if (utf8_sound_length(source) < source.length) {
        utf8_append_mended(&mended, source);
        source = span_of_text(&mended);
    }
    folder self = {.decomposed.memory = memory};
    for (size_t at = 0; at < source.length && !memory->error->code;) {
        size_t plain = utf8_ascii_length(span_from(source, at));
        if (plain)
            fold_ascii(&self, span_between(source, at, at + plain));
        at += plain;
        if (at < source.length)
            fold_character(&self, utf8_next(source, &at));
    }
    text composed = {.memory = memory};
    if (!memory->error->code)
        normal_form_append(&composed, span_of_text(&self.decomposed), FORM_COMPOSED);
    return span_of_text(&composed);
}
