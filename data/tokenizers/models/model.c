/* What the kinds of model share. */
#include "data/tokenizers/models/model.h"

#include <stdio.h>

/* Old files do not say. */
static const char *apparent_type(const json_t *part)
{
    if (json_object_get(part, "merges"))
        return "BPE";
    if (json_is_array(json_object_get(part, "vocab")))
        return "Unigram";
    return json_object_get(part, "continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}

bool token_model_read(arena *memory, const json_t *part, token_model *self)
{
    const token_model_kind *const kinds[] = {&bpe_kind, &unigram_kind, &word_piece_kind};
    if (!json_is_object(part))
        return DAMAGED(memory, "it is missing");
    const char *type = field_text(memory, part, "type", apparent_type(part)).bytes;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        self->kind = kinds[i];
        if (text_equal(type, self->kind->name))
            return self->kind->read(memory, part, self) && is_sound(memory);
    }
    return UNSUPPORTED(memory, "the type \"%s\" is not supported; these are: BPE, Unigram, WordPiece", type);
}

void token_model_free(token_model *self)
{
    pair_table_free(&self->pairs);
}

bool token_model_read_vocabulary(arena *memory, const json_t *part, token_model *self)
{
    json_t *tokens = json_object_get(part, "vocab"), *number;
    if (!json_object_size(tokens))
        return DAMAGED(memory, "\"vocab\" must map tokens to their ids");
    if (!token_vocabulary_reserve(memory, &self->vocabulary, json_object_size(tokens)))
        return false;
    const char *token;
    json_object_foreach (tokens, token, number) {
        int32_t id = field_number(memory, number, "a token's id");
        if (token_vocabulary_at(&self->vocabulary, id).bytes)
            return DAMAGED(memory, "two tokens have the id %d", id);
        if (!is_sound(memory) || !token_vocabulary_add(memory, &self->vocabulary, span_of(token), id))
            return false;
    }
    self->size = self->vocabulary.count;
    self->unknown = field_text(memory, part, "unk_token", "");
    self->unknown_id = token_vocabulary_find(&self->vocabulary, self->unknown);
    return is_sound(memory);
}

bool token_model_read_byte_ids(arena *memory, const json_t *part, token_model *self)
{
    if (field_flag(memory, part, "byte_fallback", false))
        self->byte_ids = arena_allocate(memory, UINT8_MAX + 1, sizeof *self->byte_ids);
    for (unsigned byte = 0; self->byte_ids && byte <= UINT8_MAX; byte++) {
        char token[sizeof "<0x00>"];
        snprintf(token, sizeof token, "<0x%02X>", byte);
        self->byte_ids[byte] = token_vocabulary_find(&self->vocabulary, span_of(token));
    }
    return is_sound(memory);
}

bool token_model_has_bytes(const token_model *self, text_span bytes)
{
    for (size_t i = 0; self->byte_ids && i < bytes.length; i++)
        if (self->byte_ids[(uint8_t)bytes.bytes[i]] < 0)
            return false;
    return self->byte_ids;
}

bool token_model_check_unknown(const token_model *self, token_output *out)
{
    return self->unknown_id >= 0 ||
           DAMAGED(out->memory,
                   "the text has a character that the tokenizer does not know, and its vocabulary "
                   "lacks a token for the unknown");
}
