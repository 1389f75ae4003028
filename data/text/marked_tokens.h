/* The tokens of one example for a language model, and which of them are targets. */
#ifndef DATA_TEXT_MARKED_TOKENS_H
#define DATA_TEXT_MARKED_TOKENS_H

#include "data/text/text_model.h"

typedef struct marked_tokens {
    token_list ids;
    bool *is_target; /* for each id, whether the loss counts it. NULL: all do */
} marked_tokens;

/* Encodes a text, with no target yet. */
bool marked_tokens_start(const text_model *model, arena *memory, encoding_request whole, marked_tokens *out);

/* How many of the tokens lie wholly within `prefix`, the start of their text. */
size_t marked_tokens_within(const marked_tokens *self, const text_model *model, arena *memory,
                            encoding_request prefix);

#endif
