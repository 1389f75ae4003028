/* Elements: the records of named arrays that a dataset yields.
 *
 * A model with one input and one output reads "x", "y" and "weight". Others read "inputs/NAME",
 * "labels/NAME" and "weights/NAME", by the names of their inputs and outputs. */
#ifndef MILLRACE_ELEMENT_H
#define MILLRACE_ELEMENT_H

#include <millrace/array.h>

typedef struct mr_element mr_element;

/* The arrays last as long as the element is unchanged. NULL means that there is no such array. */
MR_API size_t mr_element_count(const mr_element *element);
MR_API const mr_array *mr_element_at(const mr_element *element, size_t index);
MR_API const mr_array *mr_element_find(const mr_element *element, const char *name);

/* The pass over the source, counted from 0. For a batch, that of its last example. */
MR_API int64_t mr_element_epoch(const mr_element *element);

/* Where a row of a batch came from, such as a file's path or "data.h5 row 9". An element that is not a
 * batch has row 0 alone. The text lasts as long as the element, and is "" for a row that does not exist. */
MR_API const char *mr_element_origin(const mr_element *element, int64_t row);

/* The text in that row's `id` column, for a table that has one; else NULL. It lasts as long as the element.
 */
MR_API const char *mr_element_id(const mr_element *element, int64_t row);

/* The rest is for the callbacks that make or change an element. */

/* Adds an array, or replaces the one of that name, and returns its zeroed values to fill in. The values
 * that it replaces stay readable until the callback returns. Returns NULL after failing the element. */
MR_API void *mr_element_set(mr_element *element, const char *name, mr_dtype dtype, mr_shape shape);

/* The next number in [0, 1) of a stream that depends only on the seed, stage, example and epoch. */
MR_API double mr_element_random(mr_element *element);

/* Marks the example as bad. The message reaches whoever asks for the element, as MR_CALLBACK_ERROR. */
MR_API void mr_element_fail(mr_element *element, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
