/* Unigram: of all the ways to spell a word in tokens, the one whose scores have the highest sum. */
#include "data/tokenizers/models/model.h"
#include "data/tokenizers/unicode/unicode.h"

#include <math.h>

enum {
    UNKNOWN_PENALTY = 10 /* below the lowest score */
};

typedef struct unigram {
    double unknown_score;
    double scores[]; /* by id */
} unigram;

static bool read_token(arena *memory, const json_t *row, int32_t id, token_model *model, unigram *self)
{
    text_span token = span_of_json(json_array_get(row, 0));
    if (json_array_size(row) != 2 || !token.bytes || !json_is_number(json_array_get(row, 1)))
        return DAMAGED(memory, "entry %d of \"vocab\" is not a token and its score", id);
    self->scores[id] = json_number_value(json_array_get(row, 1));
    self->unknown_score = fmin(self->unknown_score, self->scores[id] - UNKNOWN_PENALTY);
    return token_vocabulary_add(memory, &model->vocabulary, token, id) &&
           trie_add(memory->error, &model->pairs, token, id);
}

static bool read_unigram(arena *memory, const json_t *part, token_model *model)
{
    const json_t *rows = field_list(memory, part, "vocab"), *unknown = json_member(part, "unk_id");
    model->size = json_array_size(rows);
    model->unknown_id = unknown ? field_number(memory, unknown, "\"unk_id\"") : -1;
    if (!model->size || model->unknown_id >= (int64_t)model->size)
        return DAMAGED(memory, "\"vocab\" is empty, or \"unk_id\" lies outside it");
    unigram *self = arena_allocate(memory, 1, sizeof *self + model->size * sizeof(double));
    if (!self || !token_vocabulary_reserve(memory, &model->vocabulary, model->size) ||
        !pair_table_reserve(memory->error, &model->pairs, 2 * model->size))
        return false;
    model->details = self;
    self->unknown_score = INFINITY;
    for (size_t id = 0; id < model->size; id++)
        if (!read_token(memory, json_array_get(rows, id), (int32_t)id, model, self))
            return false;
    return token_model_read_byte_ids(memory, part, model);
}

/* The best spelling of the word up to one place, by its last token. */
typedef struct spelling {
    double score;
    uint32_t length; /* 0 until one is found */
    int32_t id;
} spelling;

static bool improve(spelling *best, spelling other)
{
    bool is_better = !best->length || other.score > best->score;
    if (is_better)
        *best = other;
    return is_better;
}

static bool find_best(const token_model *model, text_span word, spelling *best, token_output *out)
{
    const unigram *self = model->details;
    for (size_t start = 0, next = 0; start < word.length; start = next) {
        utf8_next(word, &next);
        double so_far = best[start].score;
        bool is_known = false;
        for (trie_walk walk = {0}; trie_next(&model->pairs, span_from(word, start), &walk);) {
            improve(&best[start + walk.length],
                    (spelling){so_far + self->scores[walk.id], (uint32_t)walk.length, walk.id});
            is_known |= start + walk.length == next;
        }
        spelling unknown = {so_far + self->unknown_score, (uint32_t)(next - start), model->unknown_id};
        if (!is_known && improve(&best[next], unknown) && !token_model_check_unknown(model, out))
            return false;
    }
    return true;
}

static bool add_unknown_backwards(const token_model *model, text_span run, token_output *out)
{
    int32_t id = token_vocabulary_find(&model->vocabulary, run);
    if (id >= 0 || !token_model_has_bytes(model, run))
        return token_output_add(out, id >= 0 ? id : model->unknown_id);
    while (run.length)
        if (!token_output_add(out, model->byte_ids[(uint8_t)run.bytes[--run.length]]))
            return false;
    return true;
}

/* Unknown characters in a row make one token. */
static bool add_backwards(const token_model *model, text_span word, const spelling *best, token_output *out)
{
    for (size_t end = word.length, start; end; end = start) {
        for (start = end; start && best[start].id == model->unknown_id;)
            start -= best[start].length;
        bool is_unknown = start < end;
        if (!(is_unknown ? add_unknown_backwards(model, span_between(word, start, end), out)
                         : token_output_add(out, best[end].id)))
            return false;
        start -= is_unknown ? 0 : best[end].length;
    }
    return true;
}

static bool encode(const token_model *model, text_span word, token_output *out)
{
    size_t size = (word.length + 1) * sizeof(spelling), first = out->ids.count;
    spelling *best = token_output_room(out, size);
    if (!best || !find_best(model, word, memset(best, 0, size), out) ||
        !add_backwards(model, word, best, out))
        return false;
    for (int32_t *low = out->ids.items + first, *high = out->ids.items + out->ids.count - 1; low < high;
         low++, high--) {
        int32_t id = *low;
        *low = *high;
        *high = id;
    }
    return true;
}

const token_model_kind unigram_kind = {"Unigram", read_unigram, encode};
