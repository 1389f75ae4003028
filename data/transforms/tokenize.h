/* Turning sentences into token ids. */
#ifndef DATA_TRANSFORMS_TOKENIZE_H
#define DATA_TRANSFORMS_TOKENIZE_H

#include "data/preprocessing/remember.h"

#include <millrace/preprocessing.h>
#include <millrace/sequences.h>

/* Each returns NULL on failure, and accepts that NULL. */

/* The stage that mr_dataset_prepare adds to texts for which nothing is remembered. */
mr_dataset *tokenize_learning(mr_dataset *input, const mr_dataset_prepare_options *options);

/* The stage of a remembered entry. */
mr_dataset *tokenize_again(mr_dataset *input, const json_t *entry);

/* Fails if `tokens`, which may be NULL, are not those of the remembered transforms. */
bool tokenize_check_rules(mr_dataset *dataset, const json_t *transforms, const char *tokens);

/* For a model whose `preprocessing` splits as Keras does: the dataset with that vocabulary in place of one
 * that was learned by the default rules. So a program written for release 1.0, where Keras's rules were the
 * default, goes on with its model. In any other case it is the dataset itself. */
mr_dataset *tokenize_follow_model(mr_dataset *dataset, const char *preprocessing);

#endif
