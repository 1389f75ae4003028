/* Finding where the targets of a language model's example start among its tokens. */
#include "data/text/marked_tokens.h"

#include <string.h>

enum {
    MOST_CHANGED_TOKENS = 64 /* at the end of a text, by what follows it */
};

bool marked_tokens_start(const text_model *model, arena *memory, encoding_request whole, marked_tokens *out)
{
    encoded_text encoded;
    if (!text_model_encode(model, memory, whole, &encoded))
        return false;
    *out = (marked_tokens){encoded.ids, arena_allocate(memory, encoded.ids.count + 1, sizeof(bool))};
    return out->is_target != NULL;
}

static text spell(const text_model *model, arena *memory, const int32_t *ids, size_t count)
{
    text spelled = {.memory = memory};
    tokenizer_decode(model->tokenizer, ids, count, false, &spelled);
    return spelled;
}

/* The end of a prefix may have other tokens alone than in the whole: " yes" spans the end of "Answer: ", and
 * two line ends are one token only if nothing follows. So those are compared as text. */
size_t marked_tokens_within(const marked_tokens *self, const text_model *model, arena *memory,
                            encoding_request prefix)
{
    encoded_text alone;
    if (!text_model_encode(model, memory, prefix, &alone))
        return 0;
    const token_list *whole = &self->ids;
    size_t shared = 0;
    while (shared < alone.ids.count && shared < whole->count &&
           alone.ids.items[shared] == whole->items[shared])
        shared++;
    text rest = spell(model, memory, alone.ids.items + shared, alone.ids.count - shared);
    size_t more = 0;
    for (; rest.length && more < MOST_CHANGED_TOKENS && shared + more < whole->count; more++) {
        text part = spell(model, memory, whole->items + shared, more + 1);
        if (strncmp(text_string(&part), text_string(&rest), part.length) != 0)
            break;
    }
    return shared + more;
}
