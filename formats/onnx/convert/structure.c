/* The operations that only rearrange values, as ONNX nodes. */
#include "formats/onnx/convert/converter.h"

#include "core/base/integers.h"

#include <inttypes.h>

/* ONNX infers one size: the only open one, or else the first that no value has yet. */
const char *convert_reshape(converter *self, traced x)
{
    const char *product = convert_reshaped_product(self, x);
    if (product)
        return product;
    int rank = x.in[0]->shape.rank;
    extent sizes[MR_MAX_RANK];
    int inferred = -1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        sizes[axis] = traced_dim(x, axis);
        if (!extent_is_fixed(sizes[axis]) && (inferred < 0 || !sizes_find(self, sizes[axis])))
            inferred = axis;
    }
    if (inferred >= 0)
        sizes[inferred] = extent_of(-1);
    return onnx_node(&self->builder, "Reshape",
                     VALUES(operand_of(self, x, 0), sizes_value(self, sizes, (size_t)rank)));
}

const char *convert_transpose(converter *self, traced x)
{
    return onnx_transpose(&self->builder, operand_of(self, x, 0), x.in[0]->order, x.in[0]->shape.rank);
}

const char *convert_broadcast(converter *self, traced x)
{
    const mr_tensor *operand = traced_operand(x, 0).in[0];
    int rank = x.in[0]->shape.rank;
    extent sizes[MR_MAX_RANK];
    for (int axis = -rank; axis < 0; axis++) {
        bool is_kept = operand->shape.rank >= -axis && tensor_dim(operand, axis) > 1;
        sizes[rank + axis] = is_kept ? extent_of(1) : traced_dim(x, axis);
    }
    return onnx_node(&self->builder, "Expand",
                     VALUES(operand_of(self, x, 0), sizes_value(self, sizes, (size_t)rank)));
}

static extent region_start(traced x, int axis)
{
    extent start;
    for (int p = 0; p < PROBES; p++)
        start.in[p] = x.in[p]->region.start[axis];
    return start;
}

/* A position on an axis as ONNX takes it: counted from the end where that makes it a constant. */
static extent slice_bound(extent position, extent length)
{
    if (extent_equal(position, extent_of(-1)))
        return extent_of(INT64_MIN);
    extent from_end = extent_sum(position, -1, length);
    if (extent_equal(from_end, extent_of(0)))
        return extent_of(INT64_MAX);
    return !extent_is_fixed(position) && extent_is_fixed(from_end) ? from_end : position;
}

/* Where the count varies, any bound within a step of the last position gives it. This finds one that lies at
 * a fixed distance from the end which the slice runs toward. */
static extent slice_end(extent start, extent count, int64_t step, extent length)
{
    extent last = extent_sum(extent_sum(start, step, count), -step, extent_of(1));
    extent end = extent_sum(last, step > 0 ? 1 : -1, extent_of(1));
    if (extent_is_fixed(count))
        return end;
    extent edge = step > 0 ? length : extent_of(-1);
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (int p = 0; p < PROBES; p++) {
        int64_t distance = step > 0 ? edge.in[p] - end.in[p] : end.in[p] - edge.in[p];
        least = smaller(least, distance);
        most = larger(most, distance);
    }
    bool serves_all = most - least < (step > 0 ? step : -step);
    return serves_all ? extent_sum(edge, step > 0 ? -1 : 1, extent_of(least)) : end;
}

/* What follows a slice of fixed length counts on that length. On a shorter input, a runtime would cut the
 * slice short and give wrong results; a Reshape to the full length makes it fail instead. */
static const char *guarded_slice(converter *self, traced x, const char *slice)
{
    int rank = x.in[0]->shape.rank;
    int64_t sizes[MR_MAX_RANK] = {0}; /* 0 keeps a size */
    int64_t longest = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (extent_is_fixed(traced_dim(x, axis)) && !extent_is_fixed(traced_dim(traced_operand(x, 0), axis)))
            sizes[axis] = tensor_dim(x.in[0], axis);
        longest = larger(longest, sizes[axis]);
    }
    if (longest == 1)
        return slice;
    mr_log(self->model->base.context, MR_LOG_WARNING,
           "layer \"%s\" takes %" PRId64
           " positions of an open axis, so the ONNX model refuses inputs that have fewer",
           self->builder.scope, longest);
    return onnx_node(&self->builder, "Reshape",
                     VALUES(slice, onnx_integers(&self->builder, sizes, (size_t)rank)));
}

const char *convert_slice(converter *self, traced x)
{
    traced operand = traced_operand(x, 0);
    extent starts[MR_MAX_RANK];
    extent ends[MR_MAX_RANK];
    int64_t axes[MR_MAX_RANK] = {0};
    size_t rank = (size_t)x.in[0]->shape.rank;
    for (int axis = 0; axis < (int)rank; axis++) {
        extent start = region_start(x, axis);
        extent length = traced_dim(operand, axis);
        if (x.in[0]->region.clamped_axes >> axis & 1 && !extent_is_fixed(length))
            return sizes_refuse(self);
        starts[axis] = slice_bound(start, length);
        ends[axis] =
            slice_bound(slice_end(start, traced_dim(x, axis), x.in[0]->region.step[axis], length), length);
        axes[axis] = axis;
    }
    const char *inputs[] = {value_of(self, operand), sizes_value(self, starts, rank), NULL, NULL, NULL};
    inputs[2] = sizes_value(self, ends, rank);
    inputs[3] = onnx_integers(&self->builder, axes, rank);
    inputs[4] = onnx_integers(&self->builder, x.in[0]->region.step, rank);
    return guarded_slice(self, x, onnx_node(&self->builder, "Slice", inputs, COUNT_OF(inputs)));
}

const char *convert_pad(converter *self, traced x)
{
    traced operand = traced_operand(x, 0);
    int rank = x.in[0]->shape.rank;
    extent pads[2 * MR_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        pads[axis] = region_start(x, axis);
        pads[rank + axis] =
            extent_sum(extent_sum(traced_dim(x, axis), -1, traced_dim(operand, axis)), -1, pads[axis]);
    }
    return onnx_node(&self->builder, "Pad",
                     VALUES(value_of(self, operand), sizes_value(self, pads, 2 * (size_t)rank)));
}

const char *convert_concatenate(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    size_t count = x.in[0]->input_count;
    const char **parts = arena_allocate(&builder->memory, count, sizeof *parts);
    for (size_t i = 0; parts && i < count; i++)
        parts[i] = operand_of(self, x, i);
    return onnx_with_number(builder, onnx_node(builder, "Concat", parts, count), "axis", x.in[0]->axis);
}
