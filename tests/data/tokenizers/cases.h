/* The tiny tokenizers that make_cases.py trains. */
#ifndef TESTS_DATA_TOKENIZERS_CASES_H
#define TESTS_DATA_TOKENIZERS_CASES_H

#include "core/base/text/json.h"
#include "data/tokenizers/tokenizer.h"
#include "tests/support/support.h"

/* A file of this folder, such as "cases/bert.json". */
json_t *case_file(fixture *test, const char *name);

/* NULL, with the fixture's error set, if the case's files are refused. */
tokenizer *case_tokenizer(fixture *test, const json_t *described);

/* The tokenizer of a case such as "bert", which must load. */
tokenizer *sound_tokenizer(fixture *test, const char *name);

/* These must succeed too. */
encoded_text encoded(fixture *test, const tokenizer *self, encoding_request request);
text_span decoded(fixture *test, const tokenizer *self, token_list ids, bool skips_special);

bool ids_equal(token_list a, token_list b);

#endif
