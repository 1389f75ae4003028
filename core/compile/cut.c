/* How operations are cut into the parts of a chain. */
#include "core/compile/cut.h"

#include "core/base/integers.h"

static const mr_tensor *operand_of(const mr_tensor *x, size_t index)
{
    return index < x->input_count ? x->inputs[index] : x;
}

static bool is_elementwise(const mr_tensor *x)
{
    return x->op == OP_MAP || x->op == OP_REDUCE;
}

int kernel_cut_axis(const mr_tensor *x, size_t index)
{
    /* A bit for each operand that has the batch as its first axis. */
    static const unsigned batched[OP_COUNT] = {
        [OP_UNFOLD] = 0x3,
        [OP_FOLD] = 0x3,
        [OP_CONVOLUTION] = 0x5,
        [OP_CONVOLUTION_INPUT_GRADIENT] = 0x5,
        [OP_CONVOLUTION_KERNEL_GRADIENT] = 0x3,
        [OP_MAX_POOL] = 0x3,
        [OP_MAX_POOL_GRADIENT] = 0x7,
        [OP_MOMENTS] = 0x1,
    };
    static const int by_rows[] = {1, NOT_CUT, 1};
    static const int by_depth[] = {2, 1, NOT_CUT};
    if (x->op != OP_MATMUL)
        return index < 3 && batched[x->op] >> index & 1 ? 0 : NOT_CUT;
    return x->shape.dims[0] > 1 ? 0 : x->inputs[0]->strides[2] == 1 ? by_rows[index] : by_depth[index];
}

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
    if (!is_elementwise(member))
        return kernel_cut_axis(member, index);
    const mr_tensor *used = operand_of(member, index);
    int axis = leading_axis(next->shape);
    return axis < used->shape.rank && used->shape.dims[axis] > 1 && used->strides[axis] ? axis : NOT_CUT;
}

bool is_cut(const expression *next, const mr_tensor *member, size_t index)
{
    return cut_axis(next, member, index) != NOT_CUT;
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
    for (int axis = 0; cut == NOT_CUT && axis < x->shape.rank - 1; axis++)
        if (x->shape.dims[axis] > 1 && x->strides[axis])
            return false;
    return cut == NOT_CUT || tensor_is_contiguous(x);
}

cutting cutting_of(const expression *next)
{
    cutting result = {.pieces = 1};
    bool by_rows = is_elementwise(next->members[0]);
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *member = next->members[i];
        for (size_t j = 0; j <= member->input_count; j++) {
            const mr_tensor *used = operand_of(member, j);
            int axis = cut_axis(next, member, j);
            bool is_result = j == member->input_count;
            if (axis != NOT_CUT && (!has_stretches(used, axis) ||
                                    (is_result && (member->destination || member->op == OP_REDUCE))))
                return (cutting){.pieces = 1};
            int64_t *size = axis != NOT_CUT ? &result.largest : is_result ? &result.summed : &result.shared;
            *size = larger(*size, tensor_size(used->base));
            result.pieces = axis == NOT_CUT ? result.pieces : used->shape.dims[axis];
            by_rows &= is_in_rows(used, axis);
        }
    }
    if (by_rows && result.pieces > 1)
        result.pieces = result.largest / next->shape.dims[next->shape.rank - 1];
    return result;
}
