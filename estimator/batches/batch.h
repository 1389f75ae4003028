/* A batch of named arrays, from a dataset or from the caller. */
#ifndef ESTIMATOR_BATCHES_BATCH_H
#define ESTIMATOR_BATCHES_BATCH_H

#include "core/model/model.h"

#include <millrace/iterator.h>

typedef struct batch {
    size_t count;
    const mr_element *element; /* or else: */
    const mr_array *arrays;
} batch;

static inline batch batch_of(const mr_element *element)
{
    return (batch){.count = mr_element_count(element), .element = element};
}

static inline const mr_array *batch_array(const batch *b, size_t index)
{
    return b->element ? mr_element_at(b->element, index) : &b->arrays[index];
}

/* Checks the caller's arrays, and names those without a name after the model's inputs. */
bool batch_of_arrays(arena *memory, const mr_model *model, const mr_array *arrays, size_t count,
                     batch *result);

/* Arrays without data, shaped like the model's inputs. */
bool batch_like_inputs(arena *memory, const mr_model *model, int64_t examples, batch *result);

/* The index of the array "group/name", or of "name" if `group` is NULL; -1 if there is none. */
int batch_find(const batch *b, const char *group, const char *name);

/* "x (32x28x28 uint8), y (32 int64)", in the arena. */
const char *batch_contents(arena *memory, const batch *b);

#endif
