/* Shapes and number types of arrays. */
#include "core/base/array.h"

#include "core/base/memory.h"
#include "core/base/narrow_floats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

int64_t mr_shape_size(mr_shape shape)
{
    if (shape.rank < 0 || shape.rank > MR_MAX_RANK)
        return -1;
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0 || __builtin_mul_overflow(size, shape.dims[axis], &size) ||
            size > MOST_ARRAY_VALUES)
            return -1;
    return size;
}

bool shape_equal(mr_shape a, mr_shape b)
{
    return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

mr_shape shape_without_first(mr_shape shape)
{
    mr_shape rest = {0};
    for (int axis = 1; axis < shape.rank; axis++)
        rest.dims[rest.rank++] = shape.dims[axis];
    return rest;
}

mr_shape shape_with_first(int64_t first, mr_shape rest)
{
    mr_shape shape = {1, {first}};
    for (int axis = 0; axis < rest.rank && shape.rank < MR_MAX_RANK; axis++)
        shape.dims[shape.rank++] = rest.dims[axis];
    return shape;
}

shape_string shape_text(mr_shape shape)
{
    shape_string result = {"scalar"};
    char *end = result.text;
    for (int axis = 0; axis < shape.rank && axis < MR_MAX_RANK; axis++) {
        const char *times = axis ? "x" : "";
        end += shape.dims[axis] == MR_UNKNOWN ? sprintf(end, "%s?", times)
                                              : sprintf(end, "%s%" PRId64, times, shape.dims[axis]);
    }
    return result;
}

static const struct {
    const char *name;
    size_t size;
    double lowest, highest; /* of integers, as far as a double can tell */
} dtypes[] = {
    [MR_FLOAT32] = {"float32", 4, 0, 0},
    [MR_FLOAT64] = {"float64", 8, 0, 0},
    [MR_FLOAT16] = {"float16", 2, 0, 0},
    [MR_BFLOAT16] = {"bfloat16", 2, 0, 0},
    [MR_INT64] = {"int64", 8, -0x1p63, 0x1p63 - 1024},
    [MR_INT32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [MR_INT16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [MR_INT8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [MR_UINT64] = {"uint64", 8, 0, 0x1p64 - 2048},
    [MR_UINT32] = {"uint32", 4, 0, UINT32_MAX},
    [MR_UINT16] = {"uint16", 2, 0, UINT16_MAX},
    [MR_UINT8] = {"uint8", 1, 0, UINT8_MAX},
    [MR_BOOL] = {"bool", 1, 0, 1},
    [MR_BYTES] = {"bytes", 1, 0, UINT8_MAX},
};

bool dtype_is_valid(mr_dtype dtype)
{
    return (size_t)dtype < COUNT_OF(dtypes);
}

bool dtype_is_float(mr_dtype dtype)
{
    return dtype == MR_FLOAT32 || dtype == MR_FLOAT64 || dtype_is_narrow(dtype);
}

const char *mr_dtype_name(mr_dtype dtype)
{
    return dtype_is_valid(dtype) ? dtypes[dtype].name : "unknown";
}

bool dtype_from_name(const char *name, mr_dtype *dtype)
{
    for (size_t i = 0; name && i < COUNT_OF(dtypes); i++) {
        if (strcmp(name, dtypes[i].name) == 0) {
            *dtype = (mr_dtype)i;
            return true;
        }
    }
    return false;
}

size_t dtype_size(mr_dtype dtype)
{
    return dtypes[dtype].size;
}

double dtype_lowest(mr_dtype dtype)
{
    return dtypes[dtype].lowest;
}

double dtype_highest(mr_dtype dtype)
{
    return dtypes[dtype].highest;
}

static uint16_t to_bfloat16(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((isnan(value) ? bits | 1U << 22 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static uint16_t to_half(double value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (isnan(value) || magnitude >= 65520)
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    /* A fraction that rounds up to the next power of two carries into the exponent, as it should. */
    unsigned units = (unsigned)rint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + 14) << 10) + units));
}

static double load(const void *values, mr_dtype dtype, size_t i)
{
    switch (dtype) {
    case MR_FLOAT32:
        return ((const float *)values)[i];
    case MR_FLOAT64:
        return ((const double *)values)[i];
    case MR_FLOAT16:
        return float_of_half(((const uint16_t *)values)[i]);
    case MR_BFLOAT16:
        return float_of_bfloat16(((const uint16_t *)values)[i]);
    case MR_INT64:
        return (double)((const int64_t *)values)[i];
    case MR_INT32:
        return ((const int32_t *)values)[i];
    case MR_INT16:
        return ((const int16_t *)values)[i];
    case MR_INT8:
        return ((const int8_t *)values)[i];
    case MR_UINT64:
        return (double)((const uint64_t *)values)[i];
    case MR_UINT32:
        return ((const uint32_t *)values)[i];
    case MR_UINT16:
        return ((const uint16_t *)values)[i];
    default:
        return ((const uint8_t *)values)[i];
    }
}

static void store_integer(void *values, mr_dtype dtype, size_t i, double value)
{
    value = isnan(value) ? 0 : fmin(fmax(value, dtypes[dtype].lowest), dtypes[dtype].highest);
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    size_t size = dtypes[dtype].size;
    memcpy((char *)values + i * size, &bits, size); /* the low bytes come first on every supported host */
}

static void store(void *values, mr_dtype dtype, size_t i, double value)
{
    if (dtype == MR_FLOAT32)
        ((float *)values)[i] = (float)value;
    else if (dtype == MR_FLOAT64)
        ((double *)values)[i] = value;
    else if (dtype == MR_FLOAT16)
        ((uint16_t *)values)[i] = to_half(value);
    else if (dtype == MR_BFLOAT16)
        ((uint16_t *)values)[i] = to_bfloat16((float)value);
    else
        store_integer(values, dtype, i, dtype == MR_BOOL ? value != 0 : value);
}

void dtype_convert(void *to, mr_dtype to_type, const void *from, mr_dtype from_type, size_t count)
{
    if (!count)
        return;
    if (to_type == from_type) {
        memcpy(to, from, count * dtype_size(to_type));
    } else if (to_type == MR_FLOAT32 && from_type == MR_UINT8) { /* pixels: worth a loop that vectorizes */
        for (size_t i = 0; i < count; i++)
            ((float *)to)[i] = ((const uint8_t *)from)[i];
    } else {
        for (size_t i = 0; i < count; i++)
            store(to, to_type, i, load(from, from_type, i));
    }
}

double array_value(const mr_array *array, int64_t index)
{
    return load(array->data, array->dtype, (size_t)index);
}

void dtype_swap_bytes(void *values, mr_dtype dtype, size_t count)
{
    size_t size = dtype_size(dtype);
    for (char *value = values; count--; value += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            char byte = value[low];
            value[low] = value[high];
            value[high] = byte;
        }
    }
}

bool floats_are_finite(const float *values, mr_shape shape)
{
    int64_t size = mr_shape_size(shape);
    int finite = 1;
    for (int64_t i = 0; i < size; i++)
        finite &= isfinite(values[i]);
    return finite;
}
