/* Splitting a sentence into the tokens of a learned vocabulary. */
#include "data/text/splitter.h"

#include "data/engine/element.h"
#include "data/text/folding.h"
#include "data/tokenizers/unicode/unicode.h"

/* What a character does for a token. Those from ROLE_LETTER on can start one. */
typedef enum role {
    ROLE_GAP,
    ROLE_APOSTROPHE,
    ROLE_MARK,
    ROLE_LETTER,
    ROLE_ALONE,
    ROLE_HALF_FLAG,
} role;

enum {
    FIRST_HALF_FLAG = 0x1F1E6, /* the regional indicators */
    LAST_HALF_FLAG = 0x1F1FF,
    HALF_FLAG_BYTES = 4,
};

/* The blocks of the scripts that put no spaces between words, in order. */
static const struct block {
    int32_t first, last;
} unspaced[] = {
    {0x0E00, 0x0EFF},   /* Thai, Lao */
    {0x1000, 0x109F},   /* Myanmar */
    {0x1780, 0x17FF},   /* Khmer */
    {0x1950, 0x1AAF},   /* Tai Le, New Tai Lue, Buginese, Tai Tham */
    {0x1B00, 0x1B7F},   /* Balinese */
    {0x2E80, 0xA4CF},   /* Han, kana, Bopomofo, Yi */
    {0xA980, 0xA9FF},   /* Javanese, more Myanmar */
    {0xAA60, 0xAADF},   /* more Myanmar, Tai Viet */
    {0xF900, 0xFAFF},   /* more Han */
    {0x17000, 0x1B2FF}, /* Tangut, more kana, Nushu */
    {0x20000, 0x3FFFF}, /* more Han */
};

/* The others are gaps. A code that is not assigned yet will most likely be an emoji or Han. */
static const uint8_t role_of_category[UTF8PROC_CATEGORY_CO + 1] = {
    [UTF8PROC_CATEGORY_LU] = ROLE_LETTER, [UTF8PROC_CATEGORY_LL] = ROLE_LETTER,
    [UTF8PROC_CATEGORY_LT] = ROLE_LETTER, [UTF8PROC_CATEGORY_LM] = ROLE_LETTER,
    [UTF8PROC_CATEGORY_LO] = ROLE_LETTER, [UTF8PROC_CATEGORY_ND] = ROLE_LETTER,
    [UTF8PROC_CATEGORY_NL] = ROLE_LETTER, [UTF8PROC_CATEGORY_NO] = ROLE_LETTER,
    [UTF8PROC_CATEGORY_MN] = ROLE_MARK,   [UTF8PROC_CATEGORY_MC] = ROLE_MARK,
    [UTF8PROC_CATEGORY_ME] = ROLE_MARK,   [UTF8PROC_CATEGORY_SC] = ROLE_ALONE,
    [UTF8PROC_CATEGORY_SO] = ROLE_ALONE,  [UTF8PROC_CATEGORY_CO] = ROLE_ALONE,
    [UTF8PROC_CATEGORY_CN] = ROLE_ALONE,
};

static bool is_alphanumeric(int32_t code)
{
    return ((code | 32) >= 'a' && (code | 32) <= 'z') || (code >= '0' && code <= '9');
}

static int32_t ascii_lower(int32_t code)
{
    return code >= 'A' && code <= 'Z' ? code + 32 : code;
}

static bool is_unspaced(int32_t code)
{
    for (const struct block *row = unspaced; row < unspaced + COUNT_OF(unspaced); row++)
        if (code <= row->last)
            return code >= row->first;
    return false;
}

static role role_beyond_ascii(int32_t code)
{
    role found = role_of_category[utf8proc_category(code)];
    if (code >= FIRST_HALF_FLAG && code <= LAST_HALF_FLAG)
        return ROLE_HALF_FLAG;
    return found == ROLE_LETTER && is_unspaced(code) ? ROLE_ALONE : found;
}

static inline role role_of(int32_t code)
{
    if (code >= 0x80)
        return role_beyond_ascii(code);
    if (is_alphanumeric(code))
        return ROLE_LETTER;
    return code == '\'' ? ROLE_APOSTROPHE : code == '$' ? ROLE_ALONE : ROLE_GAP;
}

/* Moves to the start of a token, and returns its role; or to the end, which is a gap. */
static role find_token(splitter *self)
{
    for (size_t next = self->at; next < self->sentence.length; self->at = next) {
        role found = role_of(utf8_next(self->sentence, &next));
        if (found >= ROLE_LETTER)
            return found;
    }
    return ROLE_GAP;
}

/* An apostrophe joins "don't", but after a single letter it stands for an elision, as in "l'amour". */
static bool goes_on(role first, size_t length, role next)
{
    if (next == ROLE_APOSTROPHE)
        return first != ROLE_LETTER || length > 1;
    if (next == ROLE_HALF_FLAG)
        return first == next && length == HALF_FLAG_BYTES;
    return next == ROLE_MARK || (next == ROLE_LETTER && first == next);
}

static void take_token(splitter *self, role first)
{
    text_span sentence = self->sentence;
    char *token = self->token;
    size_t at = self->at;
    char *end = utf8_put(token, ascii_lower(utf8_next(sentence, &at)));
    for (size_t next = at; next < sentence.length; at = next) {
        int32_t code = utf8_next(sentence, &next);
        role found = role_of(code);
        if (!goes_on(first, (size_t)(end - token), found))
            break;
        if (found != ROLE_APOSTROPHE)
            end = utf8_put(end, ascii_lower(code));
    }
    self->at = at;
    self->length = (size_t)(end - token);
}

static bool next_word(splitter *self)
{
    role first = find_token(self);
    if (first != ROLE_GAP)
        take_token(self, first);
    return first != ROLE_GAP;
}

/* Whatever lies between two words is one space. */
static bool next_character(splitter *self)
{
    size_t last_end = self->at;
    role first = find_token(self);
    if (first == ROLE_GAP)
        return false;
    if (last_end && self->at > last_end) {
        self->token[0] = ' ';
        self->length = 1;
    } else {
        take_token(self, first == ROLE_LETTER ? ROLE_ALONE : first);
    }
    return true;
}

static bool next_byte(splitter *self)
{
    self->length = self->at < self->sentence.length;
    if (self->length)
        self->token[0] = self->sentence.bytes[self->at++];
    return self->length > 0;
}

static bool next_as_keras(splitter *self)
{
    for (self->length = 0; self->at < self->sentence.length; self->at++) {
        uint8_t byte = (uint8_t)self->sentence.bytes[self->at];
        bool is_gap = byte == ' ' || (byte >= '\t' && byte <= '\r') || !byte;
        bool is_punctuation = byte > ' ' && byte <= '~' && !is_alphanumeric(byte);
        if (is_gap && self->length)
            break;
        if (!is_gap && !is_punctuation)
            self->token[self->length++] = (char)ascii_lower(byte);
    }
    return self->length > 0;
}

static const struct {
    const char *name;
    bool (*next)(splitter *self);
    bool folds;
} kinds[] = {
    [TOKENS_KERAS] = {"keras", next_as_keras, false},
    [TOKENS_WORDS] = {"words", next_word, true},
    [TOKENS_CHARACTERS] = {"characters", next_character, true},
    [TOKENS_BYTES] = {"bytes", next_byte, false},
};

const char *token_rules_name(token_rules rules)
{
    return kinds[rules].name;
}

bool token_rules_from_name(error_state *error, const char *name, token_rules *out)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *out = (token_rules)i;
        if (text_equal(name, kinds[i].name))
            return true;
    }
    return FAIL(error, MR_INVALID_ARGUMENT,
                "there are no tokens \"%s\"; choose among words, characters, bytes and keras", name);
}

static bool fold(error_state *error, scratch *memory, text_span *sentence)
{
    arena workspace = {.error = error};
    *sentence = folded_text(&workspace, *sentence);
    sentence->bytes = error->code ? NULL : scratch_copy(error, memory, sentence->bytes, sentence->length);
    arena_free(&workspace);
    return sentence->bytes != NULL;
}

bool splitter_start(error_state *error, scratch *memory, token_rules rules, const mr_array *sentence,
                    splitter *out)
{
    if (sentence->dtype != MR_BYTES || sentence->shape.rank != 1)
        return FAIL(error, MR_INVALID_ARGUMENT, "\"%s\" is %s %s, not one sentence to tokenize",
                    sentence->name, shape_text(sentence->shape).text, mr_dtype_name(sentence->dtype));
    *out = (splitter){.rules = rules, .sentence = {sentence->data, array_bytes(sentence)}};
    bool needs_folding = kinds[rules].folds && utf8_ascii_length(out->sentence) < out->sentence.length;
    if (needs_folding && !fold(error, memory, &out->sentence))
        return false;
    out->token = scratch_take(error, memory, out->sentence.length, 1);
    return out->token != NULL;
}

bool splitter_next(splitter *self)
{
    return kinds[self->rules].next(self);
}
