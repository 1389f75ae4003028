/* The types of tensors: casts, and the conversions that operations make unasked.
 *
 * Ids must never be rounded on their way to a table. So a float that came from whole numbers can be asked for
 * them again, and the arithmetic in between is then repeated in int32. */
#include "core/graph/scalars.h"
#include "core/graph/table.h"

#include <math.h>

static bool is_where(const mr_tensor *x)
{
    return x->op == OP_MAP && x->scalar == SCALAR_WHERE;
}

/* The inputs of x in the other type, but for a condition. NULL if one has no such values. */
static mr_tensor **converted_inputs(mr_tensor *x, mr_tensor *(*convert)(mr_tensor *))
{
    mr_tensor **inputs = arena_copy(&x->graph->memory, x->inputs, x->input_count, sizeof *inputs);
    for (size_t i = is_where(x); inputs && i < x->input_count; i++)
        if (!(inputs[i] = convert(inputs[i])))
            return NULL;
    return inputs;
}

static mr_tensor *replayed_as(mr_tensor *x, mr_tensor *const *inputs, mr_dtype dtype)
{
    mr_tensor *self = inputs ? tensor_replay(x->graph, x, inputs) : NULL;
    if (self)
        self->dtype = dtype;
    return self;
}

/* What is only moved is converted first, so that the host may never have to make an int32 of it. Arithmetic
 * that has left the range of int32 is done again in floats. */
static mr_tensor *find_floats(mr_tensor *x)
{
    if (x->op == OP_IDENTITY)
        return op_as_float(x->inputs[0]);
    if (tensor_is_kind(x, KIND_VIEW) || tensor_is_kind(x, KIND_COPIES) || tensor_is_copy(x) || is_where(x))
        return replayed_as(x, converted_inputs(x, op_as_float), MR_FLOAT32);
    mr_tensor *nearest = op_map(SCALAR_FROM_INTEGER, MR_FLOAT32, TENSORS(x));
    if (x->op != OP_MAP || x->input_count != 2)
        return nearest;
    mr_tensor **floats = converted_inputs(x, op_as_float);
    mr_tensor *estimate =
        floats ? op_map(scalar_row_of(x->scalar)->counterpart, MR_FLOAT32, floats, 2) : NULL;
    return mr_op_where(mr_op_equal(nearest, nearest), nearest, estimate);
}

mr_tensor *op_as_float(mr_tensor *x)
{
    if (mr_tensor_dtype(x) != MR_INT32)
        return x;
    if (!x->counterpart && (x->counterpart = find_floats(x)) && !x->counterpart->counterpart)
        x->counterpart->counterpart = x;
    return x->counterpart;
}

static mr_tensor *whole_constant(mr_tensor *x)
{
    size_t count = (size_t)tensor_size(x);
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(x->values[i]) < 0x1p31F) || x->values[i] != floorf(x->values[i]))
            return NULL;
    int32_t *integers = memory_allocate(x->graph->memory.error, count, sizeof *integers);
    if (!integers)
        return NULL;
    dtype_convert(integers, MR_INT32, x->values, MR_FLOAT32, count);
    mr_tensor *self = graph_integers(x->graph, x->shape, integers);
    memory_free(integers);
    return self;
}

static mr_tensor *find_integers(mr_tensor *x)
{
    if (x->op == OP_IDENTITY)
        return op_exact_integers(x->inputs[0]);
    if (tensor_is_kind(x, KIND_VIEW) || tensor_is_kind(x, KIND_COPIES))
        return replayed_as(x, converted_inputs(x, op_exact_integers), MR_INT32);
    if (x->dtype == MR_BOOL)
        return op_map(SCALAR_TO_INTEGER, MR_INT32, TENSORS(x));
    if (x->op == OP_CONSTANT)
        return whole_constant(x);
    mr_tensor **inputs = x->op == OP_MAP ? converted_inputs(x, op_exact_integers) : NULL;
    return inputs ? op_on_integers(x->scalar, inputs) : NULL;
}

mr_tensor *op_exact_integers(mr_tensor *x)
{
    if (!x || mr_tensor_dtype(x) == MR_INT32)
        return x;
    if (!x->counterpart && !x->lacks_counterpart)
        x->counterpart = find_integers(x);
    x->lacks_counterpart = !x->counterpart;
    return x->counterpart;
}

mr_tensor *op_as_integers(mr_tensor *x)
{
    mr_tensor *exact = op_exact_integers(x);
    return exact ? exact : op_map(SCALAR_TO_INTEGER, MR_INT32, TENSORS(x));
}

mr_tensor *graph_integer_variable(mr_tensor *floats, mr_tensor *integers)
{
    if (!floats || !integers)
        return NULL;
    floats->counterpart = integers;
    integers->counterpart = floats;
    return floats;
}

/* Casts */

/* The float32 nearest to a bound of an integer type that is not beyond it. */
static mr_tensor *bound_within(mr_tensor *beside, double bound)
{
    float nearest = (float)bound;
    return mr_op_scalar(beside, fabs((double)nearest) > fabs(bound) ? nextafterf(nearest, 0) : nearest);
}

static mr_tensor *truncated(mr_tensor *x, mr_dtype dtype)
{
    mr_tensor *zero = mr_op_scalar(x, 0);
    x = mr_op_maximum(x, bound_within(x, dtype_lowest(dtype)));
    x = mr_op_minimum(x, bound_within(x, dtype_highest(dtype)));
    mr_tensor *whole = mr_op_floor(mr_op_abs(x));
    mr_tensor *negative = mr_op_subtract(zero, whole);
    return mr_op_where(mr_op_less(x, zero), negative, whole);
}

static mr_tensor *kept_in_range(mr_tensor *integers, mr_dtype dtype)
{
    if (dtype_lowest(dtype) > INT32_MIN)
        integers = mr_op_maximum(integers, mr_op_scalar(integers, dtype_lowest(dtype)));
    if (dtype_highest(dtype) < INT32_MAX)
        integers = mr_op_minimum(integers, mr_op_scalar(integers, dtype_highest(dtype)));
    return integers;
}

/* The result is int32 for every whole type. Those who read it as floats get the type's full range. */
static mr_tensor *as_whole_type(mr_tensor *x, mr_dtype dtype)
{
    x = op_contiguous(x);
    mr_tensor *floats = truncated(op_as_float(x), dtype);
    mr_tensor *exact = op_exact_integers(x);
    mr_tensor *self = exact ? mr_op_stop_gradient(kept_in_range(exact, dtype))
                            : op_map(SCALAR_TO_INTEGER, MR_INT32, TENSORS(floats));
    if (self) {
        self->counterpart = floats;
        floats->counterpart = self;
        self->cast_of = dtype_highest(dtype) >= INT32_MAX && dtype_lowest(dtype) < 0 ? x : NULL;
    }
    return self;
}

static mr_tensor *values_as(mr_tensor *x, mr_dtype dtype)
{
    if (!dtype_is_float(dtype) && dtype != MR_BOOL)
        return as_whole_type(x, dtype);
    x = op_as_float(x);
    if (dtype_is_narrow(dtype))
        return op_map(scalar_rounding(dtype), dtype, TENSORS(x));
    if (dtype != MR_BOOL)
        return op_map(SCALAR_COPY, MR_FLOAT32, TENSORS(x));
    mr_tensor *zero = mr_op_scalar(x, 0);
    return mr_op_equal(mr_op_equal(x, zero), zero);
}

mr_tensor *mr_op_cast(mr_tensor *x, mr_dtype dtype)
{
    if (!x)
        return NULL;
    if (!dtype_is_valid(dtype) || dtype == MR_BYTES)
        return tensor_fail(x, "cannot cast to %s, which is not a type of numbers", mr_dtype_name(dtype));
    return tensor_declared(values_as(x, dtype), dtype);
}

mr_tensor *tensor_declared(mr_tensor *x, mr_dtype dtype)
{
    if (x) {
        x->is_cast = true;
        x->cast_to = dtype;
    }
    return x;
}
