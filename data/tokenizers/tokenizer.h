/* A pretrained model's tokenizer: text to ids and back, as the tokenizers library does it. */
#ifndef DATA_TOKENIZERS_TOKENIZER_H
#define DATA_TOKENIZERS_TOKENIZER_H

#include "data/tokenizers/base/span.h"

#include <jansson.h>

/* It never changes, so threads may share one. */
typedef struct tokenizer tokenizer;

/* `files` maps the names of a model's tokenizer files, such as "tokenizer.json", to their text. `model_type`
 * is config.json's, which tells the kind of tokenizer where the files do not; it may be NULL. Where
 * config.json has a "tokenizer_class", pass that in its place. */
tokenizer *tokenizer_new(error_state *error, const json_t *files, const char *model_type);
void tokenizer_free(tokenizer *self);

typedef struct encoding_request {
    text_span first, second; /* a pair if the second's bytes are not NULL */
    bool adds_special;       /* the tokens that the model wants around a text, such as [CLS] */
    size_t most;             /* tokens, with the special ones; the longer text is cut first. 0: no limit */
} encoding_request;

typedef struct encoded_text {
    token_list ids, types;
    bool was_truncated;
} encoded_text;

/* The lists lie in the arena. Text that is not UTF-8 is an error. */
bool tokenizer_encode(const tokenizer *self, arena *memory, const encoding_request *request,
                      encoded_text *out);

/* Appends the text of the ids. A character that they leave incomplete becomes U+FFFD. */
bool tokenizer_decode(const tokenizer *self, const int32_t *ids, size_t count, bool skips_special, text *out);

/* One more than the largest id. */
int32_t tokenizer_size(const tokenizer *self);

/* The id of a whole token, such as "<|im_end|>"; -1 if there is none. */
int32_t tokenizer_find(const tokenizer *self, const char *token);

/* The text of the token with a role, such as "eos_token"; NULL if the tokenizer has none. */
const char *tokenizer_special(const tokenizer *self, const char *role);

#endif
