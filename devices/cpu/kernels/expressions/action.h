/* What each action of the expression machine does to one vector of x. */
#ifndef DEVICES_CPU_KERNELS_EXPRESSIONS_ACTION_H
#define DEVICES_CPU_KERNELS_EXPRESSIONS_ACTION_H

#include "devices/cpu/kernels/expressions/gaussian.h"
#include "devices/cpu/kernels/kernels.h"
#include "devices/cpu/kernels/vectors/whole.h"

enum {
    PREFETCH_DISTANCE = 4096 /* bytes */
};

/* The vector stands for `lanes` positions, from `offset` in a block whose arguments start here. */
typedef struct places {
    void *first, *second;
    int offset, lanes;
} places;

SPECIALIZED vector function_of_one(int op, vector x)
{
    switch (op) {
    case SCALAR_NEGATIVE:
        return -x;
    case SCALAR_ABS:
        return vector_abs(x);
    case SCALAR_FLOOR:
        return vector_floor(x);
    case SCALAR_SQRT:
        return vector_sqrt(x);
    case SCALAR_RSQRT:
        return vector_rsqrt(x);
    case SCALAR_EXP:
        return vector_exp(x);
    case SCALAR_LOG:
        return vector_log(x);
    case SCALAR_LOG1P:
        return vector_log1p(x);
    case SCALAR_TANH:
        return vector_tanh(x);
    case SCALAR_SIGMOID:
        return vector_sigmoid(x);
    case SCALAR_ERF:
        return vector_erf(x);
    case SCALAR_GELU:
        return vector_gelu(x);
    case SCALAR_GELU_SLOPE:
        return vector_gelu_slope(x);
    case SCALAR_TO_FLOAT16:
        return vector_rounded(x, MR_FLOAT16);
    case SCALAR_TO_BFLOAT16:
        return vector_rounded(x, MR_BFLOAT16);
    case SCALAR_TO_INTEGER:
        return vector_to_integer(x);
    case SCALAR_FROM_INTEGER:
        return vector_from_integer(x);
    default:
        return vector_sinusoid(x, op == SCALAR_COS);
    }
}

SPECIALIZED vector function_of_two(int op, vector a, vector b)
{
    switch (op) {
    case SCALAR_ADD:
        return a + b;
    case SCALAR_SUBTRACT:
        return a - b;
    case SCALAR_MULTIPLY:
        return a * b;
    case SCALAR_DIVIDE:
        return a / b;
    case SCALAR_MAXIMUM:
        return vector_maximum(a, b);
    case SCALAR_MINIMUM:
        return vector_minimum(a, b);
    case SCALAR_LESS:
        return VECTOR_IF(a, LESS, b, vector_of(1), vector_of(0));
    case SCALAR_LESS_EQUAL:
        return VECTOR_IF(a, LESS_EQUAL, b, vector_of(1), vector_of(0));
    case SCALAR_EQUAL:
        return VECTOR_IF(a, EQUAL, b, vector_of(1), vector_of(0));
    case SCALAR_ADD_INTEGERS:
    case SCALAR_SUBTRACT_INTEGERS:
    case SCALAR_MULTIPLY_INTEGERS:
        return integer_arithmetic(op, (vector_int)a, (vector_int)b);
    case SCALAR_LESS_INTEGERS:
    case SCALAR_LESS_EQUAL_INTEGERS:
    case SCALAR_EQUAL_INTEGERS:
        return integer_comparison(op, (vector_int)a, (vector_int)b);
    case SCALAR_DITHER_FLOAT16:
        return vector_dithered(a, b, MR_FLOAT16);
    case SCALAR_DITHER_BFLOAT16:
        return vector_dithered(a, b, MR_BFLOAT16);
    default:
        return vector_power(a, b);
    }
}

SPECIALIZED vector argument_at(const float *start, bool is_uniform, places at)
{
    return is_uniform ? vector_repeating(start) : vector_load_up_to(start + at.offset, at.lanes);
}

SPECIALIZED vector with_argument(int op, vector x, vector given)
{
    return op == SCALAR_INPUT ? given : function_of_two(op, x, given);
}

#define DOUBLE_ACTION_CASE(name, first_op, second_op) \
    case name: \
        return with_argument(second_op, with_argument(first_op, x, first), second);

SPECIALIZED vector function_of_three(int op, vector x, vector first, vector second)
{
    switch (op) {
        EVERY_DOUBLE_ACTION(DOUBLE_ACTION_CASE)
    case ACTION_ADD_PRODUCT:
        return x + first * second;
    case ACTION_GATE:
        return VECTOR_IF(first, LESS, second, x, vector_of(0));
    default:
        return VECTOR_IF(x, EQUAL, vector_of(0), second, first);
    }
}

SPECIALIZED vector calculate(int op, int form, vector x, places at)
{
    if (op != SCALAR_INPUT && op < SCALAR_ADD)
        return function_of_one(op, x);
    vector first = argument_at(at.first, form & FORM_FIRST_UNIFORM, at);
    if (op < SCALAR_WHERE)
        return form & FORM_SWAPPED ? function_of_two(op, first, x) : with_argument(op, x, first);
    return function_of_three(op, x, first, argument_at(at.second, form & FORM_SECOND_UNIFORM, at));
}

SPECIALIZED void prefetch_ahead(const char *start, int bytes)
{
    if (bytes % CACHE_LINE_BYTES == 0)
        __builtin_prefetch(start + bytes + PREFETCH_DISTANCE);
}

/* Returns the new x. */
SPECIALIZED vector act(int op, int form, vector x, places at)
{
    float *floats = (float *)at.first + at.offset;
    uint16_t *narrow = (uint16_t *)at.first + at.offset;
    mr_dtype dtype = form & FORM_BFLOAT16 ? MR_BFLOAT16 : MR_FLOAT16;
    switch (op) {
    case ACTION_SQUARE:
        return x * x;
    case ACTION_LOAD_NARROW:
        return vector_widened(narrow_load_up_to(narrow, at.lanes), dtype);
    case ACTION_LOAD_BOOL:
        return bools_load_up_to((uint8_t *)at.first + at.offset, at.lanes);
    case ACTION_STORE_BOOL:
        bools_store_up_to((uint8_t *)at.first + at.offset, x, at.lanes);
        return x;
    case ACTION_STORE:
        vector_store_up_to(floats, x, at.lanes);
        return x;
    case ACTION_STORE_NARROW:
        narrow_store_up_to(narrow, vector_narrowed(x, dtype), at.lanes);
        return x;
    case ACTION_ROUND_NATIVELY:
        return vector_widened(vector_narrowed_natively(x), MR_BFLOAT16);
    case ACTION_STORE_NATIVELY:
        narrow_store_up_to(narrow, vector_narrowed_natively(x), at.lanes);
        return x;
    case ACTION_ADD_TO:
        vector_store_up_to(floats, vector_load_up_to(floats, at.lanes) + x, at.lanes);
        return x;
    case ACTION_MAXIMIZE:
        vector_store_up_to(floats, vector_largest(vector_load_up_to(floats, at.lanes), x), at.lanes);
        return x;
    case ACTION_PREFETCH:
        prefetch_ahead(at.first, at.offset * (form & FORM_NARROW ? 2 : 4));
        return x;
    default:
        return calculate(op, form, x, at);
    }
}

#endif
