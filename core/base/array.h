/* Shapes and number types of arrays. */
#ifndef CORE_BASE_ARRAY_H
#define CORE_BASE_ARRAY_H

#include <millrace/array.h>

/* The most values that one array may hold. */
#define MOST_ARRAY_VALUES ((int64_t)1 << 40)

bool shape_equal(mr_shape a, mr_shape b);

/* The shape of one row of a batch, and the shape of a batch of such rows (the rank must leave room). */
mr_shape shape_without_first(mr_shape shape);
mr_shape shape_with_first(int64_t first, mr_shape rest);

/* For messages: `shape_text(shape).text` is "32x28x28", "?x10" or "scalar". */
typedef struct shape_string {
    char text[MR_MAX_RANK * 21 + 1];
} shape_string;
shape_string shape_text(mr_shape shape);

bool dtype_is_valid(mr_dtype dtype);
bool dtype_is_float(mr_dtype dtype);
bool dtype_from_name(const char *name, mr_dtype *dtype);
size_t dtype_size(mr_dtype dtype);

/* Whether it is one of the two 16-bit floating-point types. */
static inline bool dtype_is_narrow(mr_dtype dtype)
{
    return dtype == MR_FLOAT16 || dtype == MR_BFLOAT16;
}

/* The range of an integer type. */
double dtype_lowest(mr_dtype dtype);
double dtype_highest(mr_dtype dtype);

/* Converts `count` aligned values. A float becomes an integer by dropping its fraction, and a value outside
 * the target's range becomes the nearest inside it. MR_BYTES counts as MR_UINT8. */
void dtype_convert(void *to, mr_dtype to_type, const void *from, mr_dtype from_type, size_t count);

/* One of an array's numbers, counted along all its axes. */
double array_value(const mr_array *array, int64_t index);

/* Turns big-endian values into little-endian ones, or back. */
void dtype_swap_bytes(void *values, mr_dtype dtype, size_t count);

bool floats_are_finite(const float *values, mr_shape shape);

#endif
