/* How operations are cut into the parts of a chain. */
#include "core/program/cut.h"

#include "core/base/integers.h"
#include "core/graph/table.h"

enum {
    WIDENING = 6 /* more than a feed-forward layer's */
};

/* The first that is longer than 1. */
static int leading_axis(mr_shape shape)
{
    int axis = 0;
    while (axis < shape.rank && shape.dims[axis] == 1)
        axis++;
    return axis;
}

static int cut_axis(const expression *next, const mr_tensor *member, size_t index)
{
    if (!tensor_is_kind(member, KIND_EXPRESSION))
        return row_of(member)->batch_axis(member, index);
    const mr_tensor *used = tensor_operand(member, index);
    int axis = leading_axis(next->shape);
    return axis < used->shape.rank && used->shape.dims[axis] > 1 && used->strides[axis] ? axis
                                                                                        : NO_BATCH_AXIS;
}

bool is_cut(const expression *next, const mr_tensor *member, size_t index)
{
    return cut_axis(next, member, index) != NO_BATCH_AXIS;
}

/* Whether each position of the axis stays within its own stretch of the base. */
static bool has_stretches(const mr_tensor *x, int axis)
{
    int64_t last = x->offset;
    for (int other = 0; other < x->shape.rank; other++) {
        if (x->strides[other] < 0)
            return false;
        last += other == axis ? 0 : (x->shape.dims[other] - 1) * x->strides[other];
    }
    return last < x->strides[axis] && x->strides[axis] * x->shape.dims[axis] == tensor_size(x->base);
}

static int64_t stride_of(const mr_tensor *x, int axis)
{
    return x->shape.dims[axis] > 1 ? x->strides[axis] : 0;
}

/* The size of an expression's leading axis, together with the next ones that this operand takes as one with
 * it. */
static int64_t merged_size(mr_shape shape, const mr_tensor *x)
{
    int64_t size = 1;
    for (int axis = leading_axis(shape), last = axis; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 1)
            continue;
        if (axis > last && stride_of(x, last) != stride_of(x, axis) * shape.dims[axis])
            break;
        size *= shape.dims[axis];
        last = axis;
    }
    return size;
}

cutting cutting_of(const expression *next)
{
    cutting result = {.pieces = 1};
    bool is_expression = tensor_is_kind(next->members[0], KIND_EXPRESSION);
    int64_t merged = mr_shape_size(next->shape);
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *member = next->members[i];
        for (size_t j = 0; j < member->input_count + member->output_count; j++) {
            const mr_tensor *used = tensor_operand(member, j);
            int axis = cut_axis(next, member, j);
            bool is_result = j >= member->input_count;
            if (axis != NO_BATCH_AXIS && (!has_stretches(used, axis) || (is_result && used->destination)))
                return (cutting){.pieces = 1};
            int64_t *size = axis != NO_BATCH_AXIS ? &result.largest
                            : is_result           ? &result.summed
                                                  : &result.shared;
            *size = larger(*size, tensor_size(used->base));
            result.pieces = axis == NO_BATCH_AXIS ? result.pieces : used->shape.dims[axis];
            merged = is_expression ? smaller(merged, merged_size(next->shape, used)) : merged;
        }
    }
    if (is_expression && result.pieces > 1)
        result.pieces = merged;
    const mr_tensor *x = next->members[0];
    result.widens = x->op == OP_MATMUL && tensor_size(x) == result.largest &&
                    tensor_size(x) >= WIDENING * tensor_size(x->inputs[0]);
    return result;
}
