/* The transform that applies a pretrained model's tokenizer. */
#include "data/text/subwords.h"

mr_dataset *subwords_new(mr_dataset *input, const json_t *entry)
{
    (void)entry;
    return dataset_refuse(input, "pretrained tokenizers are not built yet");
}
