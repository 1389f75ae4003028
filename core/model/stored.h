/* Weights whose values lie in a mapped file, in that file's type and order. */
#ifndef CORE_MODEL_STORED_H
#define CORE_MODEL_STORED_H

#include "core/model/layer.h"
#include "core/storage/mapped_file.h"

typedef struct stored_values {
    mapped_file *file;
    size_t offset;                /* in bytes; it need not be aligned */
    mr_dtype dtype;               /* float32, float16 or bfloat16 */
    int64_t strides[MR_MAX_RANK]; /* in values, for each axis of the weight */
} stored_values;

/* Gives a weight these values. The caller has checked that they lie within the file. */
bool weight_take_stored(weight *changed, const stored_values *stored);

#endif
