/* Counting the tokens of a dataset's sentences, to learn a vocabulary from. */
#ifndef DATA_TEXT_CENSUS_H
#define DATA_TEXT_CENSUS_H

#include "data/engine/dataset.h"
#include "data/text/splitter.h"

typedef struct token_count {
    const char *token;
    int64_t count;
} token_count;

typedef struct census {
    LIST(token_count) counts; /* the most frequent first. Bytes are not listed */
    int64_t total;
    int64_t longest; /* sentence, in tokens */
} census;

/* Reads an epoch of the array `name`. Bad examples are passed over, and left for the pipeline itself to
 * report. The result lies in the arena, and a failure is left in its error. */
census census_take(arena *memory, mr_dataset *dataset, const char *name, token_rules rules);

#endif
