/* Constants and the primitives, as ONNX nodes. */
#include "formats/onnx/convert/converter.h"

#include <math.h>
#include <string.h>

static bool is_same_in_every_probe(traced x)
{
    const mr_tensor *first = x.in[0];
    for (int p = 1; p < PROBES; p++)
        if (!shape_equal(x.in[p]->shape, first->shape) ||
            memcmp(x.in[p]->values, first->values, (size_t)tensor_size(first) * sizeof(float)) != 0)
            return false;
    return true;
}

static float constant_at(const mr_tensor *constant, int64_t index)
{
    return constant->dtype == MR_INT32 ? (float)constant->integers[index] : constant->values[index];
}

static bool counts_up(traced x)
{
    for (int p = 0; p < PROBES; p++)
        for (int64_t i = 0; i < tensor_size(x.in[p]); i++)
            if (constant_at(x.in[p], i) != (float)i)
                return false;
    return x.in[0]->shape.rank == 1;
}

static const char *size_as_float(converter *self, extent size)
{
    const char *scalar = onnx_node(&self->builder, "Squeeze", VALUES(sizes_value(self, &size, 1)));
    return onnx_cast(&self->builder, scalar, MR_FLOAT32);
}

/* A size, or one over a size, as in a mean. */
static const char *convert_varying_scalar(converter *self, traced x)
{
    bool is_inverse = fabsf(constant_at(x.in[0], 0)) < 1;
    extent size;
    for (int p = 0; p < PROBES; p++) {
        float value = constant_at(x.in[p], 0);
        double whole = round(is_inverse ? 1 / (double)value : value);
        if (!(fabs(whole) <= (double)MOST_ARRAY_VALUES) || (float)(is_inverse ? 1 / whole : whole) != value)
            return sizes_refuse(self);
        size.in[p] = (int64_t)whole;
    }
    const char *number = size_as_float(self, size);
    return is_inverse ? onnx_node(&self->builder, "Reciprocal", VALUES(number)) : number;
}

static const char *convert_varying_constant(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    if (x.in[0]->shape.rank == 0)
        return convert_varying_scalar(self, x);
    if (!counts_up(x))
        return sizes_refuse(self);
    const char *zero = onnx_float(builder, 0);
    const char *one = onnx_float(builder, 1);
    return onnx_node(builder, "Range", VALUES(zero, size_as_float(self, traced_dim(x, 0)), one));
}

const char *convert_constant(converter *self, traced x)
{
    const mr_tensor *constant = x.in[0];
    bool is_whole = constant->dtype == MR_INT32;
    if (is_same_in_every_probe(x))
        return is_whole ? onnx_widened_integers(&self->builder, constant->shape, constant->integers)
                        : onnx_floats(&self->builder, NULL, constant->shape, constant->values);
    const char *floats = convert_varying_constant(self, x);
    return is_whole ? onnx_cast(&self->builder, floats, MR_INT64) : floats;
}

static traced before_broadcast(traced x)
{
    return x.in[0]->op == OP_BROADCAST ? traced_operand(x, 0) : x;
}

/* Whether ONNX's own broadcasting gives a map its shape. */
static bool operands_span(traced x)
{
    const mr_tensor *map = x.in[0];
    for (int axis = -map->shape.rank; axis < 0; axis++) {
        bool is_spanned = false;
        for (size_t i = 0; i < map->input_count; i++) {
            const mr_tensor *operand = before_broadcast(traced_operand(x, i)).in[0];
            is_spanned |= operand->shape.rank >= -axis && tensor_dim(operand, axis) == tensor_dim(map, axis);
        }
        if (!is_spanned)
            return false;
    }
    return true;
}

static bool is_relu(traced x)
{
    const mr_tensor *floor =
        x.in[0]->scalar == SCALAR_MAXIMUM ? before_broadcast(traced_operand(x, 1)).in[0] : NULL;
    return floor && floor->op == OP_CONSTANT && floor->shape.rank == 0 && *floor->values == 0 &&
           traced_operand(x, 0).in[0]->op != OP_BROADCAST;
}

/* ONNX has it only from opset 20 on. */
static const char *gelu(onnx_builder *builder, const char *x)
{
    const char *scaled = onnx_node(builder, "Mul", VALUES(x, onnx_float(builder, (float)M_SQRT1_2)));
    const char *centered = onnx_node(builder, "Erf", VALUES(scaled));
    const char *twice = onnx_node(builder, "Add", VALUES(centered, onnx_float(builder, 1)));
    const char *product = onnx_node(builder, "Mul", VALUES(x, twice));
    return onnx_node(builder, "Mul", VALUES(product, onnx_float(builder, 0.5F)));
}

static const char *apply_scalar(onnx_builder *builder, const mr_tensor *map, const char **operands)
{
    static const char *const types[SCALAR_COUNT] = {
        [SCALAR_NEGATIVE] = "Neg",
        [SCALAR_ABS] = "Abs",
        [SCALAR_FLOOR] = "Floor",
        [SCALAR_SQRT] = "Sqrt",
        [SCALAR_EXP] = "Exp",
        [SCALAR_LOG] = "Log",
        [SCALAR_LOG1P] = "Log",
        [SCALAR_SIN] = "Sin",
        [SCALAR_COS] = "Cos",
        [SCALAR_TANH] = "Tanh",
        [SCALAR_SIGMOID] = "Sigmoid",
        [SCALAR_ERF] = "Erf",
        [SCALAR_ADD] = "Add",
        [SCALAR_SUBTRACT] = "Sub",
        [SCALAR_MULTIPLY] = "Mul",
        [SCALAR_DIVIDE] = "Div",
        [SCALAR_POWER] = "Pow",
        [SCALAR_MAXIMUM] = "Max",
        [SCALAR_MINIMUM] = "Min",
        [SCALAR_LESS] = "Less",
        [SCALAR_LESS_EQUAL] = "LessOrEqual",
        [SCALAR_EQUAL] = "Equal",
        [SCALAR_WHERE] = "Where",
        [SCALAR_ADD_INTEGERS] = "Add",
        [SCALAR_SUBTRACT_INTEGERS] = "Sub",
        [SCALAR_MULTIPLY_INTEGERS] = "Mul",
        [SCALAR_LESS_INTEGERS] = "Less",
        [SCALAR_LESS_EQUAL_INTEGERS] = "LessOrEqual",
        [SCALAR_EQUAL_INTEGERS] = "Equal",
    };
    scalar_operation op = map->scalar;
    if (op == SCALAR_GELU)
        return gelu(builder, operands[0]);
    if (op == SCALAR_RSQRT)
        return onnx_node(builder, "Div",
                         VALUES(onnx_float(builder, 1), onnx_node(builder, "Sqrt", operands, 1)));
    if (op == SCALAR_TO_INTEGER)
        return onnx_cast(builder, onnx_node(builder, "Floor", operands, 1), MR_INT64);
    if (op == SCALAR_FROM_INTEGER)
        return onnx_cast(builder, operands[0], MR_FLOAT32);
    if (op == SCALAR_TO_FLOAT16 || op == SCALAR_TO_BFLOAT16) {
        const char *narrow =
            onnx_cast(builder, operands[0], op == SCALAR_TO_FLOAT16 ? MR_FLOAT16 : MR_BFLOAT16);
        return onnx_cast(builder, narrow, MR_FLOAT32);
    }
    if (op == SCALAR_LOG1P)
        operands[0] = onnx_node(builder, "Add", VALUES(operands[0], onnx_float(builder, 1)));
    if (op == SCALAR_WHERE)
        operands[0] = onnx_cast(builder, operands[0], MR_BOOL);
    const char *result = onnx_node(builder, types[op], operands, (size_t)scalar_argument_count(op));
    return map->dtype == MR_BOOL ? onnx_cast(builder, result, MR_FLOAT32) : result;
}

const char *convert_map(converter *self, traced x)
{
    const mr_tensor *map = x.in[0];
    if (map->logits && map->scalar != SCALAR_SIGMOID)
        return onnx_node(&self->builder, "Softmax", VALUES(value_of(self, traced_logits(x))));
    if (is_relu(x))
        return onnx_node(&self->builder, "Relu", VALUES(operand_of(self, x, 0)));
    const char *operands[3] = {0};
    for (size_t i = 0; i < map->input_count; i++) {
        traced operand = traced_operand(x, i);
        operands[i] = value_of(self, i || operands_span(x) ? before_broadcast(operand) : operand);
    }
    return apply_scalar(&self->builder, map, operands);
}

const char *convert_reduce(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    int64_t axes[MR_MAX_RANK] = {0};
    size_t count = 0;
    for (int axis = 0; axis < x.in[0]->shape.rank; axis++)
        if (x.in[0]->reduce.axes >> axis & 1)
            axes[count++] = axis;
    const char *operand = operand_of(self, x, 0);
    if (x.in[0]->reduce.combine == COMBINE_SUM)
        return onnx_node(builder, "ReduceSum", VALUES(operand, onnx_integers(builder, axes, count)));
    return onnx_with_numbers(builder, onnx_node(builder, "ReduceMax", VALUES(operand)), "axes", axes, count);
}

const char *convert_matmul(converter *self, traced x)
{
    return onnx_node(&self->builder, "MatMul", VALUES(operand_of(self, x, 0), operand_of(self, x, 1)));
}

static traced before_reshape(traced x)
{
    return x.in[0]->op == OP_RESHAPE ? traced_operand(x, 0) : x;
}

static bool share_leading_axes(traced a, traced b, int but_last)
{
    int rank = a.in[0]->shape.rank;
    bool same = rank >= 2 && rank == b.in[0]->shape.rank;
    for (int axis = 0; same && axis < rank - but_last; axis++)
        same = extent_equal(traced_dim(a, axis), traced_dim(b, axis));
    return same;
}

const char *convert_reshaped_product(converter *self, traced x)
{
    traced product = traced_operand(x, 0);
    if (product.in[0]->op != OP_MATMUL)
        return NULL;
    traced a = before_reshape(traced_operand(product, 0));
    traced b = before_reshape(traced_operand(product, 1));
    bool is_single = b.in[0]->shape.rank == 2 && tensor_dim(product.in[0], 0) == 1;
    bool fits = share_leading_axes(a, x, 1) && (is_single || share_leading_axes(b, x, 2)) &&
                extent_equal(traced_dim(a, -1), traced_dim(b, -2)) &&
                extent_equal(traced_dim(b, -1), traced_dim(product, -1)) &&
                extent_equal(traced_dim(x, -1), traced_dim(product, -1));
    return fits ? onnx_node(&self->builder, "MatMul", VALUES(value_of(self, a), value_of(self, b))) : NULL;
}

const char *convert_gather(converter *self, traced x)
{
    return onnx_node(&self->builder, "Gather", VALUES(operand_of(self, x, 0), operand_of(self, x, 1)));
}

/* For a layer that a file keeps in training mode. The runtime draws numbers of its own. */
const char *convert_random(converter *self, traced x)
{
    extent sizes[MR_MAX_RANK];
    for (int axis = 0; axis < x.in[0]->shape.rank; axis++)
        sizes[axis] = traced_dim(x, axis);
    const char *shape = sizes_value(self, sizes, (size_t)x.in[0]->shape.rank);
    const char *zeros = onnx_node(&self->builder, "ConstantOfShape", VALUES(shape));
    return onnx_node(&self->builder, "RandomUniformLike", VALUES(zeros));
}
