/* Preprocessing as JSON: how a transform leaves its entry, and how the entries are read back. */
#ifndef DATA_PREPROCESSING_REMEMBER_H
#define DATA_PREPROCESSING_REMEMBER_H

#include "data/engine/dataset.h"

#include <jansson.h>

/* Takes over an object with the "stage" and its options, which is NULL if it could not be made. It goes into
 * the fingerprint, and into mr_dataset_preprocessing unless the transform works on labels. */
void dataset_remember(mr_dataset *self, json_t *entry);

/* How a file of arrays says how they were prepared. As an attribute of the root, it is not taken for an
 * array. */
#define PREPARED_ATTRIBUTE "millrace_prepared"

/* Tells that a source's examples have been through these transforms already. NULL is none. */
void dataset_set_prepared(mr_dataset *self, const char *preprocessing);

/* NULL if memory ran out or a string is not UTF-8. */
json_t *json_strings(const char *const *strings, size_t count);

/* The transforms in a text from mr_dataset_preprocessing, of which NULL has none. NULL on failure. */
json_t *remembered_parse(error_state *error, const char *preprocessing);

/* The same for a look at them: a tokenizer's "files", which take long to parse, are only a hash of their
 * text. */
json_t *remembered_skim(error_state *error, const char *preprocessing);

/* The reverse of parsing, in the arena. */
const char *remembered_text(arena *memory, json_t *transforms);

bool remembered_is(const json_t *entry, const char *transform);

/* The first entry for a transform, or NULL. */
json_t *remembered_find(const json_t *transforms, const char *transform);

/* Of the names and texts in an entry's "files", in whatever order. */
uint64_t remembered_hash_files(const json_t *entry);

/* An option of a transform, which may be NULL. What is missing is 0 or empty, and a list ends with NULL. */
int remembered_integer(const json_t *entry, const char *key);
const char *const *remembered_strings(arena *memory, const json_t *entry, const char *key);

#endif
