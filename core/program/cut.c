/* How operations are cut into the parts of a chain. */
#include "core/program/cut.h"

#include "core/base/integers.h"
#include "core/graph/table.h"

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

/* Whether all the axes but the last act as one. */
static bool is_in_rows(const mr_tensor *x, int cut)
{
    for (int axis = 0; cut == NO_BATCH_AXIS && axis < x->shape.rank - 1; axis++)
        if (x->shape.dims[axis] > 1 && x->strides[axis])
            return false;
    return cut == NO_BATCH_AXIS || tensor_is_contiguous(x);
}

cutting cutting_of(const expression *next)
{
    cutting result = {.pieces = 1};
    bool by_rows = tensor_is_kind(next->members[0], KIND_EXPRESSION);
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *member = next->members[i];
        for (size_t j = 0; j < member->input_count + member->output_count; j++) {
            const mr_tensor *used = tensor_operand(member, j);
            int axis = cut_axis(next, member, j);
            bool is_result = j >= member->input_count;
            if (axis != NO_BATCH_AXIS &&
                (!has_stretches(used, axis) || (is_result && (used->destination || member->op == OP_REDUCE))))
                return (cutting){.pieces = 1};
            int64_t *size = axis != NO_BATCH_AXIS ? &result.largest
                            : is_result           ? &result.summed
                                                  : &result.shared;
            *size = larger(*size, tensor_size(used->base));
            result.pieces = axis == NO_BATCH_AXIS ? result.pieces : used->shape.dims[axis];
            by_rows &= is_in_rows(used, axis);
        }
    }
    if (by_rows && result.pieces > 1)
        result.pieces = result.largest / next->shape.dims[next->shape.rank - 1];
    return result;
}
