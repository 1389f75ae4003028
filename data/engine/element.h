/* The inside of an element. Functions that fail set the element's own error. */
#ifndef DATA_ENGINE_ELEMENT_H
#define DATA_ENGINE_ELEMENT_H

#include "core/base/array.h"
#include "core/base/random.h"
#include "data/engine/scratch.h"

#include <millrace/dataset.h>

#include <inttypes.h>

/* Which example of which source. */
typedef struct origin {
    const mr_dataset *source;
    int64_t index;
    const mr_dataset *partner; /* the source of the first example that a zip has joined to it, or NULL */
    int64_t partner_index;
} origin;

/* An array whose values are computed only when needed. Embed one in the struct that describes them. */
typedef struct lazy_array {
    int index;         /* in the element; the array's data is NULL meanwhile */
    bool is_read_late; /* the values will have left the caches by then, so they need not enter them */
    bool (*compute)(const struct lazy_array *self, mr_element *element, void *values);
} lazy_array;

/* What was lost of a text, for the log to count. */
enum {
    SHORTFALL_TRUNCATED = 1,
    SHORTFALL_NO_TARGET = 2,
    SHORTFALL_MOSTLY_UNKNOWN = 4,
};

struct mr_element {
    mr_array *arrays; /* their names and values lie in `memory`, or somewhere that outlasts the element */
    int count, capacity;
    scratch memory;
    error_state *error;
    lazy_array *lazy; /* at most one, or NULL */
    random_stream random;
    int64_t epoch;
    const origin *origins;
    int64_t rows; /* of `origins` */
    unsigned shortfalls;
};

/* Empties an element and keeps its memory. */
void element_reset(mr_element *element);

/* Memory that lasts until the element is reset. */
void *element_take(mr_element *element, size_t count, size_t size);

/* Adds a view at the end, whatever its name. */
bool element_append(mr_element *element, const mr_array *array);

/* Adds some views at the end, which are zeroed, and returns the first to fill in. */
mr_array *element_extend(mr_element *element, int count);

/* Adds or replaces an array, and returns its values, which are not zeroed. The name is not copied. */
void *element_add(mr_element *element, const char *name, mr_dtype dtype, mr_shape shape);

bool element_add_label(mr_element *element, int64_t label);

/* Adds a copy of a string, as bytes. The name is not copied. */
bool element_add_text(mr_element *element, const char *name, const char *string);

/* Takes out one of the element's own arrays. Its values stay where they are. */
void element_remove(mr_element *element, const mr_array *array);

/* Appends copies of another element's arrays and their names. */
bool element_append_copies(mr_element *element, const mr_element *from);

/* The array that a transform works on. Fails if there is none, or, for the second, if it is not numbers. */
mr_array *element_need(mr_element *element, const char *name);
mr_array *element_need_numbers(mr_element *element, const char *name);

/* A float32 copy of an array's values, in the element's memory. */
float *element_floats(mr_element *element, const mr_array *array);

/* Computes the lazy array, if there is one, into the element's own memory. */
bool element_materialize(mr_element *element);

/* Computes the lazy array, which there must be, into `values`. */
bool element_materialize_into(mr_element *element, void *values);

/* Like mr_element_origin, for an error: it names the row's partner too. */
const char *element_origin_with_partner(const mr_element *element, int64_t row);

/* In [-1, 1). */
static inline double random_signed(random_stream *draws)
{
    return 2 * random_uniform(draws) - 1;
}

/* The size of an array's values, whose shape is known to be sound. */
static inline size_t array_bytes(const mr_array *array)
{
    size_t bytes = dtype_size(array->dtype);
    for (int axis = 0; axis < array->shape.rank; axis++)
        bytes *= (size_t)array->shape.dims[axis];
    return bytes;
}

/* Whether a name is "x" or starts with "inputs/". */
bool is_input_name(const char *name);

/* Weights that are false for the pixels that neither the loss nor any metric counts. */
#define COUNTED_PIXELS_NAME "weights/counted_pixels"

/* Whether it is "weight" or starts with "weights/"; and whether it is that, "y" or starts with "labels/". */
bool is_weight_name(const char *name);
bool is_label_name(const char *name);

/* Whether two arrays have the same name, type and shape. */
bool arrays_alike(const mr_array *a, const mr_array *b);

/* Sets `count` values of any type to one number. */
void values_fill(void *values, mr_dtype dtype, size_t count, double number);

#endif
