/* Turning sentences into token ids. */
#ifndef DATA_TRANSFORMS_TOKENIZE_H
#define DATA_TRANSFORMS_TOKENIZE_H

#include <millrace/sequences.h>

/* As mr_dataset_tokenize. If it learns a vocabulary and `most_length` is not 0, the default length is the
 * longest sentence's, up to that. */
mr_dataset *tokenize_new(const mr_dataset_tokenize_options *options, int most_length);

#endif
