/* Applies merges to a run of symbols, in the order of their ranks. */
#ifndef DATA_TOKENIZERS_MODELS_MERGING_H
#define DATA_TOKENIZERS_MODELS_MERGING_H

#include "data/tokenizers/models/model.h"

/* Merges the ids from `start` on, in place. An entry's number is its rank, and its id what the pair becomes.
 */
bool merge_symbols(const pair_table *merges, token_output *out, size_t start);

#endif
