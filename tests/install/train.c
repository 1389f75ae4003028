/* A user's C program. It fits y = 2x + 1, and succeeds only if the loss falls to nearly nothing. */
#include <millrace/millrace.h>

#include <stdio.h>

int main(void)
{
    static const float x[] = {-1, 0, 1, 2}, y[] = {-1, 1, 3, 5};
    mr_context *mr = mr_context_new(.threads = 1, .log_level = MR_LOG_WARNING);
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(1)), mr_dense(mr, 1));
    mr_model_compile(model, .loss = MR_MEAN_SQUARED_ERROR, .learning_rate = 0.01);
    mr_dataset *rows = mr_dataset_arrays(mr, .x = {.shape = MR_SHAPE(4, 1), .data = x},
                                         .y = {.shape = MR_SHAPE(4, 1), .data = y});
    const mr_train_result *result =
        mr_train(mr_estimator_new(model), .dataset = mr_dataset_batch(rows, 4), .epochs = 1000);
    bool has_learned = result && result->loss < 0.01;
    if (result)
        printf("C: loss %.2g\n", result->loss);
    return mr_context_finish(mr) || !has_learned;
}
