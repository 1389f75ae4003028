/* Arrays in the host's memory: how data enters and leaves Millrace. */
#ifndef MILLRACE_ARRAY_H
#define MILLRACE_ARRAY_H

#include <millrace/api.h>

#define MR_MAX_RANK 8
#define MR_UNKNOWN (-1) /* a size that only the data can tell */

typedef enum mr_dtype {
    MR_FLOAT32,
    MR_FLOAT64,
    MR_FLOAT16,
    MR_INT64,
    MR_INT32,
    MR_INT16,
    MR_INT8,
    MR_UINT64,
    MR_UINT32,
    MR_UINT16,
    MR_UINT8,
    MR_BOOL,     /* one byte, 0 or 1 */
    MR_BYTES,    /* text or a file's contents: a row of bytes that are not numbers */
    MR_BFLOAT16, /* the upper half of a float32 */
} mr_dtype;

typedef struct mr_shape {
    int rank;
    int64_t dims[MR_MAX_RANK];
} mr_shape;

/* MR_SHAPE(28, 28, 1). A scalar's shape is (mr_shape){0}. */
#define MR_SHAPE(...) ((mr_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

/* A view of values in row-major order. It owns neither the name nor the data. */
typedef struct mr_array {
    const char *name;
    mr_dtype dtype;
    mr_shape shape;
    const void *data;
} mr_array;

/* The number of values in a shape; -1 if a size is unknown or the product is absurdly large. */
MR_API int64_t mr_shape_size(mr_shape shape);

/* NumPy's name for a type, such as "float32". */
MR_API const char *mr_dtype_name(mr_dtype dtype);

#endif
