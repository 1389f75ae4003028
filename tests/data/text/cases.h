/* The tokenizers and the expected tokens that make_cases.py has written. */
#ifndef TESTS_DATA_TEXT_CASES_H
#define TESTS_DATA_TEXT_CASES_H

#include "tests/data/samples.h"

#include "core/base/text/json.h"

/* A member of the file. Release it with json_decref. */
json_t *cases_read(fixture *test, const char *key);

/* Preprocessing as a loaded model has it. In the decoder's vocabulary, a byte's id is its value and "</s>" is
 * 260. Its `chat_template` is the name of one in the file, a template itself, or NULL. */
const char *encoder_preprocessing(fixture *test, int length);
const char *decoder_preprocessing(fixture *test, int length, const char *chat_template);

/* The same with one option of its entry set, which it takes over, or removed if that is NULL. */
const char *with_option(fixture *test, const char *preprocessing, const char *key, json_t *value);

/* Writes a file, opens it and prepares it. */
mr_dataset *prepared_file(fixture *test, const char *name, const char *contents, const char *preprocessing);

/* As JSON Lines, a case's "line" gives its "arrays", followed only by zeros. */
void assert_case(fixture *test, const json_t *one, const char *preprocessing);

#endif
