/* The arrays that a pretrained text model reads, padded with zeros to one of a few lengths up to `most`. */
#ifndef DATA_TEXT_TOKEN_ARRAYS_H
#define DATA_TEXT_TOKEN_ARRAYS_H

#include "data/engine/element.h"
#include "data/text/marked_tokens.h"

#define TOKEN_IDS_ARRAY "inputs/input_ids"

/* 8, 16, ... 64, 80, 96, 112, 128, 160, ... Each length compiles a program, and a batch takes the longest of
 * its rows', which is again one of these. */
int64_t padded_length(size_t count, int64_t most);

/* For at most `most` tokens: their ids, a mask, and their types if the model takes those. */
bool token_arrays_for_encoder(mr_element *element, const text_model *model, const encoded_text *tokens,
                              int most);

/* For at most `most` + 1 tokens: all but the last, all but the first as "y", and a "weight" for each. */
bool token_arrays_for_language_model(mr_element *element, const marked_tokens *tokens, int most);

#endif
