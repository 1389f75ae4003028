/* Concatenate: joins its inputs along an axis. */
#include "core/layers/parts.h"

static bool check_shapes(const mr_builder *builder, int axis)
{
    mr_shape first = builder->inputs[0].tensor->shape;
    for (size_t i = 1; i < builder->input_count; i++) {
        mr_shape other = builder->inputs[i].tensor->shape;
        mr_shape fitted = other;
        fitted.dims[axis] = first.dims[axis];
        if (!shape_equal(first, fitted))
            return builder_fail(builder, "inputs of shapes %s and %s cannot be joined along axis %d",
                                shape_text(shape_without_first(first)).text,
                                shape_text(shape_without_first(other)).text, axis);
    }
    return true;
}

/* The input's mask, or ones if it has none, with a last axis of size 1. */
static mr_tensor *mask_column(masked input)
{
    mr_shape shape = input.tensor->shape;
    shape.dims[shape.rank - 1] = 1;
    mr_tensor *mask = input.mask ? mr_op_expand_dims(input.mask, -1) : mr_op_scalar(input.tensor, 1);
    return mr_op_broadcast_to(mask, shape);
}

/* Positions that are joined along the last axis get the union of their masks, or the intersection. */
static mr_tensor *join_masks(const mr_builder *builder, mr_tensor **parts, int axis)
{
    for (size_t i = 0; i < builder->input_count; i++)
        parts[i] = mask_column(builder->inputs[i]);
    mr_tensor *columns = mr_op_concatenate(parts, builder->input_count, axis);
    if (builder->layer->conventions->intersects_masks)
        return mr_op_affine(mr_op_max(mr_op_affine(columns, -1, 1), -1), -1, 1);
    return mr_op_max(columns, -1);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    int axis = ((const mr_concatenate_options *)options)->axis;
    mr_tensor **parts = arena_allocate(&x->graph->memory, builder->input_count, sizeof *parts);
    if (!parts || !tensor_resolve_axis(x, &axis) || !check_shapes(builder, axis))
        return NULL;
    bool has_mask = false;
    for (size_t i = 0; i < builder->input_count; i++) {
        parts[i] = builder->inputs[i].tensor;
        has_mask = has_mask || builder->inputs[i].mask;
    }
    mr_tensor *joined = mr_op_concatenate(parts, builder->input_count, axis);
    builder->output_mask = has_mask ? join_masks(builder, parts, axis) : NULL;
    return joined;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_concatenate_options)},
    {OPTION(mr_concatenate_options, axis, OPTION_INT), .fallback = "-1"},
    {0},
};

const layer_type concatenate_type = {"Concatenate",
                                     table,
                                     sizeof(mr_concatenate_options),
                                     .many_inputs = true,
                                     .keras = {.rearranges = true, .merges = MERGE_ALONG_AXIS},
                                     .call = call};

LAYER_CONSTRUCTOR(concatenate)
