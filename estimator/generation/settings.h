/* What one generation goes by: the caller's options, and else what came with the model. */
#ifndef ESTIMATOR_GENERATION_SETTINGS_H
#define ESTIMATOR_GENERATION_SETTINGS_H

#include "data/tokenizers/tokenizer.h"
#include "estimator/generation/sampling.h"

#include <millrace/generate.h>

typedef struct generation_settings {
    int64_t max_new_tokens; /* 0 if the next is the limit */
    int64_t max_length;     /* of the prompt and the new tokens together */
    sampling_rules sampling;
    int32_t start_token; /* which stands for an empty prompt; -1 if there is none */
    token_list end_tokens;
    LIST(const char *) stops;
} generation_settings;

typedef struct settings_request {
    const mr_generate_options *options;
    const char *pretrained; /* as in the model's signature; may be NULL */
    const tokenizer *tokenizer;
    uint64_t seed; /* unless the options have one */
} settings_request;

/* The lists lie in the arena. Fails for a value out of range, and for a key of the model's that would change
 * the text and is not supported. */
bool settings_read(generation_settings *settings, arena *memory, const settings_request *request);

#endif
