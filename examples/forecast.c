/* Learns a column of a series from the rows before, and forecasts the rows that follow its end. */
#include <millrace/millrace.h>

#include <stdio.h>

enum {
    WINDOW = 14,
    HORIZON = 3
};

int main(int argc, char **argv)
{
    if (argc != 3)
        return fputs("usage: forecast SERIES.csv COLUMN\n", stderr), 2;
    mr_context *mr = mr_context_new();

    mr_dataset *rows = mr_dataset_table(mr, argv[1], .label = argv[2], .columns = true, .is_series = true);
    mr_dataset *past = mr_dataset_encode_columns(mr_dataset_split(rows, 0.2));
    past = mr_dataset_window(past, WINDOW, HORIZON);
    mr_dataset *recent = mr_dataset_split(rows, 0.2, .validation = true);
    recent = mr_dataset_batch(mr_dataset_prepare(recent, mr_dataset_preprocessing(past)), 32);

    mr_estimator *estimator = mr_estimator_new(mr_application_for(past, "gru", .loss = "mse"));
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_shuffle(past), 32), .epochs = 15);
    const mr_scores *scores = mr_evaluate(estimator, .dataset = recent);
    if (scores)
        printf("mean error %.3f\n", mr_score(scores, "mae"));

    float next[HORIZON] = {0}; /* the last window's, whose rows are all past the end */
    mr_predictions *predictions = mr_predict(estimator, .dataset = recent);
    for (const mr_prediction *row; (row = mr_predictions_next(predictions));)
        for (int i = 0; i < HORIZON; i++)
            next[i] = ((const float *)row->outputs->data)[i];
    for (int i = 0; i < HORIZON && !mr_error_code(mr); i++)
        printf("step %d: %g\n", i + 1, next[i]);
    return mr_context_finish(mr);
}
