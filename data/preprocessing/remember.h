/* The steps of preprocessing as JSON: how a stage leaves its own, and how they are read back. */
#ifndef DATA_PREPROCESSING_REMEMBER_H
#define DATA_PREPROCESSING_REMEMBER_H

#include "data/engine/dataset.h"

#include <jansson.h>

/* Takes over an object with the "stage" and its options, which is NULL if it could not be made. It goes into
 * the fingerprint, and into mr_dataset_preprocessing unless the stage works on labels. */
void dataset_remember(mr_dataset *self, json_t *entry);

/* How a file of arrays says how they were prepared. As an attribute of the root, it is not taken for an
 * array. */
#define PREPARED_ATTRIBUTE "millrace_prepared"

/* Tells that a source's examples have been through these steps already. NULL is none. */
void dataset_set_prepared(mr_dataset *self, const char *preprocessing);

/* NULL if memory ran out or a string is not UTF-8. */
json_t *json_strings(const char *const *strings, size_t count);

/* The list of steps in a text from mr_dataset_preprocessing, which is empty for NULL. NULL on failure. */
json_t *steps_parse(error_state *error, const char *preprocessing);

/* The reverse, in the arena. */
const char *steps_text(arena *memory, json_t *steps);

bool step_is(const json_t *entry, const char *stage);

/* The first step of a stage, or NULL. */
json_t *steps_find(const json_t *steps, const char *stage);

/* An option of a step, which may be NULL. What is missing is 0 or empty, and a list ends with NULL. */
int step_integer(const json_t *entry, const char *key);
const char *const *step_strings(arena *memory, const json_t *entry, const char *key);

#endif
