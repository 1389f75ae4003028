/* Trains ResNet-50 on the photos that a CSV file lists as rows of path and class. Run it again to resume. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>

static int side = 224;

static mr_dataset *photos(mr_context *mr, const mr_input_request *request)
{
    mr_dataset *data = mr_dataset_image_list(mr, request->user_data);
    data = mr_dataset_decode_image(data, .channels = 3);
    data = mr_dataset_resize(data, side, side);
    data = mr_dataset_rescale(data, 1.0f / 255);
    if (request->mode == MR_TRAIN)
        data = mr_dataset_repeat(mr_dataset_shuffle(mr_dataset_random_flip(data)), MR_FOREVER);
    return mr_dataset_batch(data, 32);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return fputs("usage: resnet50 TRAIN.csv TEST.csv MODEL_DIR OUT.keras [STEPS [SIDE]]\n", stderr), 2;
    long steps = argc > 5 ? strtol(argv[5], NULL, 10) : 1000;
    side = argc > 6 ? (int)strtol(argv[6], NULL, 10) : side;

    mr_context *mr = mr_context_new();
    int classes = mr_dataset_class_count(mr_dataset_image_list(mr, argv[1]));
    mr_model *model = mr_resnet50(mr, classes, MR_SHAPE(side, side, 3));
    mr_model_compile(model, .optimizer = mr_rmsprop(mr), .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY,
                     .metrics = MR_NAMES("accuracy"));
    mr_estimator *estimator = mr_estimator_new(model, .model_dir = argv[3], .iterations_per_loop = 10,
                                               .save_checkpoints_steps = 2); /* so, one after each loop */
    mr_train(estimator, photos, .user_data = argv[1], .max_steps = steps);
    mr_evaluate(estimator, photos, .user_data = argv[2]);
    mr_model_save(model, argv[4]);
    return mr_context_finish(mr);
}
