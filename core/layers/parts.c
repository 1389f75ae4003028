/* The parts that several layers are made of. */
#include "core/layers/parts.h"

#include "core/base/text/text.h"

#include <math.h>

bool padding_exists(const char *name)
{
    return text_equal(name, "valid") || text_equal(name, "same");
}

static bool is_channels_first(const char *data_format)
{
    return text_equal(data_format, "channels_first");
}

bool data_format_exists(const char *name)
{
    return text_equal(name, "channels_last") || is_channels_first(name);
}

mr_tensor *move_axis(mr_tensor *x, int from, int to)
{
    if (!tensor_resolve_axis(x, &from) || !tensor_resolve_axis(x, &to))
        return NULL;
    int order[MR_MAX_RANK];
    for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return from == to ? x : op_transpose(x, order);
}

mr_tensor *channels_to_last(mr_tensor *x, const char *data_format, int axes)
{
    if (x->shape.rank != axes + 2)
        return tensor_fail(x, "expected %s, but each input is %s",
                           axes == 1 ? "sequences of steps x features"
                                     : "images of height x width x channels",
                           shape_text(shape_without_first(x->shape)).text);
    return is_channels_first(data_format) ? move_axis(x, 1, -1) : x;
}

mr_tensor *channels_from_last(mr_tensor *x, const char *data_format)
{
    return is_channels_first(data_format) ? move_axis(x, -1, 1) : x;
}

bool axes_of(const mr_tensor *x, mr_shape list, unsigned *axes)
{
    *axes = 0;
    for (int i = 0; i < list.rank; i++) {
        int axis = (int)list.dims[i];
        if (!tensor_resolve_axis(x, &axis))
            return false;
        if (*axes >> axis & 1)
            return tensor_fail(x, "axis %d is listed twice", axis);
        *axes |= 1U << axis;
    }
    return x;
}

mr_tensor *along_axis_or_all(mr_tensor *(*function)(mr_tensor *, int), mr_tensor *x, int axis)
{
    if (axis != MR_ALL_AXES)
        return function(x, axis);
    return mr_op_reshape(function(mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN)), 0), mr_tensor_shape(x));
}

mr_tensor *unit_length(const mr_builder *builder, mr_tensor *x, unsigned axes, double least)
{
    mr_tensor *squares = op_sum_axes(mr_op_square(x), axes);
    return mr_op_multiply(
        x, op_rsqrt(mr_op_clip(
               squares, builder->layer->conventions->coarse_unit_length ? 1e-12 : least * least, INFINITY)));
}

mr_tensor *crop_axis(mr_tensor *x, int axis, int64_t before, int64_t after)
{
    if (x && before + after >= tensor_dim(x, axis))
        return tensor_fail(x, "cropping leaves nothing of inputs of %s",
                           shape_text(shape_without_first(x->shape)).text);
    return mr_op_slice(x, axis, before, tensor_dim(x, axis) - before - after, 1);
}

mr_tensor *zero_padded(mr_tensor *x, mr_tensor *mask)
{
    mr_tensor *zero = mr_op_scalar(mask, 0);
    return mask ? mr_op_where(mr_op_expand_dims(mask, -1), x, zero) : x;
}

mr_tensor *dropout_factors(mr_builder *builder, mr_shape shape, double rate)
{
    if (!builder->training || rate == 0)
        return NULL;
    mr_tensor *draws = mr_op_random_uniform(builder, shape);
    mr_tensor *is_kept = mr_op_less_equal(mr_op_scalar(draws, rate), draws);
    return rate < 1 ? mr_op_affine(is_kept, 1 / (1 - rate), 0) : is_kept;
}

void end_mask_by_convention(mr_builder *builder)
{
    if (builder->layer->conventions->preprocessing_ends_mask)
        builder->output_mask = NULL;
}
