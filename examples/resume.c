/* Resuming is exact: a run in three pieces, each with other speed settings, ends as one unbroken run does. */
#include "spiral.h"

#include <stdio.h>

/* As a fresh process would. Returns one of the weights. */
static float train(const char *model_dir, int64_t max_steps, int threads, int64_t iterations_per_loop)
{
    mr_context *mr = mr_context_new(.threads = threads);
    mr_model *model = spiral_model(mr);
    mr_estimator *estimator = mr_estimator_new(model, model_dir, .iterations_per_loop = iterations_per_loop);
    mr_train(estimator, spiral, .max_steps = max_steps, .epochs = 100);
    const float *kernel = mr_model_find_weight(model, "dense/kernel").data;
    float weight = kernel ? kernel[0] : NAN;
    mr_context_finish(mr);
    return weight;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: resume MODEL_DIR\n", stderr), 2;
    float unbroken = train(NULL, 300, 1, 1);
    train(argv[1], 77, 2, 10);
    train(argv[1], 200, 1, 64);
    float resumed = train(argv[1], 300, 3, 7);
    printf("unbroken %a, resumed %a: %s\n", unbroken, resumed,
           unbroken == resumed ? "the same bits" : "different");
    return unbroken != resumed;
}
