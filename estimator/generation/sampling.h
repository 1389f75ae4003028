/* Choosing the next token from a model's logits, as transformers does. */
#ifndef ESTIMATOR_GENERATION_SAMPLING_H
#define ESTIMATOR_GENERATION_SAMPLING_H

#include "core/base/memory.h"

/* They apply in this order. */
typedef struct sampling_rules {
    double repetition_penalty;
    double temperature; /* 0 takes the likeliest token */
    int64_t top_k;      /* 0 for all */
    double top_p;
    uint64_t key;
} sampling_rules;

typedef struct sampler {
    sampling_rules rules;
    int32_t vocabulary;
    bool *has_occurred; /* by token */
    int32_t *ranking;
} sampler;

bool sampler_start(sampler *self, arena *memory, sampling_rules rules, int32_t vocabulary);

/* For the repetition penalty, which counts the prompt's tokens too. */
static inline void sampler_note(sampler *self, int32_t token)
{
    self->has_occurred[token] = true;
}

/* The token for this position of the text. It overwrites the logits, which must be finite. */
int32_t sampler_choose(const sampler *self, float *logits, int64_t position);

#endif
