/* Made-up data for the examples: noisy points on the two arms of a spiral, labelled by arm. */
#ifndef EXAMPLES_SPIRAL_H
#define EXAMPLES_SPIRAL_H

#include <millrace/millrace.h>

#include <math.h>

static inline void spiral_point(mr_element *element, int64_t index, void *user_data)
{
    (void)user_data;
    float *point = mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(2));
    int32_t *arm = mr_element_set(element, "y", MR_INT32, (mr_shape){0});
    if (!point || !arm)
        return;
    *arm = (int32_t)(index % 2);
    double radius = 0.2 + mr_element_random(element);
    double angle = 4 * radius + 3.14159 * *arm + 1.5 * mr_element_random(element);
    point[0] = (float)(radius * cos(angle));
    point[1] = (float)(radius * sin(angle));
}

/* An input_fn. Evaluation gets other points than training. */
static inline mr_dataset *spiral(mr_context *mr, const mr_input_request *request)
{
    mr_dataset *points =
        mr_dataset_generate(mr, spiral_point, 1024, .seed = request->mode == MR_TRAIN ? 1 : 2);
    return mr_dataset_batch(points, request->batch_size ? request->batch_size : 32);
}

/* A compiled classifier for those points. */
static inline mr_model *spiral_model(mr_context *mr)
{
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 32, .activation = "relu"),
                      mr_dense(mr, 32, .activation = "relu"), mr_dense(mr, 1, .activation = "sigmoid"));
    mr_model_compile(model, mr_adam(mr, 0.01), MR_BINARY_CROSSENTROPY, MR_NAMES("accuracy"));
    return model;
}

#endif
