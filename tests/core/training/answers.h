/* What Keras answered for optimizers, losses and metrics: see generate.py. */
#ifndef TESTS_CORE_TRAINING_ANSWERS_H
#define TESTS_CORE_TRAINING_ANSWERS_H

#include "tests/support/workbench.h"

#include "core/training/setup.h"

/* The caller frees it. */
json_t *answers_load(fixture *test);

/* A list of numbers, and one of the named arrays. Both last as long as the fixture. */
float *answers_floats(fixture *test, const json_t *numbers);
mr_array answers_array(fixture *test, const json_t *answers, const char *name);

/* Like assert_close, but a failure shows the case. */
void answers_compare(fixture *test, const json_t *recorded, const char *key, const float *got,
                     double tolerance);

/* A model that is there only to be compiled. Its outputs are "a" and, if there are two, "b". */
mr_model *small_model(mr_context *mr, int outputs);

/* Such a model, with a setup that has been described and restored again. It takes over the description. */
mr_model *model_with_setup(mr_context *mr, json_t *description);

#endif
