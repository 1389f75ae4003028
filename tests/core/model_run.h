/* Runs a model once on the CPU, and shows what training would see: masks, gradients and moved statistics. */
#ifndef TESTS_CORE_MODEL_RUN_H
#define TESTS_CORE_MODEL_RUN_H

#include "tests/support/support.h"

#include "core/context/context.h"
#include "core/model/model.h"

enum {
    MOST_RUN_ENDS = 4 /* inputs, or outputs */
};

/* Every array has the batch as its first axis. */
typedef struct run_request {
    bool training;
    float key; /* of the random numbers */
    mr_array inputs[MOST_RUN_ENDS];
    const float *masks[MOST_RUN_ENDS];    /* optional; each lacks its input's last axis */
    const float *upstream[MOST_RUN_ENDS]; /* optional: the gradient of each output. Default: ones */
} run_request;

/* It lasts as long as the fixture. */
typedef struct run_result {
    mr_array outputs[MOST_RUN_ENDS];
    mr_array mask; /* of the first output; its data is NULL if there is none */
    mr_array input_gradients[MOST_RUN_ENDS];
    mr_array *weight_gradients, *new_weights; /* for each of the model's weights */
    float added_loss;                         /* by the layers themselves */
} run_result;

run_result model_run(fixture *test, mr_model *model, run_request request);

/* The first output of a model with one input, outside training. */
const float *model_output(fixture *test, mr_model *model, mr_array input);

/* FLOATS(MR_SHAPE(1, 2), 0.5, 2) */
#define FLOATS(shape_of_values, ...) \
    ((mr_array){.shape = (shape_of_values), .data = (const float[]){__VA_ARGS__}})

/* The first values equal those listed. */
#define assert_values(got, ...) \
    assert_close((got), ((const float[]){__VA_ARGS__}), sizeof((float[]){__VA_ARGS__}) / sizeof(float), 1e-5)

#define assert_shape(shape, expected) assert_string_equal(shape_text(shape).text, (expected))

/* The layers' names in order, with a space between them. */
const char *layer_names(fixture *test, mr_model *model);

#endif
