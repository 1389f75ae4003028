/* Trains a small network to give each pixel a class, from a folder of images and one of their masks. It then
 * writes its own masks for the images that it was not trained on. */
#include <millrace/millrace.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return fputs("usage: segmentation IMAGES MASKS OUT/\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_dataset *all = mr_dataset_masks(mr, argv[1], argv[2]);
    mr_dataset *train = mr_dataset_prepare(mr_dataset_split(all, 0.2), .height = 32, .width = 32,
                                           .scale = MR_SET(1.0 / 255), .augment = MR_NAMES("flip"));
    mr_dataset *held_out = mr_dataset_split(all, 0.2, .validation = true);
    held_out = mr_dataset_batch(mr_dataset_prepare(held_out, mr_dataset_preprocessing(train)), 8);

    mr_model *model = mr_sequential(
        mr_input(mr, MR_SHAPE(32, 32, 3)), mr_conv2d(mr, 8, {3, 3}, .padding = "same", .activation = "relu"),
        mr_conv2d(mr, 8, {3, 3}, .padding = "same", .activation = "relu"),
        mr_conv2d(mr, mr_dataset_class_count(all), {1, 1}, .activation = "softmax"));
    mr_model_compile(model, mr_adam(mr, 0.01), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("mean_iou"));
    mr_estimator *estimator = mr_estimator_new(model);
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_shuffle(train), 4), .epochs = 20);

    const mr_scores *scores = mr_evaluate(estimator, .dataset = held_out);
    if (scores)
        printf("mean IoU %.3f\n", mr_score(scores, "mean_iou"));
    mr_predictions_write(mr_predict(estimator, .dataset = held_out), argv[3]);
    return mr_context_finish(mr);
}
