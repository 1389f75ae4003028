/* Pre-tokenizers, read into cuts and rewrites. */
#include "data/tokenizers/steps/byte_level.h"
#include "data/tokenizers/steps/step.h"
#include "data/tokenizers/unicode/unicode.h"

enum {
    REMOVED,
    ISOLATED,
    WITH_PREVIOUS,
    WITH_NEXT,
    CONTIGUOUS
};

static const cut_behavior behaviors[] = {
    [REMOVED] = {"Removed", .removes = true},
    [ISOLATED] = {"Isolated", .removes = false},
    [WITH_PREVIOUS] = {"MergedWithPrevious", .joins[false][true] = true},
    [WITH_NEXT] = {"MergedWithNext", .joins[true][false] = true},
    [CONTIGUOUS] = {"Contiguous", .joins = {{true, false}, {false, true}}},
};

static void in_byte_alphabet(const text_step *self, text_span source, step_state *state)
{
    (void)self;
    char *end = step_room(state, 2 * source.length);
    if (!end)
        return;
    for (size_t i = 0; i < source.length; i++)
        end = utf8_put(end, byte_level_character((uint8_t)source.bytes[i]));
    state->out.length = (size_t)(end - state->out.bytes);
}

static void starting_with_content(const text_step *self, text_span source, step_state *state)
{
    if (!span_starts_with(source, self->content))
        text_append_span(&state->out, self->content);
    text_append_span(&state->out, source);
}

static bool cut_at_traits(arena *memory, step_list *steps, unsigned traits, int behavior)
{
    return steps_add(memory, steps, (text_step){.cut = &behaviors[behavior], .traits = traits});
}

static bool cut_at_text(arena *memory, step_list *steps, text_span literal, int behavior)
{
    return steps_add(memory, steps, (text_step){.cut = &behaviors[behavior], .pattern.literal = literal});
}

static bool read_whitespace_split(arena *memory, const json_t *part, step_list *steps)
{
    (void)part;
    return cut_at_traits(memory, steps, TRAIT_SPACE, REMOVED);
}

static bool read_whitespace(arena *memory, const json_t *part, step_list *steps)
{
    return read_whitespace_split(memory, part, steps) && cut_at_traits(memory, steps, TRAIT_WORD, CONTIGUOUS);
}

static bool read_bert(arena *memory, const json_t *part, step_list *steps)
{
    return read_whitespace_split(memory, part, steps) &&
           cut_at_traits(memory, steps, TRAIT_PUNCTUATION, ISOLATED);
}

static bool read_punctuation(arena *memory, const json_t *part, step_list *steps)
{
    const cut_behavior *behavior = FIELD_CHOICE(memory, part, "behavior", "Isolated", behaviors);
    return steps_add(memory, steps, (text_step){.cut = behavior, .traits = TRAIT_PUNCTUATION});
}

static bool read_digits(arena *memory, const json_t *part, step_list *steps)
{
    bool is_each_alone = field_flag(memory, part, "individual_digits", false);
    return cut_at_traits(memory, steps, TRAIT_NUMERIC, is_each_alone ? ISOLATED : CONTIGUOUS);
}

static bool read_delimiter(arena *memory, const json_t *part, step_list *steps)
{
    return cut_at_text(memory, steps, field_character(memory, part, "delimiter"), REMOVED);
}

static bool read_split(arena *memory, const json_t *part, step_list *steps)
{
    text_step step = {.cut = FIELD_CHOICE(memory, part, "behavior", NULL, behaviors)};
    step.inverts = field_flag(memory, part, "invert", false);
    return steps_add_with_pattern(memory, part, steps, step);
}

static bool read_byte_level(arena *memory, const json_t *part, step_list *steps)
{
    static const char words[] =
        "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
    if (field_flag(memory, part, "add_prefix_space", true))
        steps_add(memory, steps, (text_step){.rewrite = starting_with_content, .content = span_of(" ")});
    if (field_flag(memory, part, "use_regex", true) && cut_at_text(memory, steps, span_of(words), ISOLATED))
        pattern_compile(memory, span_of(words), &steps->items[steps->count - 1].pattern);
    return steps_add(memory, steps, (text_step){.rewrite = in_byte_alphabet});
}

static bool read_metaspace(arena *memory, const json_t *part, step_list *steps)
{
    text_span mark = field_character(memory, part, "replacement");
    const prepend_scheme *scheme = prepend_scheme_read(memory, part);
    if (!scheme)
        return false;
    steps_add(memory, steps,
              (text_step){.rewrite = step_replace, .pattern.literal = span_of(" "), .content = mark});
    if (scheme->prepends)
        steps_add(memory, steps,
                  (text_step){.rewrite = starting_with_content,
                              .content = mark,
                              .is_for_first_piece = scheme->is_for_first_piece});
    if (field_flag(memory, part, "split", true))
        cut_at_text(memory, steps, mark, WITH_NEXT);
    return is_sound(memory);
}

static bool read_sequence(arena *memory, const json_t *part, step_list *steps)
{
    return steps_add_each(memory, part, "pretokenizers", steps, pre_tokenizer_read);
}

static const step_kind kinds[] = {
    {"BertPreTokenizer", .read = read_bert},
    {"ByteLevel", .read = read_byte_level},
    {"CharDelimiterSplit", .read = read_delimiter},
    {"Digits", .read = read_digits},
    {"Metaspace", .read = read_metaspace},
    {"Punctuation", .read = read_punctuation},
    {"Sequence", .read = read_sequence},
    {"Split", .read = read_split},
    {"Whitespace", .read = read_whitespace},
    {"WhitespaceSplit", .read = read_whitespace_split},
};

bool pre_tokenizer_read(arena *memory, const json_t *part, step_list *steps)
{
    return !part || steps_add_kind(memory, part, steps, FIELD_CHOICE(memory, part, "type", NULL, kinds));
}
