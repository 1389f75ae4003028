/* The Operation layer's arithmetic, comparisons and reductions. */
#include "core/layers/operation/operation.h"

#include <math.h>

static mr_tensor *reciprocal(mr_tensor *x)
{
    return mr_op_divide(mr_op_scalar(x, 1), x);
}

static mr_tensor *logical_not(mr_tensor *x)
{
    return mr_op_equal(x, mr_op_scalar(x, 0));
}

static mr_tensor *approximate_gelu(mr_tensor *x)
{
    mr_tensor *inner = mr_op_multiply(x, mr_op_affine(mr_op_square(x), 0.044715, 1));
    return mr_op_multiply(x,
                          mr_op_affine(mr_op_tanh(mr_op_affine(inner, M_2_SQRTPI * M_SQRT1_2, 0)), 0.5, 0.5));
}

static mr_tensor *squared_difference(mr_tensor *a, mr_tensor *b)
{
    return mr_op_square(mr_op_subtract(a, b));
}

static mr_tensor *greater(mr_tensor *a, mr_tensor *b)
{
    return mr_op_less(b, a);
}

static mr_tensor *greater_equal(mr_tensor *a, mr_tensor *b)
{
    return mr_op_less_equal(b, a);
}

static mr_tensor *not_equal(mr_tensor *a, mr_tensor *b)
{
    return logical_not(mr_op_equal(a, b));
}

static mr_tensor *logical_and(mr_tensor *a, mr_tensor *b)
{
    return mr_op_cast(mr_op_where(a, b, a), MR_BOOL);
}

static mr_tensor *logical_or(mr_tensor *a, mr_tensor *b)
{
    return mr_op_cast(mr_op_where(a, a, b), MR_BOOL);
}

static mr_tensor *logical_xor(mr_tensor *a, mr_tensor *b)
{
    return not_equal(logical_not(a), logical_not(b));
}

static mr_tensor *leaky_relu(mr_tensor *x, mr_tensor *slope)
{
    mr_tensor *below = mr_op_multiply(x, slope);
    return mr_op_where(mr_op_less(mr_op_scalar(x, 0), x), x, below);
}

static mr_tensor *where(const operation_call *call)
{
    return mr_op_where(call->operands[0], call->operands[1], call->operands[2]);
}

static mr_tensor *clip(const operation_call *call)
{
    return mr_op_maximum(mr_op_minimum(call->operands[0], call->operands[2]), call->operands[1]);
}

static mr_tensor *cast(const operation_call *call)
{
    mr_dtype dtype;
    if (!call->options->dtype || !dtype_from_name(call->options->dtype, &dtype))
        return builder_fail(call->builder, "cast needs a dtype such as \"int32\" or \"float16\"");
    return mr_op_cast(call->operands[0], dtype);
}

static mr_tensor *zeros_like(const operation_call *call)
{
    return op_filled(call->operands[0], 0, call->operands[0]->shape);
}

static mr_tensor *ones_like(const operation_call *call)
{
    return mr_op_affine(zeros_like(call), 1, 1);
}

bool operation_has_one_axis(const operation_call *call)
{
    return call->options->axes.rank <= 1 ||
           builder_fail(call->builder, "%s takes one axis", call->options->function);
}

static mr_tensor *along_one_axis(const operation_call *call, mr_tensor *(*function)(mr_tensor *, int))
{
    mr_shape axes = call->options->axes;
    int axis = axes.rank ? (int)axes.dims[0] : -1;
    return operation_has_one_axis(call) ? along_axis_or_all(function, call->operands[0], axis) : NULL;
}

static mr_tensor *softmax(const operation_call *call)
{
    return along_one_axis(call, mr_op_softmax);
}

static mr_tensor *log_softmax(const operation_call *call)
{
    return along_one_axis(call, mr_op_log_softmax);
}

static mr_tensor *argmax(const operation_call *call)
{
    mr_tensor *indices = along_one_axis(call, mr_op_argmax);
    mr_shape axes = call->options->axes;
    return call->options->keepdims ? mr_op_expand_dims(indices, axes.rank ? (int)axes.dims[0] : -1) : indices;
}

/* No axes stand for all. */
static mr_tensor *reduce(const operation_call *call, mr_tensor *(*reduction)(mr_tensor *, unsigned),
                         bool keepdims)
{
    unsigned axes;
    if (!axes_of(call->operands[0], call->options->axes, &axes))
        return NULL;
    axes = axes ? axes : ~0U;
    mr_tensor *result = reduction(call->operands[0], axes);
    for (int axis = mr_tensor_shape(result).rank - 1; axis >= 0 && !keepdims; axis--)
        result = axes >> axis & 1 ? op_select(result, axis, 0) : result;
    return result;
}

static mr_tensor *min_axes(mr_tensor *x, unsigned axes)
{
    return mr_op_negative(op_max_axes(mr_op_negative(x), axes));
}

static mr_tensor *variance_axes(mr_tensor *x, unsigned axes)
{
    return op_mean_axes(squared_difference(x, op_mean_axes(x, axes)), axes);
}

static mr_tensor *deviation_axes(mr_tensor *x, unsigned axes)
{
    return mr_op_sqrt(variance_axes(x, axes));
}

static mr_tensor *norm_axes(mr_tensor *x, unsigned axes)
{
    return mr_op_sqrt(op_sum_axes(mr_op_square(x), axes));
}

static mr_tensor *any_axes(mr_tensor *x, unsigned axes)
{
    return mr_op_cast(op_max_axes(mr_op_abs(x), axes), MR_BOOL);
}

static mr_tensor *all_axes(mr_tensor *x, unsigned axes)
{
    return mr_op_cast(min_axes(mr_op_abs(x), axes), MR_BOOL);
}

static mr_tensor *normalize(const operation_call *call)
{
    unsigned axes;
    if (!axes_of(call->operands[0], call->options->axes, &axes))
        return NULL;
    return unit_length(call->builder, call->operands[0], axes ? axes : ~0U, 1e-7);
}

#define REDUCTION(name, function) \
    static mr_tensor *name(const operation_call *call) \
    { \
        return reduce(call, function, call->options->keepdims); \
    }

REDUCTION(sum, op_sum_axes)
REDUCTION(mean, op_mean_axes)
REDUCTION(max, op_max_axes)
REDUCTION(min, min_axes)
REDUCTION(any, any_axes)
REDUCTION(all, all_axes)
REDUCTION(norm, norm_axes)
REDUCTION(variance, variance_axes)
REDUCTION(deviation, deviation_axes)

const operation_function arithmetic_functions[] = {
    {"negative", .unary = mr_op_negative},
    {"abs", .unary = mr_op_abs},
    {"sign", .unary = mr_op_sign},
    {"floor", .unary = mr_op_floor},
    {"square", .unary = mr_op_square},
    {"sqrt", .unary = mr_op_sqrt},
    {"rsqrt", .unary = op_rsqrt},
    {"reciprocal", .unary = reciprocal},
    {"exp", .unary = mr_op_exp},
    {"log", .unary = mr_op_log},
    {"log1p", .unary = mr_op_log1p},
    {"sin", .unary = mr_op_sin},
    {"cos", .unary = mr_op_cos},
    {"erf", .unary = mr_op_erf},
    {"logical_not", .unary = logical_not},
    {"approximate_gelu", .unary = approximate_gelu},
    {"stop_gradient", .unary = mr_op_stop_gradient},
    {"add", .binary = mr_op_add},
    {"subtract", .binary = mr_op_subtract},
    {"multiply", .binary = mr_op_multiply},
    {"divide", .binary = mr_op_divide},
    {"power", .binary = mr_op_power},
    {"maximum", .binary = mr_op_maximum},
    {"minimum", .binary = mr_op_minimum},
    {"less", .binary = mr_op_less},
    {"less_equal", .binary = mr_op_less_equal},
    {"equal", .binary = mr_op_equal},
    {"squared_difference", .binary = squared_difference},
    {"greater", .binary = greater},
    {"greater_equal", .binary = greater_equal},
    {"not_equal", .binary = not_equal},
    {"logical_and", .binary = logical_and},
    {"logical_or", .binary = logical_or},
    {"logical_xor", .binary = logical_xor},
    {"leaky_relu", .binary = leaky_relu},
    {"where", .general = where, .operand_count = 3},
    {"clip", .general = clip, .operand_count = 3},
    {"cast", .general = cast, .operand_count = 1},
    {"zeros_like", .general = zeros_like, .operand_count = 1},
    {"ones_like", .general = ones_like, .operand_count = 1},
    {"softmax", .general = softmax, .operand_count = 1},
    {"log_softmax", .general = log_softmax, .operand_count = 1},
    {"argmax", .general = argmax, .operand_count = 1},
    {"normalize", .general = normalize, .operand_count = 1},
    {"sum", .general = sum, .operand_count = 1},
    {"mean", .general = mean, .operand_count = 1},
    {"max", .general = max, .operand_count = 1},
    {"min", .general = min, .operand_count = 1},
    {"any", .general = any, .operand_count = 1},
    {"all", .general = all, .operand_count = 1},
    {"norm", .general = norm, .operand_count = 1},
    {"var", .general = variance, .operand_count = 1},
    {"std", .general = deviation, .operand_count = 1},
    {0},
};
