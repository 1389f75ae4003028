/* Prints how many examples a second a model of one input predicts, from arrays in memory.
 *
 * Usage: predict MODEL BATCH_SIZE */
#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The best of four stretches of half a second or more. */
static double best_rate(mr_estimator *estimator, const mr_array *batch)
{
    double best = 0;
    for (int stretch = 0; stretch < 4; stretch++) {
        double start = now();
        int64_t examples = 0;
        while (now() - start < 0.5 && mr_predict_arrays(estimator, batch, 1))
            examples += batch->shape.dims[0];
        double rate = (double)examples / (now() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    long batch_size = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (batch_size < 1) {
        fprintf(stderr, "usage: %s MODEL BATCH_SIZE\n", argv[0]);
        return 2;
    }
    mr_context *mr = mr_context_new(.log_level = MR_LOG_WARNING);
    mr_model *model = mr_model_load(mr, argv[1], .skip_optimizer_state = true);
    mr_array batch = {.dtype = MR_FLOAT32, .shape = mr_symbol_describe(mr_model_input(model, 0)).shape};
    batch.shape.dims[0] = batch_size;

    int64_t size = mr_shape_size(batch.shape);
    float *values = size > 0 ? calloc((size_t)size, sizeof *values) : NULL;
    if (!values)
        mr_error_raise(mr, "cannot make a batch; the model's input needs a fixed shape");
    for (int64_t i = 0; values && i < size; i++)
        values[i] = (float)(i % 251);
    batch.data = values;
    double rate = best_rate(mr_estimator_new(model), &batch);
    if (!mr_error_code(mr))
        printf("%.1f\n", rate);
    free(values);
    return mr_context_finish(mr);
}
