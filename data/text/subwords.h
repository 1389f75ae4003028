/* The transform that applies a pretrained model's tokenizer. */
#ifndef DATA_TEXT_SUBWORDS_H
#define DATA_TEXT_SUBWORDS_H

#include "data/engine/dataset.h"

#include <jansson.h>

/* From its entry in a model's preprocessing. */
mr_dataset *subwords_new(mr_dataset *input, const json_t *entry);

#endif
