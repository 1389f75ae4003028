/* A small language model with random weights, and its logits over a whole text. */
#ifndef TESTS_ESTIMATOR_GENERATION_TINY_MODEL_H
#define TESTS_ESTIMATOR_GENERATION_TINY_MODEL_H

#include "tests/support/support.h"

enum {
    TINY_POSITIONS = 300
};

typedef struct tiny_design {
    int64_t vocabulary;
    int layers;
    bool is_not_causal, hides_builder; /* from its attention */
} tiny_design;

/* The design must last as long as the model. */
mr_model *tiny_model(mr_context *mr, tiny_design *design);

/* A row for each token, with no cache. They last until the estimator's next call. */
const float *tiny_logits(mr_estimator *estimator, const int32_t *tokens, size_t count);

#endif
