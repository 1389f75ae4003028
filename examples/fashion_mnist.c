/* Trains a convolutional network on Fashion-MNIST. Interrupt it and run it again: it carries on. */
#include <millrace/millrace.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static mr_estimator *estimator;

static void interrupt(int signal_number)
{
    (void)signal_number;
    mr_estimator_stop(estimator); /* NOLINT(bugprone-signal-handler): it is safe there */
}

static mr_dataset *clothes(mr_context *mr, const mr_input_request *request)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-images-idx3-ubyte.gz", (const char *)request->user_data,
             request->mode == MR_TRAIN ? "train" : "t10k");
    mr_dataset *data = mr_dataset_rescale(mr_dataset_idx(mr, path), 1.0 / 255);
    return mr_dataset_batch(request->mode == MR_TRAIN ? mr_dataset_shuffle(data) : data, 100);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return fputs("usage: fashion_mnist DATA_FOLDER MODEL_DIR [STEPS [POLICY [STATE_TYPE]]]\n", stderr), 2;
    long steps = argc > 3 ? strtol(argv[3], NULL, 10) : 4800; /* eight epochs */
    mr_context *mr = mr_context_new();
    mr_model *model = mr_sequential(
        mr_input(mr, MR_SHAPE(28, 28, 1)), mr_conv2d(mr, 32, {3}, .padding = "same", .activation = "relu"),
        mr_max_pooling2d(mr), mr_conv2d(mr, 64, {3}, .padding = "same", .activation = "relu"),
        mr_max_pooling2d(mr), mr_flatten(mr), mr_dropout(mr, 0.3), mr_dense(mr, 128, .activation = "relu"),
        mr_dense(mr, 10, .activation = "softmax"));
    mr_model_compile(model, .optimizer = mr_adam(mr, .schedule = mr_cosine_decay(mr, 0.003, 4800)),
                     .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY, .metrics = MR_NAMES("accuracy"));
    const char *state_type = argc > 5 ? argv[5] : "float32";
    mr_model_set_precision(model, argc > 4 ? argv[4] : "float32", .momentum = state_type,
                           .velocity = state_type);
    estimator = mr_estimator_new(model, .model_dir = argv[2], .save_checkpoints_steps = 600);
    signal(SIGINT, interrupt);

    const mr_train_result *result =
        mr_train(estimator, clothes, argv[1], .max_steps = steps, .steps_per_epoch = 600);
    signal(SIGINT, SIG_DFL);
    bool finished = result && result->stop_reason != MR_STOP_INTERRUPTED;
    const mr_scores *scores = finished ? mr_evaluate(estimator, clothes, argv[1]) : NULL;
    if (scores)
        printf("Accuracy on %ld test images: %.2f%%\n", (long)scores->examples,
               100 * mr_score(scores, "accuracy"));
    return mr_context_finish(mr);
}
