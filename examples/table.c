/* Learns one column of a table from the others, whatever they hold: numbers, gaps, words or dates. It then
 * predicts that column for the rows of a second table. */
#include <millrace/millrace.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return fputs("usage: table TRAINING.csv LABEL NEW.csv\n", stderr), 2;
    mr_context *mr = mr_context_new();

    mr_dataset *rows = mr_dataset_table(mr, argv[1], .label = argv[2], .columns = true);
    mr_dataset *train = mr_dataset_encode_columns(mr_dataset_split(rows, 0.2));
    const char *steps = mr_dataset_preprocessing(train);
    mr_dataset *held_out = mr_dataset_prepare(mr_dataset_split(rows, 0.2, .validation = true), steps);

    mr_estimator *estimator = mr_estimator_new(mr_application_for(train, "mlp", .source = rows));
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_shuffle(train), 32), .epochs = 30);
    const mr_scores *scores = mr_evaluate(estimator, .dataset = mr_dataset_batch(held_out, 32));
    for (size_t i = 0; scores && i < scores->count; i++)
        printf("%s %.3f\n", scores->names[i], scores->values[i]);

    mr_dataset *fresh = mr_dataset_prepare(mr_dataset_open(mr, argv[3], .preprocessing = steps), steps);
    mr_predictions *predictions = mr_predict(estimator, .dataset = mr_dataset_batch(fresh, 32));
    for (const mr_prediction *row; (row = mr_predictions_next(predictions));)
        if (row->class_name)
            printf("%s: %s\n", row->origin, row->class_name);
        else
            printf("%s: %g\n", row->origin, *(const float *)row->outputs->data);
    return mr_context_finish(mr);
}
