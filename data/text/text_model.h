/* What a pretrained model's preprocessing says about text: its tokenizer, and what the model reads. */
#ifndef DATA_TEXT_TEXT_MODEL_H
#define DATA_TEXT_TEXT_MODEL_H

#include "core/context/object.h"
#include "data/tokenizers/tokenizer.h"

/* A handle that never changes, so threads may share one. Hold it, to keep it past the present scope. */
typedef struct text_model {
    object base;
    tokenizer *tokenizer;
    const char *chat_template; /* NULL if it has none */
    int positions;             /* the most tokens that it can take */
    bool predicts_next, has_token_types, lowers_case;
    uint64_t key; /* a hash of all that it was made from */
} text_model;

/* From a model's preprocessing, which may be NULL, or from the "subwords" entry in it. A tokenizer is slow to
 * build, so these return the same handle for as long as the context has it. NULL on failure. */
text_model *text_model_open(mr_context *mr, const char *preprocessing);
text_model *text_model_of_entry(mr_context *mr, const json_t *entry);

/* As tokenizer_encode, in lower case if the model wants that. */
bool text_model_encode(const text_model *self, arena *memory, encoding_request request, encoded_text *out);

/* The text of the token that ends a document. NULL with an error if there is none. */
const char *text_model_end_token(const text_model *self, error_state *error);

#endif
