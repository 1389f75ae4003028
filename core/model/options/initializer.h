/* Keras's initializers: the first values of weights. */
#ifndef CORE_MODEL_OPTIONS_INITIALIZER_H
#define CORE_MODEL_OPTIONS_INITIALIZER_H

#include "core/base/array.h"
#include "core/base/error.h"

#include <jansson.h>

/* Our name for an initializer given by name or as one of Keras's objects; NULL if we have none like it. */
const char *initializer_name(const json_t *given);

/* The name as a string that lasts, or NULL if it is unknown. */
const char *initializer_find(const char *name);

/* Every name in turn; NULL past the last. */
const char *initializer_at(size_t index);

/* Fills zeroed values. The result depends only on the name, the shape and the key. */
bool initializer_fill(error_state *error, const char *name, mr_shape shape, uint64_t key, float *values);

#endif
