/* A model's tokenizer files, put together as AutoTokenizer in transformers 5 does. */
#ifndef DATA_TOKENIZERS_RECIPE_H
#define DATA_TOKENIZERS_RECIPE_H

#include "data/tokenizers/classes.h"

typedef struct tokenizer_recipe {
    const tokenizer_class *class;
    const char *source; /* the file that holds the vocabulary */
    json_t *parts;      /* in the form of tokenizer.json */
    json_t *settings;   /* in the form of tokenizer_config.json, with the class's defaults */
    json_t *added;      /* the added tokens that the files list, in order of id */
} tokenizer_recipe;

/* Free it after a failure too. */
bool recipe_read(arena *memory, const json_t *files, const char *model_type, tokenizer_recipe *out);
void recipe_free(tokenizer_recipe *self);

/* The text of a token that is given as a string or as an object; NULL if it is neither. */
static inline const char *recipe_token_text(const json_t *token)
{
    return json_is_string(token) ? json_string_value(token) : json_string_at(token, "content");
}

#endif
