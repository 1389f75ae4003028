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

const release_job release_jobs[] = {
    {"photos", photo_model, photos},
    {"sentences", sentence_model, sentences},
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
