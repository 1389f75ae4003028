/* Fine-tunes a pretrained model, such as distilbert/distilbert-base-uncased, on a table with the columns
 * "text" and "label", and saves a folder that transformers opens. Run it again after an interruption, and it
 * resumes. */
#include <millrace/millrace.h>

#include <stdio.h>

typedef struct job {
    mr_model *model;
    mr_dataset *reviews;
} job;

static mr_dataset *batches(mr_context *mr, const mr_input_request *request)
{
    (void)mr;
    const job *self = request->user_data;
    bool trains = request->mode == MR_TRAIN;
    mr_dataset *data = mr_dataset_split(self->reviews, 0.2, .validation = !trains);
    data = mr_dataset_prepare(data, mr_model_preprocessing(self->model)); /* its own tokenizer */
    return mr_dataset_batch(trains ? mr_dataset_shuffle(data) : data, 16);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return fputs("usage: sentiment MODEL TABLE.csv MODEL_DIR OUT/\n", stderr), 2;
    mr_context *mr = mr_context_new();
    job self = {mr_model_load(mr, argv[1]), mr_dataset_open(mr, argv[2])};
    self.model = mr_model_fit_head(self.model, self.reviews); /* compiled with AdamW, warm-up and decay */
    mr_model_check_save(self.model, argv[4]);

    const mr_train_result *result =
        mr_train_and_evaluate(mr_estimator_new(self.model, argv[3]), batches, &self, .epochs = 3,
                              .hooks = MR_HOOKS(mr_keep_best(mr)));
    if (mr_model_save(self.model, argv[4]) == MR_OK && result->best)
        printf("%s has an accuracy of %.3f\n", argv[4], mr_score(result->best, "accuracy"));
    return mr_context_finish(mr);
}
