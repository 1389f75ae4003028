/* The arguments of a sound call of any public function. */
#ifndef TESTS_API_ARGUMENTS_H
#define TESTS_API_ARGUMENTS_H

#include "tests/api/api.h"
#include "tests/api/samples.h"

/* Whether a name fits one of the shell patterns in "a|b*". */
bool name_matches(const char *patterns, const char *name);

/* Whether the field is a handle, or a list of them. */
bool field_is_handle(const api_field *field);

/* A field's type without its first "const". */
const char *field_type(const api_field *field);

/* Has only what the call needs. It lasts as long as the samples' memory. */
char *sound_arguments(samples *from, const api_function *function);

#endif
