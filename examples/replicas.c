/* Trains a small dense network on replicas: `replicas cpu:0,cpu:1`, or `mpirun -n 4 replicas cpu`. It learns
 * the means of 32 stretches of a random vector. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>

static void make_example(mr_element *element, int64_t index, void *user_data)
{
    (void)index, (void)user_data;
    float *x = mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(784));
    float *y = mr_element_set(element, "y", MR_FLOAT32, MR_SHAPE(32));
    for (int i = 0; x && y && i < 784; i++) {
        x[i] = (float)(2 * mr_element_random(element) - 1);
        y[i * 32 / 784] += x[i] / 24.5F;
    }
}

/* The replicas take its batches by turns. Nothing here needs to know how many there are. */
static mr_dataset *vectors(mr_context *mr, const mr_input_request *request)
{
    mr_dataset *data = mr_dataset_generate(mr, make_example, 1024);
    return mr_dataset_batch(request->mode == MR_TRAIN ? mr_dataset_repeat(data, MR_FOREVER) : data, 32);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return fputs("usage: replicas DEVICES [STEPS]\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(784)), mr_dense(mr, 32), mr_dense(mr, 32));
    mr_model_compile(model, mr_rmsprop(mr), MR_MEAN_SQUARED_ERROR);
    mr_estimator *estimator = mr_estimator_new(model, .device = argv[1]);
    const mr_train_result *result =
        mr_train(estimator, vectors, .max_steps = argc > 2 ? strtol(argv[2], NULL, 10) : 2000);
    long examples = result ? (long)result->examples : 0;
    const mr_scores *scores = mr_evaluate(estimator, vectors);
    if (scores && mr_rank() == 0)
        printf("After %ld examples the mean squared error is %.5f\n", examples, mr_score(scores, "loss"));
    return mr_context_finish(mr);
}
