/* What a tokenizer is made of. */
#ifndef DATA_TOKENIZERS_PARTS_H
#define DATA_TOKENIZERS_PARTS_H

#include "data/tokenizers/added.h"
#include "data/tokenizers/post_processor.h"
#include "data/tokenizers/tokenizer.h"

typedef struct special_token {
    const char *role, *content;
} special_token;

struct tokenizer {
    arena memory; /* its error is only there while the tokenizer is made */
    added_tokens added;
    step_list normalizer, pre_tokenizer, decoder;
    token_model model;
    text_template template;
    LIST(special_token) specials;
    int32_t size;
    bool truncates_left;
    bool cleans_up_spaces;
    bool works_in_chunks; /* a text may be cut at spaces before it is normalized */
};

#endif
