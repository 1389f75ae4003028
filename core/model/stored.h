/* Weights whose values lie in a mapped file, in that file's type and order, and reading any weight's values.
 *
 * A weight's `stored` is set for exactly as long as it has the file's values: weight_storage clears it. */
#ifndef CORE_MODEL_STORED_H
#define CORE_MODEL_STORED_H

#include "core/model/layer.h"
#include "core/storage/mapped_file.h"

typedef struct stored_values {
    mapped_file *file;
    size_t offset;                /* in bytes; it need not be aligned */
    mr_dtype dtype;               /* float32, float16 or bfloat16 */
    int64_t strides[MR_MAX_RANK]; /* in values, for each axis of the weight; none is negative */
} stored_values;

/* Gives a weight these values, without reading them. The caller has checked that they lie within the file. */
bool weight_take_stored(weight *changed, const stored_values *stored);

/* Whether values of this shape lie within the file. */
bool stored_values_fit(const stored_values *stored, mr_shape shape);

/* Tells the view from others of its file, whose content it leaves out. */
uint64_t weight_view_hash(const weight *w);

/* Whether the file's bytes still stand for the weight: it has not changed, and has no adapter to merge. */
static inline bool weight_is_as_stored(const weight *w)
{
    return w->stored && !w->adapter;
}

/* Gives a weight that is stored its float32 `values` too, unless it has them. It stays stored. */
bool weight_expand(weight *w);

/* Lets the system take a stored weight's pages out of this process. They come back when they are read. */
void weight_release_pages(const weight *w);

/* Copies the current values of a weight, after model_fetch and model_initialize, and keeps nothing. */
void weight_read(const weight *w, bool merges_adapter, float *values);

/* The same values where they lie, if they do, or else in the arena. NULL if memory ran out. */
const float *weight_floats(arena *memory, const weight *w, bool merges_adapter);

#endif
