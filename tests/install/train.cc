/* train.c as a user writes it in C++, with the `_ex` functions. */
#include <millrace/millrace.h>

#include <cstdio>

template <typename Options> static Options defaults()
{
    Options options{};
    options.struct_size = sizeof options;
    return options;
}

static mr_model *compiled_model(mr_context *mr)
{
    auto input = defaults<mr_input_options>();
    input.context = mr;
    input.shape = {1, {1}};
    auto dense = defaults<mr_dense_options>();
    dense.context = mr;
    dense.units = 1;
    mr_layer *const layers[] = {mr_dense_ex(&dense), nullptr};

    auto compile = defaults<mr_model_compile_options>();
    compile.model = mr_sequential_ex(mr_input_ex(&input), layers);
    compile.loss = MR_MEAN_SQUARED_ERROR;
    compile.learning_rate = 0.01;
    mr_model_compile_ex(&compile);
    return compile.model;
}

static mr_dataset *batches(mr_context *mr)
{
    static const float x[] = {-1, 0, 1, 2}, y[] = {-1, 1, 3, 5};
    auto arrays = defaults<mr_dataset_arrays_options>();
    arrays.context = mr;
    arrays.x.shape = arrays.y.shape = {2, {4, 1}};
    arrays.x.data = x;
    arrays.y.data = y;

    auto batch = defaults<mr_dataset_batch_options>();
    batch.dataset = mr_dataset_arrays_ex(&arrays);
    batch.batch_size = 4;
    return mr_dataset_batch_ex(&batch);
}

int main()
{
    auto context = defaults<mr_context_new_options>();
    context.threads = 1;
    context.log_level = MR_LOG_WARNING;
    mr_context *mr = mr_context_new_ex(&context);

    auto estimator = defaults<mr_estimator_new_options>();
    estimator.model = compiled_model(mr);
    auto train = defaults<mr_train_options>();
    train.estimator = mr_estimator_new_ex(&estimator);
    train.dataset = batches(mr);
    train.epochs = 1000;
    const mr_train_result *result = mr_train_ex(&train);
    bool has_learned = result && result->loss < 0.01;
    if (result)
        std::printf("C++: loss %.2g\n", result->loss);
    return mr_context_finish(mr) || !has_learned;
}
