/* Gives a trained Keras model a head for your own classes: first the head alone, then everything, gently. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 6)
        return fputs("usage: fine_tune BASE.keras TRAIN_FOLDER TEST_FOLDER MODEL_DIR OUT.keras [EPOCHS]\n",
                     stderr),
               2;
    long epochs = argc > 6 ? strtol(argv[6], NULL, 10) : 15;
    mr_context *mr = mr_context_new();
    mr_model *base = mr_model_load(mr, argv[1]);
    mr_shape input = mr_symbol_describe(mr_model_input(base, 0)).shape;
    mr_shape image = MR_SHAPE(input.dims[1], input.dims[2], input.dims[3]);

    mr_dataset *train = mr_dataset_image_folder(mr, argv[2]);
    train = mr_dataset_prepare(train, .input_shape = image, .scale = MR_SET(1.0 / 255));
    mr_dataset *test =
        mr_dataset_prepare(mr_dataset_image_folder(mr, argv[3]), mr_dataset_preprocessing(train));
    train = mr_dataset_batch(mr_dataset_shuffle(train), 32);

    mr_model *model = mr_model_new_head(base, .classes = mr_dataset_class_count(train));
    mr_estimator *estimator = mr_estimator_new(model, .model_dir = argv[4]);
    mr_model_set_trainable(model, "*", false);
    mr_model_set_trainable(model, "new_head", true);
    mr_model_compile(model, mr_adam(mr, 0.003), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    mr_train(estimator, .dataset = train, .epochs = epochs, .round = 1);

    mr_model_set_trainable(model, "*", true);
    mr_model_compile(model, .learning_rate = 0.0003);
    mr_train(estimator, .dataset = train, .epochs = epochs, .round = 2);

    mr_evaluate(estimator, .dataset = mr_dataset_batch(test, 32));
    mr_model_save(model, argv[5]);
    return mr_context_finish(mr);
}
