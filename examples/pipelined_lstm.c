/* Trains a sentence classifier in four pipeline stages on two devices. The table has the columns "text" and
 * "label", with two classes. */
#include <millrace/millrace.h>

#include <stdio.h>
#include <stdlib.h>

static mr_model *branching_lstm(mr_context *mr)
{
    mr_symbol *words = mr_input(mr, MR_SHAPE(80), .dtype = MR_INT32);
    mr_symbol *x = mr_call(mr_in_stage(0, mr_embedding(mr, 20000, 64)), words);
    x = mr_call(mr_in_stage(0, mr_lstm(mr, 64, .dropout = 0.2)), x);
    mr_symbol *left = mr_call(mr_in_stage(1, mr_dense(mr, 8, "relu")), x);
    mr_symbol *right = mr_call(mr_in_stage(2, mr_dense(mr, 8, "relu")), x);
    x = mr_call(mr_in_stage(3, mr_concatenate(mr)), left, right);
    x = mr_call(mr_in_stage(3, mr_dense(mr, 1, "sigmoid")), x);
    return mr_functional(MR_SYMBOLS(words), MR_SYMBOLS(x));
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return fputs("usage: pipelined_lstm TABLE.csv [EPOCHS [DEVICE,DEVICE]]\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_dataset *all = mr_dataset_table(mr, argv[1], .text = "text", .label = "label");
    mr_dataset *train = mr_dataset_tokenize(mr_dataset_split(all, 0.2), .max_tokens = 20000);
    train = mr_dataset_pad_sequences(train, 80);
    mr_dataset *held_out = mr_dataset_split(all, 0.2, .validation = true);
    held_out = mr_dataset_prepare(held_out, mr_dataset_preprocessing(train));

    mr_model *model = branching_lstm(mr);
    mr_model_compile(model, mr_adam(mr, 0.005), MR_BINARY_CROSSENTROPY, MR_NAMES("accuracy"));
    mr_estimator *estimator = mr_estimator_new(model, .device = argc > 3 ? argv[3] : "cpu:0,cpu:1",
                                               .device_mapping = MR_NUMBERS(0, 1, 1, 0), .accumulate = 8,
                                               .iterations_per_loop = 2); /* 16 batches a loop */
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_shuffle(train), 32),
             .epochs = argc > 2 ? strtol(argv[2], NULL, 10) : 5);
    const mr_scores *scores = mr_evaluate(estimator, .dataset = mr_dataset_batch(held_out, 32));
    if (scores)
        printf("Accuracy on %ld held-out sentences: %.1f%%\n", (long)scores->examples,
               100 * mr_score(scores, "accuracy"));
    return mr_context_finish(mr);
}
