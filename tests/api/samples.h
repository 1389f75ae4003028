/* A sound value for each kind of handle, list and callback that a public function takes. */
#ifndef TESTS_API_SAMPLES_H
#define TESTS_API_SAMPLES_H

#include "tests/support/support.h"

/* A context, and those of its handles that exist only during a callback. */
typedef struct samples {
    mr_context *mr;
    mr_builder *builder;
    mr_run *run;
    mr_element *element;
    mr_symbol *input;
    arena *memory;
} samples;

/* Puts the files that sound calls read into the scratch folder, and makes that the current folder. */
void samples_write_files(fixture *test);

/* Writes the sample of this name, which is usually a type's, as a pointer. False if there is none. */
bool sample_make(samples *self, const char *name, void *pointer);

/* Calls a layer, or reads from a dataset, since some of their options can only be checked then. */
bool sample_use(samples *self, const char *type, const void *handle);

/* Calls `action` from inside a callback if a sample of this type needs one, and else at once. */
void samples_enter(samples *self, const char *type, void (*action)(void *data), void *data);

#endif
