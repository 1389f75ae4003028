/* Operations that only rearrange values. Most are views: strides over the values of another tensor. */
#include "core/graph/graph.h"

#include <inttypes.h>
#include <string.h>

/* A view of x whose strides the caller fills in. */
static mr_tensor *view(operation op, mr_tensor *x, mr_shape shape)
{
    mr_tensor *self = tensor_new(op, shape, TENSORS(x));
    if (self) {
        self->base = x->base;
        self->offset = x->offset;
    }
    return self;
}

bool tensor_is_contiguous(const mr_tensor *x)
{
    int64_t stride = 1;
    for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
        if (x->shape.dims[axis] > 1 && x->strides[axis] != stride)
            return false;
        stride *= x->shape.dims[axis];
    }
    return true;
}

mr_tensor *op_contiguous(mr_tensor *x)
{
    return !x || tensor_is_contiguous(x) ? x : op_copy(x);
}

/* Finds strides that read x in order under another shape. Each new axis, from the last, is cut from a run
 * of evenly spaced values; there are no such strides if one would straddle two runs. */
static bool restride(const mr_tensor *x, mr_shape shape, int64_t *strides)
{
    int source = x->shape.rank - 1;
    int64_t run = 1;
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int64_t size = shape.dims[axis] > 1 ? shape.dims[axis] : 1;
        for (; source >= 0 && run % size != 0; source--) {
            if (run == 1)
                stride = x->strides[source];
            else if (x->shape.dims[source] > 1 && x->strides[source] != stride * run)
                return false;
            run *= x->shape.dims[source];
        }
        strides[axis] = stride;
        stride *= size;
        run /= size;
    }
    return true;
}

static mr_shape fill_unknown(mr_shape shape, int64_t size)
{
    for (int axis = 0; axis < shape.rank && axis < MR_MAX_RANK; axis++) {
        if (shape.dims[axis] != MR_UNKNOWN)
            continue;
        shape.dims[axis] = 1;
        int64_t rest = mr_shape_size(shape);
        shape.dims[axis] = rest > 0 ? size / rest : MR_UNKNOWN;
    }
    return shape;
}

mr_tensor *mr_op_reshape(mr_tensor *x, mr_shape shape)
{
    if (!x)
        return NULL;
    mr_shape filled = fill_unknown(shape, tensor_size(x));
    if (mr_shape_size(filled) != tensor_size(x))
        return tensor_fail(x, "cannot reshape %s to %s", shape_text(x->shape).text, shape_text(shape).text);
    if (shape_equal(filled, x->shape))
        return x;
    int64_t strides[MR_MAX_RANK] = {0};
    if (!restride(x, filled, strides))
        return mr_op_reshape(op_copy(x), filled);
    mr_tensor *self = view(OP_RESHAPE, x, filled);
    if (self)
        memcpy(self->strides, strides, sizeof strides);
    return self;
}

mr_tensor *mr_op_expand_dims(mr_tensor *x, int axis)
{
    if (!x)
        return NULL;
    int place = axis < 0 ? axis + x->shape.rank + 1 : axis;
    if (place < 0 || place > x->shape.rank || x->shape.rank == MR_MAX_RANK)
        return tensor_fail(x, "cannot add axis %d to the shape %s", axis, shape_text(x->shape).text);
    mr_shape shape = {.rank = x->shape.rank + 1};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == place ? 1 : x->shape.dims[i - (i > place)];
    return mr_op_reshape(x, shape);
}

mr_tensor *mr_op_broadcast_to(mr_tensor *x, mr_shape shape)
{
    if (!x || shape_equal(x->shape, shape))
        return x;
    mr_tensor *self = view(OP_BROADCAST, x, shape);
    if (!self)
        return NULL;
    int added = shape.rank - x->shape.rank;
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < shape.rank; axis++) {
        int64_t size = axis < added ? 1 : x->shape.dims[axis - added];
        self->strides[axis] = size == 1 ? 0 : x->strides[axis - added];
        fits = size == 1 || size == shape.dims[axis];
    }
    return fits ? self
                : tensor_fail(x, "the shapes %s and %s do not fit together", shape_text(x->shape).text,
                              shape_text(shape).text);
}

mr_tensor *op_transpose(mr_tensor *x, const int *order)
{
    if (!x)
        return NULL;
    mr_tensor *self = view(OP_TRANSPOSE, x, x->shape);
    unsigned seen = 0;
    for (int axis = 0; self && axis < x->shape.rank; axis++) {
        int source = order ? order[axis] : -1;
        if (source < 0 || source >= x->shape.rank || seen >> source & 1)
            return tensor_fail(x, "a transposition must name each axis of %s once",
                               shape_text(x->shape).text);
        seen |= 1U << source;
        self->order[axis] = source;
        self->shape.dims[axis] = x->shape.dims[source];
        self->strides[axis] = x->strides[source];
    }
    return self;
}

mr_tensor *mr_op_transpose(mr_tensor *x, mr_shape order)
{
    if (!x || order.rank != x->shape.rank)
        return op_transpose(x, NULL);
    int axes[MR_MAX_RANK] = {0};
    for (int i = 0; i < order.rank; i++) {
        int64_t axis = order.dims[i] + (order.dims[i] < 0 ? order.rank : 0);
        axes[i] = axis >= 0 && axis < order.rank ? (int)axis : -1;
    }
    return op_transpose(x, axes);
}

mr_tensor *op_slice(mr_tensor *x, region where, mr_shape shape)
{
    mr_tensor *self = view(OP_SLICE, x, shape);
    if (!self)
        return NULL;
    self->region = where;
    for (int axis = 0; axis < shape.rank; axis++) {
        self->offset += where.start[axis] * x->strides[axis];
        self->strides[axis] = where.step[axis] * x->strides[axis];
    }
    return self;
}

mr_tensor *op_pad(mr_tensor *x, region where, mr_shape shape)
{
    mr_tensor *self = tensor_new(OP_PAD, shape, TENSORS(x));
    if (self) {
        self->region = where;
        self->dtype = mr_tensor_dtype(x) == MR_INT32 ? MR_INT32 : MR_FLOAT32;
    }
    return self;
}

static region whole_region(void)
{
    region whole = {0};
    for (int axis = 0; axis < MR_MAX_RANK; axis++)
        whole.step[axis] = 1;
    return whole;
}

mr_tensor *op_note_clamping(mr_tensor *x, int axis)
{
    region whole = whole_region();
    whole.clamped_axes = 1U << axis;
    return op_slice(x, whole, mr_tensor_shape(x));
}

mr_tensor *mr_op_slice(mr_tensor *x, int axis, int64_t start, int64_t count, int64_t step)
{
    if (!tensor_resolve_axis(x, &axis))
        return NULL;
    int64_t size = x->shape.dims[axis];
    step = count == 1 ? 1 : step;
    double last = (double)start + ((double)count - 1) * (double)step;
    if (count < 1 || step == 0 || start < 0 || start >= size || last < 0 || last >= (double)size)
        return tensor_fail(
            x, "%" PRId64 " positions from %" PRId64 " in steps of %" PRId64 " do not lie on axis %d of %s",
            count, start, step, axis, shape_text(x->shape).text);
    if (count == size && step == 1)
        return x;
    region where = whole_region();
    where.start[axis] = start;
    where.step[axis] = step;
    mr_shape shape = x->shape;
    shape.dims[axis] = count;
    return op_slice(x, where, shape);
}

mr_tensor *mr_op_pad(mr_tensor *x, int axis, int64_t before, int64_t after)
{
    if (!tensor_resolve_axis(x, &axis))
        return NULL;
    if (before < 0 || after < 0 || before > MOST_ARRAY_VALUES || after > MOST_ARRAY_VALUES)
        return tensor_fail(x, "cannot pad by %" PRId64 " and %" PRId64, before, after);
    if (!before && !after)
        return x;
    /* Padding one axis after another makes a single operation. */
    region where = x->op == OP_PAD ? x->region : whole_region();
    where.start[axis] += before;
    mr_shape shape = x->shape;
    shape.dims[axis] += before + after;
    return op_pad(x->op == OP_PAD ? x->inputs[0] : x, where, shape);
}

/* The result is int32 only if every part is. */
static mr_tensor *join(mr_tensor *const *parts, size_t count, int axis, mr_shape shape)
{
    bool are_integers = true;
    for (size_t i = 0; i < count; i++)
        are_integers &= mr_tensor_dtype(parts[i]) == MR_INT32;
    mr_tensor **alike = arena_allocate(&parts[0]->graph->memory, count, sizeof *alike);
    if (!alike)
        return NULL;
    for (size_t i = 0; i < count; i++)
        alike[i] = are_integers ? parts[i] : op_as_float(parts[i]);
    mr_tensor *self = tensor_new(OP_CONCATENATE, shape, alike, count);
    if (self) {
        self->axis = axis;
        self->dtype = are_integers ? MR_INT32 : MR_FLOAT32;
    }
    return self;
}

mr_tensor *mr_op_concatenate(mr_tensor *const *parts, size_t count, int axis)
{
    if (!parts || !count || !tensor_resolve_axis(parts[0], &axis))
        return NULL;
    mr_shape shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++) {
        if (!parts[i])
            return NULL;
        mr_shape other = parts[i]->shape;
        int64_t length = other.dims[axis];
        other.dims[axis] = shape.dims[axis];
        if (!shape_equal(other, shape))
            return tensor_fail(parts[0], "the shapes %s and %s cannot be joined along axis %d",
                               shape_text(parts[0]->shape).text, shape_text(parts[i]->shape).text, axis);
        shape.dims[axis] += length;
    }
    return count == 1 ? parts[0] : join(parts, count, axis, shape);
}

mr_tensor *op_select(mr_tensor *x, int axis, int64_t index)
{
    if (!tensor_resolve_axis(x, &axis))
        return NULL;
    mr_shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++)
        if (i != axis)
            shape.dims[shape.rank++] = x->shape.dims[i];
    return mr_op_reshape(mr_op_slice(x, axis, index, 1, 1), shape);
}

mr_tensor *op_stack(mr_tensor *const *parts, size_t count, int axis)
{
    mr_tensor **widened = parts[0] ? arena_allocate(&parts[0]->graph->memory, count, sizeof *parts) : NULL;
    for (size_t i = 0; widened && i < count; i++)
        widened[i] = mr_op_expand_dims(parts[i], axis);
    return mr_op_concatenate(widened, count, axis);
}

mr_tensor *op_reverse(mr_tensor *x, int axis)
{
    int64_t size = tensor_dim(x, axis);
    return mr_op_slice(x, axis, size - 1, size, -1);
}

mr_tensor *op_repeat(mr_tensor *x, int axis, int64_t times)
{
    mr_tensor *widened = mr_op_expand_dims(x, axis + 1);
    if (!widened)
        return NULL;
    mr_shape spread = widened->shape;
    spread.dims[axis + 1] = times;
    mr_shape joined = x->shape;
    joined.dims[axis] = MR_UNKNOWN;
    return mr_op_reshape(mr_op_broadcast_to(widened, spread), joined);
}
