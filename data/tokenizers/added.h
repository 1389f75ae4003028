/* Added tokens, which are found in a text before the rest is cut into words. */
#ifndef DATA_TOKENIZERS_ADDED_H
#define DATA_TOKENIZERS_ADDED_H

#include "data/tokenizers/models/model.h"
#include "data/tokenizers/recipe.h"
#include "data/tokenizers/steps/step.h"

typedef struct added_token {
    text_span content;
    text_span sought; /* the content, normalized if the token is */
    int32_t id;
    bool is_special, is_normalized, is_single_word, strips_left, strips_right;
} added_token;

/* The tokens that are sought in one form of a text. */
typedef struct added_finder {
    trie places; /* in the list */
    bool starts[UINT8_MAX + 1];
    bool has_spaces;
} added_finder;

/* Start one as {0}. */
typedef struct added_tokens {
    LIST(added_token) list;
    token_vocabulary places_by_content;
    pair_table places_by_id;
    added_finder raw, normalized;
    int32_t next_id;
    bool splits_special; /* a special token's text counts as plain text */
} added_tokens;

/* Those that the files list, and the special tokens that the settings name. Free them after a failure too. */
bool added_tokens_read(arena *memory, const tokenizer_recipe *recipe, const token_model *model,
                       const step_list *normalizer, added_tokens *self);
void added_tokens_free(added_tokens *self);

/* NULL if there is none. */
const added_token *added_token_with_content(const added_tokens *self, text_span content);
const added_token *added_token_with_id(const added_tokens *self, int32_t id);

/* Start one as {0}. */
typedef struct added_match {
    size_t start, end; /* with the spaces that the token strips */
    int32_t id;
    size_t resume;
} added_match;

/* Moves on to the next token in the text, the longest of those that start first. Without one it returns
 * false, and the match is empty, at the end. */
bool added_tokens_next(const added_tokens *self, const added_finder *finder, text_span source,
                       added_match *match);

#endif
