/* Texts in the command: those that come without a table, and their batching by length. */
#ifndef CLI_SENTENCES_H
#define CLI_SENTENCES_H

#include "source.h"

/* What predict takes from --sentence, a text file or standard input, for a model with this preprocessing.
 * NULL on failure, and with no error for another kind of source or another command. */
mr_dataset *sentences_open(mr_context *mr, const flags *given, const char *path, const char *preprocessing);

/* The batches of --bucket. Fails unless the data is token ids and the model takes any length. */
mr_dataset *sentences_bucket(mr_context *mr, mr_dataset *data, source_defaults model, int64_t batch_size,
                             bool drops_remainder);

#endif
