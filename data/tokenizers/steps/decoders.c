/* Decoders: what turns a list of tokens back into text. */
#include "data/tokenizers/steps/byte_level.h"
#include "data/tokenizers/steps/step.h"
#include "data/tokenizers/unicode/unicode.h"

#include <ctype.h>
#include <stdlib.h>

/* What the state's text holds, which then starts afresh. */
static text_span take_text(step_state *state)
{
    text_span taken = span_of_text(&state->out);
    state->out = (text){.memory = state->out.memory};
    return taken;
}

static void make_one_token(span_list *tokens, step_state *state)
{
    if (tokens->count) {
        tokens->items[0] = take_text(state);
        tokens->count = 1;
    }
}

/* With the content between them. */
static void join(const text_step *self, span_list *tokens, step_state *state)
{
    for (size_t i = 0; i < tokens->count; i++) {
        if (i)
            text_append_span(&state->out, self->content);
        text_append_span(&state->out, tokens->items[i]);
    }
    make_one_token(tokens, state);
}

/* A token that is not all in the alphabet stands for itself. */
static void append_bytes_of(text *out, text_span token)
{
    size_t before = out->length;
    for (size_t at = 0; at < token.length;) {
        int byte = byte_level_byte(utf8_next(token, &at));
        if (byte < 0) {
            out->length = before;
            text_append_span(out, token);
            return;
        }
        text_append_bytes(out, &(uint8_t){(uint8_t)byte}, 1);
    }
}

static void from_byte_alphabet(const text_step *self, span_list *tokens, step_state *state)
{
    (void)self;
    for (size_t i = 0; i < tokens->count; i++)
        append_bytes_of(&state->out, tokens->items[i]);
    utf8_append_mended(&state->out, take_text(state));
    make_one_token(tokens, state);
}

static bool is_byte_token(text_span token)
{
    return token.length == strlen("<0x00>") && span_starts_with(token, span_of("<0x")) &&
           isxdigit((uint8_t)token.bytes[3]) && isxdigit((uint8_t)token.bytes[4]) && token.bytes[5] == '>';
}

/* A run of bytes that is not all sound gives a U+FFFD for each of them. */
static void from_byte_tokens(const text_step *self, span_list *tokens, step_state *state)
{
    (void)self;
    size_t kept = 0;
    for (size_t i = 0; i < tokens->count;) {
        if (!is_byte_token(tokens->items[i])) {
            tokens->items[kept++] = tokens->items[i++];
            continue;
        }
        for (; i < tokens->count && is_byte_token(tokens->items[i]); i++)
            text_append_bytes(&state->out, &(uint8_t){(uint8_t)strtol(tokens->items[i].bytes + 3, NULL, 16)},
                              1);
        text_span run = take_text(state);
        if (utf8_sound_length(run) == run.length)
            tokens->items[kept++] = run;
        else
            for (size_t j = 0; j < run.length; j++)
                tokens->items[kept++] = span_of(REPLACEMENT_CHARACTER);
    }
    tokens->count = kept;
}

static void join_word_pieces(const text_step *self, span_list *tokens, step_state *state)
{
    for (size_t i = 1; i < tokens->count; i++) {
        if (span_starts_with(tokens->items[i], self->content)) {
            tokens->items[i] = span_from(tokens->items[i], self->content.length);
            continue;
        }
        text_append_span(&state->out, span_of(" "));
        text_append_span(&state->out, tokens->items[i]);
        tokens->items[i] = take_text(state);
    }
}

text_span clean_up_spaces(arena *memory, text_span source, bool contracts_do_not)
{
    /* The last is only for `contracts_do_not`. */
    static const char *const rules[][2] = {
        {" .", "."},     {" ?", "?"},     {" !", "!"},           {" ,", ","},
        {" ' ", "'"},    {" n't", "n't"}, {" 'm", "'m"},         {" 's", "'s"},
        {" 've", "'ve"}, {" 're", "'re"}, {" do not", " don't"},
    };
    for (size_t i = 0; i < COUNT_OF(rules) - !contracts_do_not; i++) {
        if (span_find(source, span_of(rules[i][0]), 0) == source.length)
            continue;
        text out = {.memory = memory};
        text_append_replacing(&out, source, span_of(rules[i][0]), span_of(rules[i][1]));
        source = span_of_text(&out);
    }
    return source;
}

static void clean_up_each(const text_step *self, span_list *tokens, step_state *state)
{
    (void)self;
    for (size_t i = 0; i < tokens->count; i++)
        tokens->items[i] = clean_up_spaces(state->out.memory, tokens->items[i], true);
}

/* The content becomes a space, but nothing in the first token if `left` is set, or the last if `right` is. */
static void marks_to_spaces(const text_step *self, span_list *tokens, step_state *state)
{
    for (size_t i = 0; i < tokens->count; i++) {
        bool is_dropped = (self->left && i == 0) || (self->right && i + 1 == tokens->count);
        text_append_replacing(&state->out, tokens->items[i], self->content, span_of(is_dropped ? "" : " "));
        tokens->items[i] = take_text(state);
    }
}

static void replace_in_each(const text_step *self, span_list *tokens, step_state *state)
{
    for (size_t i = 0; i < tokens->count; i++) {
        step_replace(self, tokens->items[i], state);
        tokens->items[i] = take_text(state);
    }
}

static void strip_each(const text_step *self, span_list *tokens, step_state *state)
{
    (void)state;
    size_t width = self->content.length;
    for (size_t i = 0; i < tokens->count; i++) {
        text_span *token = &tokens->items[i];
        for (size_t n = 0; n < self->left && span_starts_with(*token, self->content); n++)
            *token = span_from(*token, width);
        for (size_t n = 0; n < self->right && token->length >= width &&
                           span_equal(span_from(*token, token->length - width), self->content);
             n++)
            token->length -= width;
    }
}

static bool read_word_piece(arena *memory, const json_t *part, step_list *steps)
{
    text_span prefix = field_text(memory, part, "prefix", "##");
    steps_add(memory, steps, (text_step){.decode = join_word_pieces, .content = prefix});
    if (field_flag(memory, part, "cleanup", true))
        steps_add(memory, steps, (text_step){.decode = clean_up_each});
    return is_sound(memory);
}

static bool read_metaspace(arena *memory, const json_t *part, step_list *steps)
{
    text_span mark = field_character(memory, part, "replacement");
    const prepend_scheme *scheme = prepend_scheme_read(memory, part);
    return scheme &&
           steps_add(memory, steps,
                     (text_step){.decode = marks_to_spaces, .content = mark, .left = scheme->prepends});
}

static bool read_suffix(arena *memory, const json_t *part, step_list *steps)
{
    text_span suffix = field_text(memory, part, "suffix", NULL);
    if (!suffix.length)
        return UNSUPPORTED(memory, "its suffix is empty");
    return steps_add(memory, steps, (text_step){.decode = marks_to_spaces, .content = suffix, .right = 1});
}

static bool read_replace(arena *memory, const json_t *part, step_list *steps)
{
    text_span content = field_text(memory, part, "content", NULL);
    return steps_add_with_pattern(memory, part, steps,
                                  (text_step){.decode = replace_in_each, .content = content});
}

static bool read_strip(arena *memory, const json_t *part, step_list *steps)
{
    text_step step = {.decode = strip_each, .content = field_character(memory, part, "content")};
    step.left = (size_t)field_number(memory, json_object_get(part, "start"), "\"start\"");
    step.right = (size_t)field_number(memory, json_object_get(part, "stop"), "\"stop\"");
    return steps_add(memory, steps, step);
}

static bool read_sequence(arena *memory, const json_t *part, step_list *steps)
{
    return steps_add_each(memory, part, "decoders", steps, token_decoder_read);
}

static const step_kind kinds[] = {
    {"BPEDecoder", .read = read_suffix},
    {"ByteFallback", .step.decode = from_byte_tokens},
    {"ByteLevel", .step.decode = from_byte_alphabet},
    {"Fuse", .step.decode = join},
    {"Metaspace", .read = read_metaspace},
    {"Replace", .read = read_replace},
    {"Sequence", .read = read_sequence},
    {"Strip", .read = read_strip},
    {"WordPiece", .read = read_word_piece},
};

bool token_decoder_read(arena *memory, const json_t *part, step_list *steps)
{
    if (!part)
        return steps_add(memory, steps, (text_step){.decode = join, .content = span_of(" ")});
    return steps_add_kind(memory, part, steps, FIELD_CHOICE(memory, part, "type", NULL, kinds));
}

static size_t total_length(const span_list *tokens)
{
    size_t total = tokens->count;
    for (size_t i = 0; i < tokens->count; i++)
        total += tokens->items[i].length;
    return total;
}

bool token_decoder_apply(const step_list *steps, arena *memory, span_list *tokens)
{
    step_state *states = step_states_new(memory, steps);
    size_t original = total_length(tokens);
    for (size_t i = 0; states && i < steps->count; i++) {
        steps->items[i].decode(&steps->items[i], tokens, &states[i]);
        if (!step_check_growth(memory, original, total_length(tokens)))
            return false;
    }
    return states;
}
