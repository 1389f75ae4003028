/* WordPiece: the longest token that fits, again and again. */
#include "data/tokenizers/models/model.h"
#include "data/tokenizers/unicode/unicode.h"

typedef struct word_piece {
    text_span prefix; /* of the tokens that continue a word */
    size_t most_characters;
} word_piece;

static bool read_word_piece(arena *memory, const json_t *part, token_model *model)
{
    word_piece *self = arena_allocate(memory, 1, sizeof *self);
    if (!self)
        return false;
    const json_t *most = json_member(part, "max_input_chars_per_word");
    self->prefix = field_text(memory, part, "continuing_subword_prefix", "##");
    self->most_characters = most ? (size_t)field_number(memory, most, "\"max_input_chars_per_word\"") : 100;
    model->details = self;
    return token_model_read_vocabulary(memory, part, model);
}

static bool is_too_long(const word_piece *self, text_span word)
{
    if (word.length <= self->most_characters)
        return false;
    size_t characters = 0;
    for (size_t i = 0; i < word.length; i++)
        characters += !utf8_continues(word.bytes[i]);
    return characters > self->most_characters;
}

/* Moves `*at` past the longest token there, and returns its id; -1 if there is none. */
static int32_t take_longest(const token_model *model, text_span word, size_t *at, text *spelling)
{
    text_span rest = span_from(word, *at);
    if (rest.length > model->vocabulary.longest)
        rest.length = utf8_before(rest, model->vocabulary.longest + 1);
    size_t prefix = 0;
    if (*at) {
        spelling->length = 0;
        text_append_span(spelling, ((const word_piece *)model->details)->prefix);
        prefix = spelling->length;
        text_append_span(spelling, rest);
        rest = span_of_text(spelling);
    }
    for (; rest.length > prefix; rest.length = utf8_before(rest, rest.length)) {
        int32_t id = token_vocabulary_find(&model->vocabulary, rest);
        if (id >= 0) {
            *at += rest.length - prefix;
            return id;
        }
    }
    return -1;
}

static bool encode(const token_model *model, text_span word, token_output *out)
{
    size_t before = out->ids.count, at = 0;
    if (!is_too_long(model->details, word))
        for (int32_t id; at < word.length && (id = take_longest(model, word, &at, &out->spelling)) >= 0;)
            if (!token_output_add(out, id))
                return false;
    if (at == word.length)
        return true;
    out->ids.count = before;
    return token_model_check_unknown(model, out) && token_output_add(out, model->unknown_id);
}

const token_model_kind word_piece_kind = {"WordPiece", read_word_piece, encode};
