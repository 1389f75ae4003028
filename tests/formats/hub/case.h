/* The tiny pretrained models in cases/, which make_cases.py wrote with their libraries' answers. */
#ifndef TESTS_FORMATS_HUB_CASE_H
#define TESTS_FORMATS_HUB_CASE_H

#include "tests/support/support.h"

#include "core/base/text/json.h"
#include "formats/hub/safetensors.h"

enum {
    CASE_EXAMPLES = 6
};

/* A model's folder or a table, in cases/. */
const char *case_path(fixture *test, const char *name);
mr_model *case_load(fixture *test, const char *name);

/* A copy of a model's folder that a test may change. It replaces the last one. */
const char *case_copy(fixture *test, const char *name);

/* The same, with these keys of config.json replaced. They are JSON with ' for ". */
const char *case_copy_with(fixture *test, const char *name, const char *keys);

/* For json_decref. */
json_t *case_answers(fixture *test, const char *name);
json_t *read_json(fixture *test, const char *folder, const char *name);

/* Writes a file of a folder, with " for each '. */
void write_quoted(fixture *test, const char *folder, const char *name, const char *content);

/* A table's examples in order, prepared for the model. */
mr_dataset *case_batches(fixture *test, mr_model *model, const char *table, int64_t batch_size);

typedef LIST(float) float_list;

float_list floats_of_json(fixture *test, const json_t *numbers);
float_list case_predict(fixture *test, mr_estimator *estimator, mr_dataset *batches);

/* All of a model's weights, one after another. */
float_list all_weights(fixture *test, mr_model *model);

/* Saves the model in the scratch folder, under a name that ends with "/", and lists its tensors. */
file_tensors saved_tensors(fixture *test, mr_model *model, const char *name);
file_tensors folder_tensors(fixture *test, const char *folder);

/* NULL if there is none. */
const file_tensor *find_tensor(file_tensors tensors, const char *name);
float_list tensor_floats(fixture *test, const file_tensor *tensor);

#endif
