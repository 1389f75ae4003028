/* The Operation layer's products, and its functions that only rearrange values. */
#include "core/layers/operation/operation.h"

#include "core/base/integers.h"

static int first_axis(const operation_call *call)
{
    return call->options->axes.rank ? (int)call->options->axes.dims[0] : 0;
}

/* The axes before the last two broadcast. */
static mr_tensor *matmul(mr_tensor *a, mr_tensor *b)
{
    if (a->shape.rank < 2 || b->shape.rank <= 2)
        return mr_op_matmul(a, b);
    mr_shape left = a->shape.rank > b->shape.rank ? a->shape : b->shape;
    for (int back = 3; back <= a->shape.rank && back <= b->shape.rank; back++)
        left.dims[left.rank - back] = larger(tensor_dim(a, -back), tensor_dim(b, -back));
    mr_shape right = left;
    for (int back = 1; back <= 2; back++) {
        left.dims[left.rank - back] = tensor_dim(a, -back);
        right.dims[right.rank - back] = tensor_dim(b, -back);
    }
    a = mr_op_broadcast_to(a, left);
    return mr_op_matmul(a, mr_op_broadcast_to(b, right));
}

static mr_tensor *matmul_transposed(mr_tensor *a, mr_tensor *b)
{
    b = move_axis(b, -1, -2);
    return b ? matmul(a, b) : NULL;
}

static mr_tensor *einsum(const operation_call *call)
{
    return op_einsum(call->options->equation, call->operands[0], call->operands[1]);
}

static mr_tensor *get_item(const operation_call *call)
{
    return index_apply(call->operands[0], call->options->index);
}

static mr_tensor *reshape(const operation_call *call)
{
    return mr_op_reshape(call->operands[0], call->options->axes);
}

/* An unknown size stays as it is. */
static mr_tensor *broadcast_to(const operation_call *call)
{
    mr_shape shape = call->options->axes;
    for (int back = 1; back <= shape.rank && back <= call->operands[0]->shape.rank; back++)
        if (shape.dims[shape.rank - back] == MR_UNKNOWN)
            shape.dims[shape.rank - back] = tensor_dim(call->operands[0], -back);
    return mr_op_broadcast_to(call->operands[0], shape);
}

/* With no order given, the axes are reversed. */
static mr_tensor *transpose(const operation_call *call)
{
    mr_shape given = call->options->axes;
    int rank = call->operands[0]->shape.rank;
    int order[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = given.rank ? (int)given.dims[axis] : rank - 1 - axis;
        order[axis] += order[axis] < 0 ? rank : 0;
    }
    return op_transpose(call->operands[0], !given.rank || given.rank == rank ? order : NULL);
}

static mr_tensor *expand_dims(const operation_call *call)
{
    if (call->options->axes.rank != 1)
        return builder_fail(call->builder, "expand_dims takes one axis");
    return mr_op_expand_dims(call->operands[0], first_axis(call));
}

/* With no axes given, it drops all of size 1 but the batch. */
static mr_tensor *squeeze(const operation_call *call)
{
    mr_tensor *x = call->operands[0];
    unsigned axes;
    if (!axes_of(x, call->options->axes, &axes))
        return NULL;
    mr_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes ? !(axes >> axis & 1) : !axis || x->shape.dims[axis] != 1)
            shape.dims[shape.rank++] = x->shape.dims[axis];
    return mr_op_reshape(x, shape);
}

static mr_tensor *concatenate(const operation_call *call)
{
    if (!operation_has_one_axis(call))
        return NULL;
    return mr_op_concatenate(call->operands, call->count, first_axis(call));
}

static mr_tensor *stack(const operation_call *call)
{
    if (!operation_has_one_axis(call))
        return NULL;
    return op_stack(call->operands, call->count, first_axis(call));
}

static mr_tensor *split(const operation_call *call)
{
    if (!operation_has_one_axis(call))
        return NULL;
    mr_tensor *x = call->operands[0];
    int parts = call->options->parts;
    int64_t size = tensor_dim(x, first_axis(call));
    if (!parts || size % parts)
        return builder_fail(call->builder, "%d parts must divide axis %d of %s", parts, first_axis(call),
                            shape_text(x->shape).text);
    for (int i = 1; i < parts; i++)
        builder_add_output(call->builder,
                           mr_op_slice(x, first_axis(call), i * (size / parts), size / parts, 1), NULL);
    return mr_op_slice(x, first_axis(call), 0, size / parts, 1);
}

static mr_tensor *flip(const operation_call *call)
{
    mr_tensor *x = call->operands[0];
    unsigned axes;
    if (!axes_of(x, call->options->axes, &axes))
        return NULL;
    for (int axis = 0; axis < call->operands[0]->shape.rank; axis++)
        x = !axes || axes >> axis & 1 ? op_reverse(x, axis) : x;
    return x;
}

static mr_tensor *tile(const operation_call *call)
{
    mr_tensor *x = call->operands[0];
    mr_shape repeats = call->options->axes;
    if (repeats.rank != x->shape.rank)
        return builder_fail(call->builder, "tile takes a count for each axis of %s",
                            shape_text(x->shape).text);
    for (int axis = 0; x && axis < repeats.rank; axis++) {
        mr_shape shape = x->shape;
        shape.dims[axis] = MR_UNKNOWN;
        if (repeats.dims[axis] != 1)
            x = mr_op_reshape(op_repeat(mr_op_expand_dims(x, axis), axis, repeats.dims[axis]), shape);
    }
    return x;
}

static mr_tensor *pad(const operation_call *call)
{
    mr_tensor *x = call->operands[0];
    mr_shape widths = call->options->axes;
    if (widths.rank != 2 * x->shape.rank)
        return builder_fail(call->builder, "pad takes two widths for each axis of %s, and at most four axes",
                            shape_text(x->shape).text);
    for (int i = 0; i < widths.rank; i += 2)
        x = mr_op_pad(x, i / 2, widths.dims[i], widths.dims[i + 1]);
    return x;
}

const operation_function structure_functions[] = {
    {"matmul", .binary = matmul},
    {"matmul_transposed", .binary = matmul_transposed},
    {"einsum", .general = einsum, .operand_count = 2},
    {"get_item", .general = get_item, .operand_count = 1},
    {"reshape", .general = reshape, .operand_count = 1},
    {"broadcast_to", .general = broadcast_to, .operand_count = 1},
    {"transpose", .general = transpose, .operand_count = 1},
    {"expand_dims", .general = expand_dims, .operand_count = 1},
    {"squeeze", .general = squeeze, .operand_count = 1},
    {"split", .general = split, .operand_count = 1},
    {"flip", .general = flip, .operand_count = 1},
    {"tile", .general = tile, .operand_count = 1},
    {"pad", .general = pad, .operand_count = 1},
    {"concatenate", .general = concatenate},
    {"stack", .general = stack},
    {0},
};
