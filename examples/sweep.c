/* Finds the fastest iterations_per_loop for a model and its input, then trains with it. */
#include "spiral.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc > 2)
        return fputs("usage: sweep [PLOT.svg]\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_model *model = spiral_model(mr);
    const mr_benchmark_result *result =
        mr_benchmark(mr_estimator_new(model), spiral, .iterations_per_loop = MR_NUMBERS(1, 4, 16, 64),
                     .repeats = 3, .seconds = 0.05, .plot = argv[1]);
    if (result) {
        printf("%s\n%s\n", result->table, result->advice);
        /* The benchmark has left the weights as they were. */
        int64_t length = result->recommended->iterations_per_loop;
        mr_train(mr_estimator_new(model, .iterations_per_loop = length), spiral, .epochs = 10);
    }
    return mr_context_finish(mr);
}
