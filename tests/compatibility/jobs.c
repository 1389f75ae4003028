/* Training jobs as they were written for release 1.0. They wrote the samples, so they must not change. */
#include "jobs.h"

#include <stdio.h>

enum {
    PATH_BYTES = 4096
};

static const char *join(char *path, const char *folder, const char *name)
{
    snprintf(path, PATH_BYTES, "%s/%s", folder, name);
    return path;
}

static mr_model *photo_model(mr_context *mr)
{
    mr_model *features =
        mr_sequential(mr_input(mr, MR_SHAPE(6, 6, 3)), mr_conv2d(mr, 4, {3}, .use_bias = MR_SET(false)),
                      mr_batch_normalization(mr), mr_activation(mr, "tanh"));
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(6, 6, 3)), mr_model_as_layer(features, "features"),
                      mr_flatten(mr), mr_dropout(mr, 0.25), mr_dense(mr, 2, "softmax", "scores"));
    mr_model_compile(model, mr_adam(mr, .schedule = mr_cosine_decay(mr, 0.01, 30)),
                     MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    return model;
}

static mr_dataset *photos(mr_context *mr, const mr_input_request *request)
{
    char path[PATH_BYTES];
    mr_dataset *data = mr_dataset_image_folder(mr, join(path, request->user_data, "photos"));
    data = mr_dataset_rescale(mr_dataset_resize(mr_dataset_decode_image(data), 6, 6), 1.0 / 255);
    if (request->mode == MR_TRAIN)
        data = mr_dataset_repeat(mr_dataset_shuffle(mr_dataset_random_flip(data)), MR_FOREVER);
    return mr_dataset_batch(data, 3);
}

static mr_model *sentence_model(mr_context *mr)
{
    mr_model *model = mr_sequential(
        mr_input(mr, MR_SHAPE(4), .dtype = MR_INT32), mr_embedding(mr, 20, 4, .mask_zero = true),
        mr_bidirectional(mr, mr_lstm(mr, 3)), mr_dense(mr, 2, "softmax", "scores"));
    mr_model_compile(model, mr_sgd(mr, 0.2, .momentum = 0.9), MR_SPARSE_CATEGORICAL_CROSSENTROPY);
    mr_model_set_precision(model, "mixed_float16", .layers = "scores", .loss_scale_steps = 5);
    return model;
}

static mr_dataset *sentences(mr_context *mr, const mr_input_request *request)
{
    char path[PATH_BYTES];
    mr_dataset *data = mr_dataset_table(mr, join(path, request->user_data, "sentences.csv"));
    data = mr_dataset_tokenize(data, .length = 4, .max_tokens = 20);
    if (request->mode == MR_TRAIN)
        data = mr_dataset_repeat(mr_dataset_shuffle(data), MR_FOREVER);
    return mr_dataset_batch(data, 2);
}

static mr_tensor *gate(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_context *mr = mr_builder_context(builder);
    mr_tensor *openness = mr_apply(builder, mr_dense(mr, 3, "sigmoid", "openness"), inputs[0]);
    return mr_op_multiply(mr_op_multiply(inputs[0], openness),
                          mr_variable(builder, "gain", MR_SHAPE(3), "ones"));
}

static mr_model *pair_model(mr_context *mr)
{
    mr_register_layer(mr, "Gate", gate, NULL);
    mr_symbol *left = mr_input(mr, MR_SHAPE(2), "left");
    mr_symbol *right = mr_input(mr, MR_SHAPE(2), "right");
    mr_layer *shared = mr_dense(mr, 3, "tanh", "shared", .kernel_regularizer = {.l2 = 0.01});
    mr_symbol *x = mr_call(mr_subtract(mr), mr_call(shared, left), mr_call(shared, right));
    x = mr_call(mr_dense(mr, 3, .name = "frozen"), mr_call(mr_custom_layer(mr, "Gate", gate), x));
    mr_symbol *size = mr_call(mr_dense(mr, 1, .name = "size"), x);
    mr_symbol *same = mr_call(mr_dense(mr, 1, "sigmoid", "same"), x);
    mr_model *model = mr_functional(MR_SYMBOLS(left, right), MR_SYMBOLS(size, same));
    mr_model_set_trainable(model, "frozen", false);
    mr_model_compile(model, mr_rmsprop(mr, 0.01, .clipnorm = 1), MR_MEAN_SQUARED_ERROR);
    mr_model_set_loss(model, MR_BINARY_CROSSENTROPY, "same", .weight = MR_SET(0.5));
    return model;
}

static void pair_model_fn(mr_builder *builder, void *user_data)
{
    (void)user_data;
    mr_tensor *left = mr_feature(builder, "left");
    mr_tensor *mean = mr_variable(builder, "mean", MR_SHAPE(2), "zeros", .non_trainable = true);
    mr_tensor *size =
        mr_op_sum(mr_op_matmul(mr_op_subtract(left, mean), mr_variable(builder, "w", MR_SHAPE(2, 1))), 1);
    mr_assign(builder, mean, mr_op_affine(mr_op_add(mean, mr_op_mean(left, 0)), 0.5, 0));
    mr_add_prediction(builder, "size", size);
    if (mr_builder_mode(builder) != MR_PREDICT)
        mr_add_loss(builder, mr_op_square(mr_op_subtract(size, mr_label(builder, "size"))));
}

static mr_model *own_model(mr_context *mr)
{
    mr_model *model = mr_model_from_fn(mr, pair_model_fn, NULL);
    mr_model_compile(model, mr_adagrad(mr, 0.1));
    return model;
}

static mr_dataset *pairs(mr_context *mr, const mr_input_request *request)
{
    static const float values[] = {0.5F, -1, 2, 0.25F, -0.75F, 1, 1.5F, -2, 0, 1, 1, 0, 0, 1, 0};
    const mr_array arrays[] = {{"inputs/left", MR_FLOAT32, MR_SHAPE(5, 2), values},
                               {"inputs/right", MR_FLOAT32, MR_SHAPE(5, 2), values + 3},
                               {"labels/size", MR_FLOAT32, MR_SHAPE(5), values + 1},
                               {"labels/same", MR_FLOAT32, MR_SHAPE(5), values + 10}};
    mr_dataset *data = mr_dataset_arrays(mr, .arrays = arrays, .count = 4);
    if (request->mode == MR_TRAIN)
        data = mr_dataset_repeat(mr_dataset_shuffle(data), MR_FOREVER);
    return mr_dataset_batch(data, 3);
}

const release_job release_jobs[] = {
    {"photos", photo_model, photos, true},
    {"sentences", sentence_model, sentences, true},
    {"pairs", pair_model, pairs, true},
    {"model_fn", own_model, pairs, false},
    {0},
};

typedef struct watch {
    mr_estimator *to_interrupt;
    int64_t steps_seen; /* the hook's state */
} watch;

static void count_step(mr_run *run, void *user_data)
{
    watch *self = user_data;
    if (++self->steps_seen != run->global_step)
        mr_error_raise(run->context, "the hook's state was lost");
    if (run->global_step == SAMPLE_STEP && self->to_interrupt)
        mr_estimator_stop(self->to_interrupt);
}

const mr_train_result *release_job_train(const release_job *job, mr_context *mr, mr_model *model,
                                         const char *inputs, const char *model_dir, bool is_interrupted)
{
    char history[PATH_BYTES];
    mr_estimator *estimator =
        mr_estimator_new(model, model_dir, .accumulate = 2, .save_checkpoints_steps = 4);
    watch watched = {.to_interrupt = is_interrupted ? estimator : NULL};
    mr_hook *counter =
        mr_hook_new(mr, "counter", .after_steps = count_step, .every_steps = 1, .user_data = &watched,
                    .state = &watched.steps_seen, .state_size = sizeof watched.steps_seen);
    return mr_train_and_evaluate(
        estimator, job->input_fn, (void *)inputs, .max_steps = LAST_STEP, .evaluate_every_steps = 3,
        .hooks = MR_HOOKS(counter, mr_early_stopping(mr, .patience = 10), mr_keep_best(mr),
                          mr_csv_history(mr, join(history, model_dir, "history.csv"))));
}
