/* From text to ids: added tokens, normalizing, words, the model, truncation and the template. */
#include "data/tokenizers/parts.h"
#include "data/tokenizers/unicode/unicode.h"

enum {
    CHUNK_BYTES = 2048
};

/* The work on one text. Its functions return false once there are enough ids, and after an error. */
typedef struct encoder {
    const tokenizer *tokenizer;
    step_state *normalizing, *splitting;
    token_output out;
} encoder;

static bool wants_more(const encoder *self)
{
    return self->out.ids.count < self->out.enough && is_sound(self->out.memory);
}

static bool encode_word(void *context, text_span word)
{
    encoder *self = context;
    const token_model *model = &self->tokenizer->model;
    return model->kind->encode(model, word, &self->out) && wants_more(self);
}

static bool encode_words(encoder *self, text_span piece, bool is_first)
{
    return pre_tokenizer_apply(&self->tokenizer->pre_tokenizer, self->splitting, piece, is_first,
                               (word_receiver){encode_word, self});
}

static bool encode_around_tokens(encoder *self, const added_finder *finder, text_span source, bool is_first,
                                 bool (*encode_rest)(encoder *, text_span, bool))
{
    added_match match = {0};
    for (;;) {
        size_t done = match.end;
        bool found = added_tokens_next(&self->tokenizer->added, finder, source, &match);
        if (done < match.start &&
            !encode_rest(self, span_between(source, done, match.start), is_first && !done))
            return false;
        if (!found)
            return true;
        if (!token_output_add(&self->out, match.id) || !wants_more(self))
            return false;
    }
}

/* Before a space that has ASCII on both sides, where no mark or grapheme reaches across. */
static size_t chunk_end(text_span source, size_t start)
{
    for (size_t at = start + CHUNK_BYTES; at + 1 < source.length; at++)
        if (source.bytes[at] == ' ' && !((source.bytes[at - 1] | source.bytes[at + 1]) & 0x80))
            return at;
    return source.length;
}

static bool encode_normalizing(encoder *self, text_span source, bool is_first)
{
    const tokenizer *owner = self->tokenizer;
    for (size_t start = 0, end; start < source.length; start = end) {
        end = owner->works_in_chunks ? chunk_end(source, start) : source.length;
        text_span chunk = span_between(source, start, end);
        if (!normalizer_apply(&owner->normalizer, self->normalizing, &chunk) ||
            !encode_around_tokens(self, &owner->added.normalized, chunk, is_first && !start, encode_words))
            return false;
    }
    return true;
}

/* The list holds all the text's ids, or at least `enough`, of which only that many can be trusted. */
static bool encode_text(const tokenizer *owner, arena *scratch, text_span source, size_t enough,
                        token_list *ids)
{
    encoder self = {owner, step_states_new(scratch, &owner->normalizer),
                    step_states_new(scratch, &owner->pre_tokenizer),
                    .out = {.memory = scratch, .enough = enough, .spelling.memory = scratch}};
    if (is_sound(scratch))
        encode_around_tokens(&self, &owner->added.raw, source, true, encode_normalizing);
    *ids = self.out.ids;
    return is_sound(scratch);
}

/* When both must be cut, the longer gets an odd token. So they are encoded until that one is known. */
static bool encode_both(const tokenizer *owner, arena *scratch, const encoding_request *request, size_t room,
                        token_list texts[2])
{
    size_t enough = owner->truncates_left || room == SIZE_MAX ? SIZE_MAX : room + 1;
    for (;; enough *= 4) {
        if (!encode_text(owner, scratch, request->first, enough, &texts[0]) ||
            (request->second.bytes && !encode_text(owner, scratch, request->second, enough, &texts[1])))
            return false;
        if (room % 2 == 0 || texts[0].count < enough || texts[1].count < enough)
            return true;
    }
}

static void keep_only(token_list *ids, size_t count, bool keeps_end)
{
    if (keeps_end && count < ids->count)
        ids->items += ids->count - count;
    ids->count = count < ids->count ? count : ids->count;
}

static bool truncate_to(size_t room, bool from_left, token_list texts[2])
{
    if (texts[0].count + texts[1].count <= room)
        return false;
    bool is_first_longer = texts[0].count > texts[1].count;
    token_list *shorter = &texts[is_first_longer], *longer = &texts[!is_first_longer];
    keep_only(shorter, room / 2, from_left);
    keep_only(longer, room - shorter->count, from_left);
    return true;
}

static void append_ids(encoded_text *out, const int32_t *ids, size_t count, int32_t type)
{
    for (size_t i = 0; i < count; i++) {
        out->ids.items[out->ids.count++] = ids[i];
        out->types.items[out->types.count++] = type;
    }
}

static bool fill_template(arena *memory, const template_pieces *pieces, bool adds_special,
                          const token_list texts[2], encoded_text *out)
{
    size_t most = texts[0].count + texts[1].count + pieces->count;
    out->ids = (token_list){arena_allocate(memory, most, sizeof(int32_t)), .capacity = most};
    out->types = (token_list){arena_allocate(memory, most, sizeof(int32_t)), .capacity = most};
    if (!out->ids.items || !out->types.items)
        return false;
    for (size_t i = 0; i < pieces->count; i++) {
        const template_piece *piece = &pieces->items[i];
        const token_list *part = &texts[piece->id == SECOND_TEXT];
        if (piece->id < 0)
            append_ids(out, part->items, part->count, piece->type);
        else if (adds_special)
            append_ids(out, &piece->id, 1, piece->type);
    }
    return true;
}

static bool check_text(error_state *error, text_span source)
{
    size_t sound = utf8_sound_length(source.length ? source : span_of(""));
    if (sound < source.length)
        return FAIL(error, MR_BAD_DATA, "the text is not UTF-8, at byte %zu; convert it first", sound + 1);
    return true;
}

bool tokenizer_encode(const tokenizer *self, arena *memory, const encoding_request *request,
                      encoded_text *out)
{
    *out = (encoded_text){0};
    bool is_pair = request->second.bytes;
    const template_pieces *pieces = is_pair ? &self->template.pair : &self->template.single;
    size_t special = request->adds_special ? pieces->count - 1 - is_pair : 0;
    if (request->most && request->most < special)
        return FAIL(memory->error, MR_INVALID_ARGUMENT,
                    "a length of %zu cannot hold the %zu special tokens; raise it", request->most, special);
    size_t room = request->most ? request->most - special : SIZE_MAX;
    error_state failure;
    failure.code = MR_OK;
    arena scratch = {.error = &failure};
    token_list texts[2] = {{0}};
    bool is_encoded = check_text(&failure, request->first) &&
                      (!is_pair || check_text(&failure, request->second)) &&
                      encode_both(self, &scratch, request, room, texts);
    if (is_encoded) {
        out->was_truncated = truncate_to(room, self->truncates_left, texts);
        is_encoded = fill_template(memory, pieces, request->adds_special, texts, out);
    }
    arena_free(&scratch);
    return error_adopt(memory->error, &failure) && is_encoded;
}
