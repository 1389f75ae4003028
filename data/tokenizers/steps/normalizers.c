/* Normalizers: what rewrites a text before it is cut into words. */
#include "data/tokenizers/steps/step.h"
#include "data/tokenizers/unicode/normal_forms.h"
#include "data/tokenizers/unicode/unicode.h"

/* `put` writes what a character becomes, which is at most twice as long, and returns its end. */
static inline void map_characters(text_span source, step_state *state, char *(*put)(char *, int32_t))
{
    char *end = step_room(state, 2 * source.length);
    if (!end)
        return;
    for (size_t at = 0; at < source.length;)
        end = put(end, utf8_next(source, &at));
    state->out.length = (size_t)(end - state->out.bytes);
}

#define CHARACTER_STEP(name) \
    static void name(const text_step *self, text_span source, step_state *state) \
    { \
        (void)self; \
        map_characters(source, state, put_##name); \
    }

static char *put_cleaned(char *out, int32_t code)
{
    return unicode_is(code, TRAIT_CONTROL) ? out : utf8_put(out, unicode_is(code, TRAIT_SPACE) ? ' ' : code);
}
CHARACTER_STEP(cleaned)

static bool is_ideograph(int32_t code)
{
    static const int32_t blocks[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                        {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                        {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < COUNT_OF(blocks) && code >= blocks[i][0]; i++)
        if (code <= blocks[i][1])
            return true;
    return false;
}

static char *put_ideographs_apart(char *out, int32_t code)
{
    return is_ideograph(code) ? utf8_put(utf8_put(utf8_put(out, ' '), code), ' ') : utf8_put(out, code);
}
CHARACTER_STEP(ideographs_apart)

static char *put_without_accents(char *out, int32_t code)
{
    return unicode_is(code, TRAIT_NONSPACING) ? out : utf8_put(out, code);
}
CHARACTER_STEP(without_accents)

static char *put_without_marks(char *out, int32_t code)
{
    return unicode_is(code, TRAIT_MARK) ? out : utf8_put(out, code);
}
CHARACTER_STEP(without_marks)

static char *put_lower_case(char *out, int32_t code)
{
    if (code < 0x80)
        return utf8_put(out, code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
    out = utf8_put(out, unicode_to_lower(code));
    return code == DOTTED_CAPITAL_I ? utf8_put(out, COMBINING_DOT_ABOVE) : out;
}
CHARACTER_STEP(lower_case)

static char *put_for_translation(char *out, int32_t code)
{
    bool is_space = code == '\t' || code == '\n' || code == '\f' || code == '\r' || code == 0x1680 ||
                    (code >= 0x200B && code <= 0x200F) || code == 0x2028 || code == 0x2029 ||
                    code == 0x2581 || code == 0xFEFF || code == 0xFFFD;
    bool is_control = (code > 0 && code < ' ') || code == 0x7F || code == 0x8F || code == 0x9F;
    return is_space ? utf8_put(out, ' ') : is_control ? out : utf8_put(out, code);
}
CHARACTER_STEP(for_translation)

static void normal_form(const text_step *self, text_span source, step_state *state)
{
    normal_form_append(&state->out, source, self->form);
}

static void stripped(const text_step *self, text_span source, step_state *state)
{
    source = span_from(source, self->left ? unicode_skip_spaces(source, 0) : 0);
    source.length = self->right ? unicode_skip_spaces_back(source, source.length) : source.length;
    text_append_span(&state->out, source);
}

static void prepended(const text_step *self, text_span source, step_state *state)
{
    text_append_span(&state->out, self->content);
    text_append_span(&state->out, source);
}

static void precompiled(const text_step *self, text_span source, step_state *state)
{
    character_map_apply(&self->map, source, &state->out);
}

static bool read_bert(arena *memory, const json_t *part, step_list *steps)
{
    bool lowers = field_flag(memory, part, "lowercase", true);
    if (field_flag(memory, part, "clean_text", true))
        steps_add(memory, steps, (text_step){.rewrite = cleaned, .may_drop_start = true});
    if (field_flag(memory, part, "handle_chinese_chars", true))
        steps_add(memory, steps, (text_step){.rewrite = ideographs_apart, .may_drop_start = true});
    if (field_flag(memory, part, "strip_accents", lowers)) {
        steps_add(memory, steps, (text_step){.rewrite = normal_form});
        steps_add(memory, steps, (text_step){.rewrite = without_accents, .may_drop_start = true});
    }
    if (lowers)
        steps_add(memory, steps, (text_step){.rewrite = lower_case});
    return is_sound(memory);
}

static bool read_strip(arena *memory, const json_t *part, step_list *steps)
{
    text_step step = {.rewrite = stripped, .sees_across_spaces = true};
    step.left = step.may_drop_start = field_flag(memory, part, "strip_left", true);
    step.right = field_flag(memory, part, "strip_right", true);
    return steps_add(memory, steps, step);
}

static bool read_prepend(arena *memory, const json_t *part, step_list *steps)
{
    text_span content = field_text(memory, part, "prepend", NULL);
    return steps_add(memory, steps,
                     (text_step){.rewrite = prepended, .content = content, .sees_across_spaces = true});
}

static bool read_replace(arena *memory, const json_t *part, step_list *steps)
{
    text_step step = {.rewrite = step_replace, .sees_across_spaces = true, .may_drop_start = true};
    step.content = field_text(memory, part, "content", NULL);
    return steps_add_with_pattern(memory, part, steps, step);
}

static bool read_precompiled(arena *memory, const json_t *part, step_list *steps)
{
    text_step step = {.rewrite = precompiled, .may_drop_start = true};
    if (!character_map_read(memory, span_of_json(json_object_get(part, "precompiled_charsmap")), &step.map))
        return false;
    text space = {.memory = memory};
    character_map_apply(&step.map, span_of(" "), &space);
    step.sees_across_spaces = !text_equal(text_string(&space), " ");
    return steps_add(memory, steps, step);
}

static bool read_sequence(arena *memory, const json_t *part, step_list *steps)
{
    return steps_add_each(memory, part, "normalizers", steps, normalizer_read);
}

static const step_kind kinds[] = {
    {"BertNormalizer", .read = read_bert},
    {"Lowercase", .step = {.rewrite = lower_case}},
    {"NFC", .step = {.rewrite = normal_form, .form = FORM_COMPOSED}},
    {"NFD", .step = {.rewrite = normal_form}},
    {"NFKC", .step = {.rewrite = normal_form, .form = FORM_COMPOSED | FORM_COMPATIBLE}},
    {"NFKD", .step = {.rewrite = normal_form, .form = FORM_COMPATIBLE}},
    {"Nmt", .step = {.rewrite = for_translation, .may_drop_start = true}},
    {"Precompiled", .read = read_precompiled},
    {"Prepend", .read = read_prepend},
    {"Replace", .read = read_replace},
    {"Sequence", .read = read_sequence},
    {"Strip", .read = read_strip},
    {"StripAccents", .step = {.rewrite = without_marks, .may_drop_start = true}},
};

bool normalizer_read(arena *memory, const json_t *part, step_list *steps)
{
    return !part || steps_add_kind(memory, part, steps, FIELD_CHOICE(memory, part, "type", NULL, kinds));
}

bool normalizer_apply(const step_list *steps, step_state *states, text_span *subject)
{
    size_t original = subject->length;
    for (size_t i = 0; i < steps->count && subject->length; i++) {
        states[i].out.length = 0;
        steps->items[i].rewrite(&steps->items[i], *subject, &states[i]);
        *subject = span_of_text(&states[i].out);
        if (!step_check_growth(states[i].out.memory, original, subject->length))
            return false;
    }
    return true;
}
