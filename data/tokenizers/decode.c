/* From ids back to text. */
#include "data/tokenizers/parts.h"

/* As in the tokenizers library, one that the normalizer has changed no longer counts. */
static bool is_special(const tokenizer *self, text_span token)
{
    const added_token *added = added_token_with_content(&self->added, token);
    return added && added->is_special;
}

/* An id without a token gives nothing: a model may have more rows than its tokenizer has ids. */
static bool list_tokens(const tokenizer *self, arena *memory, const int32_t *ids, size_t count,
                        bool skips_special, span_list *tokens)
{
    for (size_t i = 0; i < count; i++) {
        const added_token *added = added_token_with_id(&self->added, ids[i]);
        text_span token = added ? added->sought : token_vocabulary_at(&self->model.vocabulary, ids[i]);
        if (token.bytes && !(skips_special && is_special(self, token)) && !LIST_PUSH(memory, tokens, token))
            return false;
    }
    return true;
}

bool tokenizer_decode(const tokenizer *self, const int32_t *ids, size_t count, bool skips_special, text *out)
{
    arena scratch = {.error = out->memory->error};
    span_list tokens = {0};
    if (list_tokens(self, &scratch, ids, count, skips_special, &tokens) &&
        token_decoder_apply(&self->decoder, &scratch, &tokens)) {
        text joined = {.memory = &scratch};
        for (size_t i = 0; i < tokens.count; i++)
            text_append_span(&joined, tokens.items[i]);
        text_span result = span_of_text(&joined);
        text_append_span(out, self->cleans_up_spaces ? clean_up_spaces(&scratch, result, false) : result);
    }
    arena_free(&scratch);
    return is_sound(out->memory);
}
