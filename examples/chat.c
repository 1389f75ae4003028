/* Tunes a language model, such as HuggingFaceTB/SmolLM2-135M-Instruct, on JSON Lines of chats with LoRA. Then
 * it prints its reply to a message as that is generated. */
#include <millrace/millrace.h>

#include <stdio.h>

static bool print(const char *piece, size_t length, void *stream)
{
    return fwrite(piece, 1, length, stream) == length && fflush(stream) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return fputs("usage: chat MODEL CHATS.jsonl OUT/ MESSAGE\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_model *model = mr_model_load(mr, argv[1]);
    mr_model_add_lora(model, .rank = 8);

    const char *preprocessing = mr_model_preprocessing(model);
    mr_dataset *chats =
        mr_dataset_prepare(mr_dataset_open(mr, argv[2], .preprocessing = preprocessing), preprocessing);
    mr_estimator *estimator = mr_estimator_new(model, .accumulate = 2);
    mr_train(estimator, .dataset = mr_dataset_batch(mr_dataset_shuffle(chats), 4), .epochs = 3);
    mr_model_save(model, argv[3]); /* with the adapters merged */

    if (mr_generate(estimator, argv[4], .chat = true, .max_new_tokens = 100, .on_text = print,
                    .user_data = stdout))
        putchar('\n');
    return mr_context_finish(mr);
}
