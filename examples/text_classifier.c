/* Trains a classifier on a CSV file with the columns "text" and "label", whose labels are names. It saves
 * the model, and then classifies a new sentence with nothing but the saved file. */
#include <millrace/millrace.h>

#include <stdio.h>

static void train(mr_context *mr, const char *table, const char *saved)
{
    mr_dataset *all = mr_dataset_table(mr, table, .text = "text", .label = "label");
    mr_dataset *train = mr_dataset_tokenize(mr_dataset_split(all, 0.2), .length = 64, .max_tokens = 20000);
    mr_dataset *held_out = mr_dataset_split(all, 0.2, .validation = true);
    held_out = mr_dataset_prepare(held_out, mr_dataset_preprocessing(train));

    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(64), .dtype = MR_INT32),
                      mr_embedding(mr, mr_dataset_vocabulary_size(train), 32, .mask_zero = true),
                      mr_global_average_pooling1d(mr), mr_dropout(mr, 0.2),
                      mr_dense(mr, mr_dataset_class_count(all), .activation = "softmax"));
    mr_model_compile(model, mr_adam(mr, 0.01), MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy"));
    mr_train_and_evaluate(mr_estimator_new(model), .dataset = mr_dataset_batch(mr_dataset_shuffle(train), 32),
                          .evaluation_dataset = mr_dataset_batch(held_out, 32), .epochs = 20,
                          .hooks = MR_HOOKS(mr_early_stopping(mr, .patience = 2), mr_keep_best(mr)));
    mr_model_save(model, saved);
}

static void classify(mr_context *mr, const char *saved, const char *sentence)
{
    mr_model *model = mr_model_load(mr, saved);
    mr_dataset *data = mr_dataset_strings(mr, MR_NAMES(sentence), 1);
    data = mr_dataset_batch(mr_dataset_prepare(data, mr_model_preprocessing(model)), 1);
    const mr_prediction *best = mr_predictions_next(mr_predict(mr_estimator_new(model), .dataset = data));
    if (best)
        printf("%s (%.1f%%)\n", best->class_name, 100 * best->score);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return fputs("usage: text_classifier TABLE.csv OUT.keras SENTENCE\n", stderr), 2;
    mr_context *mr = mr_context_new();
    train(mr, argv[1], argv[2]);
    classify(mr, argv[2], argv[3]);
    return mr_context_finish(mr);
}
