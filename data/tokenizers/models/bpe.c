/* Byte-pair encoding: a word's characters become symbols, which are merged.
 *
 * Where no merge could join two neighbours, what lies before them is merged at once. So a text that nothing
 * has cut into words, as with Llama 2, is still encoded in short runs. */
#include "data/tokenizers/models/merging.h"
#include "data/tokenizers/unicode/unicode.h"

enum {
    COMMON_CHARACTERS = 0x144, /* the byte alphabet ends here */
    SEAM_BITS = 18,
};

/* Of a token's first and last characters. */
typedef struct token_ends {
    uint16_t first, last;
} token_ends;

typedef struct bpe {
    text_span prefix, suffix; /* of the symbols that continue a word, and of the one that ends it */
    bool fuses_unknown, prefers_whole_words;
    int32_t common_ids[COMMON_CHARACTERS];
    token_ends *ends;                    /* by id */
    uint8_t seams[(1 << SEAM_BITS) / 8]; /* a hashed set of the ends that some merge joins */
} bpe;

static uint32_t seam_between(const bpe *self, int32_t left, int32_t right)
{
    return ((uint32_t)self->ends[left].last << 16 | self->ends[right].first) * 0x9E3779B1u >>
           (32 - SEAM_BITS);
}

static bool may_merge(const bpe *self, int32_t left, int32_t right)
{
    uint32_t seam = seam_between(self, left, right);
    return self->seams[seam / 8] >> seam % 8 & 1;
}

static bool index_characters(arena *memory, const token_vocabulary *vocabulary, bpe *self)
{
    for (int32_t code = 0; code < COMMON_CHARACTERS; code++) {
        char bytes[4];
        text_span character = {bytes, (size_t)(utf8_put(bytes, code) - bytes)};
        self->common_ids[code] = token_vocabulary_find(vocabulary, character);
    }
    self->ends = arena_allocate(memory, vocabulary->tokens.count, sizeof *self->ends);
    for (size_t id = 0; self->ends && id < vocabulary->tokens.count; id++) {
        text_span token = vocabulary->tokens.items[id];
        if (token.length)
            self->ends[id] = (token_ends){(uint16_t)utf8_at(token, 0),
                                          (uint16_t)utf8_at(token, utf8_before(token, token.length))};
    }
    return self->ends;
}

/* A merge is written "a b" or ["a", "b"]. */
static bool split_merge(const json_t *merge, text_span *left, text_span *right)
{
    if (json_is_array(merge)) {
        *left = span_of_json(json_array_get(merge, 0));
        *right = span_of_json(json_array_get(merge, 1));
        return json_array_size(merge) == 2 && left->length && right->length;
    }
    text_span both = span_of_json(merge);
    const char *space = both.bytes ? memchr(both.bytes, ' ', both.length) : NULL;
    if (!space)
        return false;
    *left = span_between(both, 0, (size_t)(space - both.bytes));
    *right = span_from(both, left->length + 1);
    return left->length && !memchr(right->bytes, ' ', right->length);
}

static bool add_merge(token_model *model, bpe *self, const json_t *merge, int32_t rank, text *spelling)
{
    text_span left, right;
    if (!split_merge(merge, &left, &right) || right.length <= self->prefix.length)
        return DAMAGED(spelling->memory, "merge %d is not a pair of tokens", rank + 1);
    spelling->length = 0;
    text_append_span(spelling, left);
    text_append_span(spelling, span_from(right, self->prefix.length));
    int32_t first = token_vocabulary_find(&model->vocabulary, left);
    int32_t second = token_vocabulary_find(&model->vocabulary, right);
    int32_t merged = token_vocabulary_find(&model->vocabulary, span_of_text(spelling));
    if (first < 0 || second < 0 || merged < 0)
        return DAMAGED(spelling->memory, "merge %d needs a token that is not in the vocabulary", rank + 1);
    pair_entry *entry = pair_table_add(spelling->memory->error, &model->pairs, first, second);
    if (!entry)
        return false;
    *entry = (pair_entry){entry->key, .number = rank, .id = merged};
    uint32_t seam = seam_between(self, first, second);
    self->seams[seam / 8] |= 1 << seam % 8;
    return true;
}

static bool read_bpe(arena *memory, const json_t *part, token_model *model)
{
    if (json_number_value(json_object_get(part, "dropout")) != 0)
        return UNSUPPORTED(memory, "\"dropout\" is not supported; set it to null");
    bpe *self = arena_allocate(memory, 1, sizeof *self);
    if (!self || !token_model_read_vocabulary(memory, part, model) ||
        !token_model_read_byte_ids(memory, part, model))
        return false;
    model->details = self;
    self->prefix = field_text(memory, part, "continuing_subword_prefix", "");
    self->suffix = field_text(memory, part, "end_of_word_suffix", "");
    self->fuses_unknown = field_flag(memory, part, "fuse_unk", false);
    self->prefers_whole_words = field_flag(memory, part, "ignore_merges", false);
    const json_t *merges = field_list(memory, part, "merges");
    if (!merges || !index_characters(memory, &model->vocabulary, self) ||
        !pair_table_reserve(memory->error, &model->pairs, json_array_size(merges)))
        return false;
    text spelling = {.memory = memory};
    for (size_t i = 0; i < json_array_size(merges); i++)
        if (!add_merge(model, self, json_array_get(merges, i), (int32_t)i, &spelling))
            return false;
    return true;
}

typedef struct word_encoding {
    const token_model *model;
    token_output *out;
    size_t run;        /* where the ids start that are still to be merged */
    bool owes_unknown; /* as in the tokenizers library, it comes after any bytes that follow it */
} word_encoding;

static inline bool add_symbol(word_encoding *work, int32_t id)
{
    token_list *ids = &work->out->ids;
    if (ids->count > work->run && !may_merge(work->model->details, ids->items[ids->count - 1], id)) {
        if (!merge_symbols(&work->model->pairs, work->out, work->run))
            return false;
        work->run = ids->count;
    }
    return token_output_add(work->out, id);
}

static bool settle_unknown(word_encoding *work)
{
    bool owed = work->owes_unknown;
    work->owes_unknown = false;
    return !owed ||
           (token_model_check_unknown(work->model, work->out) && add_symbol(work, work->model->unknown_id));
}

/* A character that has no token is dropped if the model has neither its bytes nor a token for the unknown. */
static bool add_unknown(word_encoding *work, text_span character)
{
    const token_model *model = work->model;
    if (token_model_has_bytes(model, character)) {
        for (size_t i = 0; i < character.length; i++)
            if (!add_symbol(work, model->byte_ids[(uint8_t)character.bytes[i]]))
                return false;
        return true;
    }
    if (!((const bpe *)model->details)->fuses_unknown && !settle_unknown(work))
        return false;
    work->owes_unknown = model->unknown.length;
    return true;
}

static text_span with_affixes(const bpe *self, text_span word, size_t start, size_t end, text *spelling)
{
    spelling->length = 0;
    if (start)
        text_append_span(spelling, self->prefix);
    text_append_span(spelling, span_between(word, start, end));
    if (end == word.length)
        text_append_span(spelling, self->suffix);
    return span_of_text(spelling);
}

static bool encode(const token_model *model, text_span word, token_output *out)
{
    const bpe *self = model->details;
    int32_t whole = self->prefers_whole_words ? token_vocabulary_find(&model->vocabulary, word) : -1;
    if (whole >= 0)
        return token_output_add(out, whole);
    bool has_affixes = self->prefix.length || self->suffix.length;
    word_encoding work = {model, out, .run = out->ids.count};
    for (size_t start = 0, end = 0; start < word.length && work.run < out->enough; start = end) {
        int32_t code = utf8_next(word, &end);
        text_span character = has_affixes ? with_affixes(self, word, start, end, &out->spelling)
                                          : span_between(word, start, end);
        int32_t id = !has_affixes && code < COMMON_CHARACTERS
                         ? self->common_ids[code]
                         : token_vocabulary_find(&model->vocabulary, character);
        if (!(id >= 0 ? settle_unknown(&work) && add_symbol(&work, id) : add_unknown(&work, character)))
            return false;
    }
    return settle_unknown(&work) && merge_symbols(&model->pairs, out, work.run);
}

const token_model_kind bpe_kind = {"BPE", read_bpe, encode};
