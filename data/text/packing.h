/* Packing documents into sequences of one length, for a language model. */
#ifndef DATA_TEXT_PACKING_H
#define DATA_TEXT_PACKING_H

#include "data/engine/dataset.h"
#include "data/text/text_model.h"

/* Tokenizes an epoch of the input now, and keeps the ids. Every token but the first is a target once. */
mr_dataset *packing_new(mr_dataset *input, const text_model *model, int length);

#endif
