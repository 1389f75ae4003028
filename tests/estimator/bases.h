/* A small pretrained model for the estimator's tests, whose weights come from a mapped file. */
#ifndef TESTS_ESTIMATOR_BASES_H
#define TESTS_ESTIMATOR_BASES_H

#include "tests/estimator/jobs.h"

/* Ids pass through a "table", a nested "block" with "attention", a Dense "wide" and an EinsumDense "narrow",
 * and then a "head". Most kernels are large. It is compiled, and none of its weights is given. */
mr_model *unweighted_model(mr_context *mr);

typedef struct base_file {
    const char *name; /* in the scratch folder. NULL: the weights are set from memory, to the same values */
    mr_dtype dtype;
    size_t start; /* of the first weight */
    uint64_t seed;
} base_file;

/* That model with all weights but the head's. In the file, which is written unless it exists, "wide" is a
 * third of a matrix and the other kernels are transposed. */
mr_model *base_model(fixture *test, mr_context *mr, base_file file);

/* Twelve examples, in order. */
mr_dataset *base_data(mr_context *mr, int64_t batch_size);

enum {
    BASE_PREDICTIONS = 6
};
const float *base_predictions(fixture *test, mr_estimator *estimator);

/* How many large weights have float32 values. */
size_t count_expanded(const mr_model *model);

#endif
