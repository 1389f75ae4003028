/* Splitting a sentence into the tokens of a learned vocabulary. */
#ifndef DATA_TEXT_SPLITTER_H
#define DATA_TEXT_SPLITTER_H

#include "data/engine/scratch.h"
#include "data/tokenizers/base/span.h"

#include <millrace/array.h>

/* Stored vocabularies depend on what each does, so a change needs a new name. */
typedef enum token_rules {
    TOKENS_KERAS,
    TOKENS_WORDS,
    TOKENS_CHARACTERS,
    TOKENS_BYTES,
} token_rules;

const char *token_rules_name(token_rules rules);

/* Fails for a name that is not known. */
bool token_rules_from_name(error_state *error, const char *name, token_rules *out);

typedef struct splitter {
    token_rules rules;
    text_span sentence; /* folded. It has no more tokens than bytes */
    size_t at;
    char *token; /* the last one, without a NUL after it */
    size_t length;
} splitter;

/* The splitter lasts as long as `memory` and the sentence. Fails if that is not one text. */
bool splitter_start(error_state *error, scratch *memory, token_rules rules, const mr_array *sentence,
                    splitter *out);

/* Sets `token` and `length`. False at the end. */
bool splitter_next(splitter *self);

#endif
