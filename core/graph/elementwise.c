/* Elementwise operations, which broadcast their inputs to one shape. */
#include "core/graph/graph.h"
#include "core/graph/scalars.h"

#include <math.h>

/* Widens `shape` to cover x too. A clash is left for mr_op_broadcast_to to report. */
static mr_shape widen(mr_shape shape, const mr_tensor *x)
{
    mr_shape other = mr_tensor_shape(x);
    mr_shape longer = shape.rank >= other.rank ? shape : other;
    mr_shape shorter = shape.rank >= other.rank ? other : shape;
    int64_t *aligned = longer.dims + longer.rank - shorter.rank;
    for (int axis = 0; axis < shorter.rank; axis++)
        aligned[axis] = aligned[axis] == 1 ? shorter.dims[axis] : aligned[axis];
    return longer;
}

mr_tensor *op_map(scalar_operation op, mr_dtype dtype, mr_tensor **inputs, size_t count)
{
    mr_shape shape = {0};
    for (size_t i = 0; i < count; i++)
        shape = widen(shape, inputs[i]);
    for (size_t i = 0; i < count; i++)
        inputs[i] = mr_op_broadcast_to(inputs[i], shape);
    mr_tensor *self = tensor_new(OP_MAP, shape, inputs, count);
    if (self) {
        self->scalar = op;
        self->dtype = dtype;
    }
    return self;
}

mr_tensor *op_copy(mr_tensor *x)
{
    mr_dtype dtype = mr_tensor_dtype(x);
    return op_map(SCALAR_COPY, dtype_is_float(dtype) ? MR_FLOAT32 : dtype, TENSORS(x));
}

static mr_tensor *is_a_number(mr_tensor *integers)
{
    return op_map(SCALAR_EQUAL_INTEGERS, MR_BOOL, TENSORS(integers, integers));
}

static bool may_be_no_number(const mr_tensor *integers)
{
    return integers && integers->base->op != OP_VARIABLE && integers->base->op != OP_CONSTANT;
}

/* A value that has left the range of int32 is compared as a float. */
static mr_tensor *compare_integers(scalar_operation op, mr_tensor *a, mr_tensor *b)
{
    mr_tensor *exact = op_map(scalar_row_of(op)->counterpart, MR_BOOL, TENSORS(a, b));
    if (!may_be_no_number(a) && !may_be_no_number(b))
        return exact;
    mr_tensor *floats[] = {op_as_float(a), NULL};
    floats[1] = op_as_float(b);
    mr_tensor *estimate = op_map(op, MR_BOOL, floats, COUNT_OF(floats));
    mr_tensor *fits = is_a_number(a);
    fits = mr_op_multiply(fits, is_a_number(b));
    return op_map(SCALAR_WHERE, MR_BOOL, TENSORS(fits, exact, estimate));
}

static mr_tensor *integer_where(mr_tensor *condition, mr_tensor *a, mr_tensor *b)
{
    return op_map(SCALAR_WHERE, MR_INT32, TENSORS(condition, a, b));
}

mr_tensor *op_on_integers(scalar_operation op, mr_tensor *const *inputs)
{
    const scalar_row *row = scalar_row_of(op);
    mr_tensor *a = inputs[0];
    switch (op) {
    case SCALAR_COPY:
    case SCALAR_FLOOR:
    case SCALAR_FROM_INTEGER:
        return op_copy(a);
    case SCALAR_NEGATIVE:
        return mr_op_subtract(mr_op_scalar(a, 0), a);
    case SCALAR_ABS:
        return mr_op_maximum(a, mr_op_negative(a));
    case SCALAR_MAXIMUM:
        return integer_where(mr_op_less(a, inputs[1]), inputs[1], a);
    case SCALAR_MINIMUM:
        return integer_where(mr_op_less(inputs[1], a), inputs[1], a);
    case SCALAR_WHERE:
        return integer_where(a, inputs[1], inputs[2]);
    default:
        if (row->compares)
            return compare_integers(op, a, inputs[1]);
        return row->counterpart ? op_map(row->counterpart, MR_INT32, TENSORS(a, inputs[1])) : NULL;
    }
}

/* If some are int32 and the others are bools or whole scalars, gives them all as int32. */
static bool take_as_integers(mr_tensor *const *inputs, size_t count, mr_tensor **integers)
{
    bool has_integers = false;
    for (size_t i = 0; i < count; i++)
        has_integers |= mr_tensor_dtype(inputs[i]) == MR_INT32;
    for (size_t i = 0; has_integers && i < count; i++) {
        mr_tensor *x = inputs[i];
        bool is_float = dtype_is_float(mr_tensor_dtype(x));
        if (!x || (is_float && (x->base->op != OP_CONSTANT || tensor_size(x->base) > 1)) ||
            !(integers[i] = op_exact_integers(x)))
            return false;
    }
    return has_integers;
}

/* A product is a float even of integers, since it soon leaves their range. */
static mr_tensor *map(scalar_operation op, mr_tensor **inputs, size_t count)
{
    size_t first = op == SCALAR_WHERE;
    mr_tensor *integers[3] = {first ? op_as_float(inputs[0]) : NULL};
    bool may_be_whole =
        op != SCALAR_MULTIPLY && take_as_integers(inputs + first, count - first, integers + first);
    mr_tensor *whole = may_be_whole ? op_on_integers(op, integers) : NULL;
    if (whole)
        return whole;
    for (size_t i = 0; i < count; i++)
        inputs[i] = op_as_float(inputs[i]);
    return op_map(op, scalar_row_of(op)->compares ? MR_BOOL : MR_FLOAT32, inputs, count);
}

#define UNARY(name, op) \
    mr_tensor *name(mr_tensor *x) \
    { \
        return map(op, TENSORS(x)); \
    }
#define BINARY(name, op) \
    mr_tensor *name(mr_tensor *a, mr_tensor *b) \
    { \
        return map(op, TENSORS(a, b)); \
    }

UNARY(mr_op_negative, SCALAR_NEGATIVE)
UNARY(mr_op_abs, SCALAR_ABS)
UNARY(mr_op_floor, SCALAR_FLOOR)
UNARY(mr_op_sqrt, SCALAR_SQRT)
UNARY(op_rsqrt, SCALAR_RSQRT)
UNARY(mr_op_exp, SCALAR_EXP)
UNARY(mr_op_log, SCALAR_LOG)
UNARY(mr_op_log1p, SCALAR_LOG1P)
UNARY(mr_op_sin, SCALAR_SIN)
UNARY(mr_op_cos, SCALAR_COS)
UNARY(mr_op_tanh, SCALAR_TANH)
UNARY(mr_op_erf, SCALAR_ERF)
UNARY(op_gelu, SCALAR_GELU)
BINARY(mr_op_add, SCALAR_ADD)
BINARY(mr_op_subtract, SCALAR_SUBTRACT)
BINARY(mr_op_multiply, SCALAR_MULTIPLY)
BINARY(mr_op_divide, SCALAR_DIVIDE)
BINARY(mr_op_maximum, SCALAR_MAXIMUM)
BINARY(mr_op_minimum, SCALAR_MINIMUM)
BINARY(mr_op_less, SCALAR_LESS)
BINARY(mr_op_less_equal, SCALAR_LESS_EQUAL)
BINARY(mr_op_equal, SCALAR_EQUAL)

mr_tensor *mr_op_where(mr_tensor *condition, mr_tensor *a, mr_tensor *b)
{
    return map(SCALAR_WHERE, TENSORS(condition, a, b));
}

/* x^2, x^3 or x^4. Like any power it stays float32, since it would soon leave float16's range. */
static mr_tensor *multiply_out(mr_tensor *x, int exponent)
{
    graph *g = x->graph;
    mr_dtype precision = g->precision;
    g->precision = MR_FLOAT32;
    mr_tensor *square = mr_op_square(x);
    mr_tensor *power = exponent == 2 ? square : mr_op_multiply(square, exponent == 3 ? x : square);
    g->precision = precision;
    return power;
}

mr_tensor *mr_op_power(mr_tensor *a, mr_tensor *b)
{
    bool is_known = a && b && a->graph == b->graph && b->base->op == OP_CONSTANT && !b->shape.rank &&
                    tensor_size(b->base) == 1 && b->dtype == MR_FLOAT32;
    float exponent = is_known ? *b->base->values : 0;
    if (is_known && (exponent == 2 || exponent == 3 || exponent == 4))
        return multiply_out(a, (int)exponent);
    return map(SCALAR_POWER, TENSORS(a, b));
}

mr_tensor *mr_op_sigmoid(mr_tensor *x)
{
    x = op_as_float(x);
    mr_tensor *self = map(SCALAR_SIGMOID, TENSORS(x));
    if (self)
        self->logits = x;
    return self;
}

mr_tensor *op_round_stochastically(mr_tensor *x, mr_tensor *seed, mr_dtype dtype)
{
    if (!dtype_is_narrow(dtype))
        return x;
    x = map(dtype == MR_FLOAT16 ? SCALAR_DITHER_FLOAT16 : SCALAR_DITHER_BFLOAT16, TENSORS(x, seed));
    return mr_op_cast(x, dtype);
}

mr_tensor *mr_op_sign(mr_tensor *x)
{
    mr_tensor *zero = mr_op_scalar(x, 0);
    mr_tensor *positive = mr_op_less(zero, x);
    mr_tensor *sign = mr_op_subtract(positive, mr_op_less(x, zero));
    return mr_tensor_dtype(x) == MR_INT32 ? sign : mr_op_where(mr_op_equal(x, x), sign, x);
}

mr_tensor *mr_op_square(mr_tensor *x)
{
    return mr_op_multiply(x, x);
}

/* max(0, x) + log(1 + exp(-|x|)), with the ties at 0 broken so that the slope there is 1/2. */
mr_tensor *op_softplus(mr_tensor *x)
{
    mr_tensor *tail = mr_op_log1p(mr_op_exp(mr_op_minimum(x, mr_op_negative(x))));
    return mr_op_add(mr_op_maximum(mr_op_scalar(x, 0), x), tail);
}

mr_tensor *op_divide_or_zero(mr_tensor *a, mr_tensor *b)
{
    /* The divisor is replaced too, so that no NaN appears in the gradient. */
    mr_tensor *quotient = mr_op_divide(a, mr_op_where(b, b, mr_op_scalar(b, 1)));
    return mr_op_where(b, quotient, mr_op_scalar(b, 0));
}

/* Veltkamp's split into two numbers of 12 bits, whose products are exact. */
static void split_in_halves(mr_tensor *x, mr_tensor *halves[2])
{
    mr_tensor *scaled = mr_op_affine(x, 4097, 0);
    halves[0] = mr_op_subtract(scaled, mr_op_subtract(scaled, x));
    halves[1] = mr_op_subtract(x, halves[0]);
}

/* Dekker's product gives the remainder of a first quotient, which corrects it unless it has overflowed. */
mr_tensor *op_divide_precisely(mr_tensor *a, mr_tensor *b)
{
    mr_tensor *quotient = mr_op_divide(a, b);
    mr_tensor *of_quotient[2], *of_divisor[2];
    split_in_halves(quotient, of_quotient);
    split_in_halves(b, of_divisor);
    mr_tensor *product = mr_op_multiply(quotient, b);
    mr_tensor *excess = product;
    for (int i = 0; i < 4; i++)
        excess = mr_op_subtract(excess, mr_op_multiply(of_quotient[i % 2], of_divisor[i / 2]));
    mr_tensor *remainder = mr_op_add(mr_op_subtract(a, product), excess);
    mr_tensor *corrected = mr_op_add(quotient, mr_op_divide(remainder, b));
    return mr_op_where(mr_op_equal(corrected, corrected), corrected, quotient);
}

mr_tensor *mr_op_affine(mr_tensor *x, double scale, double offset)
{
    if (scale != 1)
        x = mr_op_multiply(x, mr_op_scalar(x, scale));
    return offset != 0 ? mr_op_add(x, mr_op_scalar(x, offset)) : x;
}

/* Asks the result, not the input, whether it was clipped, so that the input need not be kept. */
static mr_tensor *unless_clipped(const mr_tensor *clip, mr_tensor *result, mr_tensor *upstream)
{
    mr_tensor *lowest = clip->inputs[2];
    mr_tensor *highest = clip->inputs[3];
    mr_tensor *zero = mr_op_scalar(result, 0);
    if (isfinite(*lowest->values))
        upstream = mr_op_where(mr_op_less(lowest, result), upstream, zero);
    if (isfinite(*highest->values))
        upstream = mr_op_where(mr_op_less(result, highest), upstream, zero);
    return upstream;
}

static bool is_from_pooling(const mr_tensor *x, const mr_tensor *gradient)
{
    if (gradient->op != OP_UNPOOL || gradient->inputs[0]->op != OP_POOL_CELLS)
        return false;
    const mr_tensor *images = gradient->inputs[0]->inputs[0];
    return images->base == x->base && images->offset == x->offset && shape_equal(images->shape, x->shape) &&
           tensor_is_contiguous(x) && gradient->precision == x->precision;
}

/* A pooling's gradient reaches only the maxima, so it is enough to ask those, and the result need not be kept
 * either. That is done as a part of the pooling's layer. */
static void clip_gradient(mr_tensor *self, mr_tensor *const *given, mr_tensor **gradients)
{
    mr_tensor *upstream = given[0];
    if (!is_from_pooling(self, upstream)) {
        gradients[1] = unless_clipped(self, self, upstream);
        return;
    }
    mr_tensor *cells = upstream->inputs[0];
    int origin = self->graph->origin;
    self->graph->origin = upstream->origin;
    mr_tensor *passed = unless_clipped(self, cells->inputs[1], upstream->inputs[1]);
    gradients[1] = tensor_apply(OP_UNPOOL, upstream->attributes, TENSORS(cells, passed));
    self->graph->origin = origin;
}

mr_tensor *mr_op_clip(mr_tensor *x, double lowest, double highest)
{
    if (x && !(lowest <= highest && lowest < INFINITY && highest > -INFINITY))
        return tensor_fail(x, "cannot clip to the range from %g to %g", lowest, highest);
    mr_tensor *low = mr_op_scalar(x, lowest);
    mr_tensor *high = mr_op_scalar(x, highest);
    mr_tensor *clipped = isfinite(lowest) ? mr_op_maximum(x, low) : x;
    clipped = isfinite(highest) ? mr_op_minimum(clipped, high) : clipped;
    return op_with_gradient(clip_gradient, TENSORS(clipped, x, low, high));
}

mr_tensor *mr_op_relu(mr_tensor *x)
{
    return mr_op_clip(x, 0, INFINITY);
}
