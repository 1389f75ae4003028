/* Add, Subtract, Multiply, Average, Maximum and Minimum. */
#include "core/layers/parts.h"

typedef mr_tensor *binary_fn(mr_tensor *a, mr_tensor *b);

/* Their union or their intersection. A missing mask keeps every position. */
static mr_tensor *merge_masks(const mr_builder *builder, mr_tensor *a, mr_tensor *b)
{
    bool intersects = builder->layer->conventions->intersects_masks;
    if (a && b)
        return intersects ? mr_op_minimum(a, b) : mr_op_maximum(a, b);
    return !intersects ? NULL : a ? a : b;
}

/* Adds axes after the batch, where NumPy would add them before it. */
static masked with_rank(masked input, int rank)
{
    while (input.tensor && input.tensor->shape.rank < rank)
        input = (masked){mr_op_expand_dims(input.tensor, 1), NULL};
    return input;
}

static bool check_shapes(const mr_builder *builder, mr_shape a, mr_shape b)
{
    for (int i = 1; i < a.rank && i < b.rank; i++) {
        int64_t left = a.dims[a.rank - i];
        int64_t right = b.dims[b.rank - i];
        if (left != right && left != 1 && right != 1)
            return builder_fail(builder, "inputs of shapes %s and %s cannot be merged value by value",
                                shape_text(shape_without_first(a)).text,
                                shape_text(shape_without_first(b)).text);
    }
    return true;
}

/* Where only one side is padded, the result is the other side. */
static mr_tensor *combine_unpadded(binary_fn *combination, masked a, masked b)
{
    mr_tensor *result = combination(a.tensor, b.tensor);
    if (a.mask)
        result = mr_op_where(mr_op_expand_dims(a.mask, -1), result, b.tensor);
    return b.mask ? mr_op_where(mr_op_expand_dims(b.mask, -1), result, a.tensor) : result;
}

/* With `skips_padding`, Keras 3 leaves each input out where it is padded. */
static mr_tensor *merge(mr_builder *builder, binary_fn *combination, bool skips_padding)
{
    skips_padding &= !builder->layer->conventions->merges_padded_values;
    masked total = builder->inputs[0];
    for (size_t i = 1; total.tensor && i < builder->input_count; i++) {
        masked next = builder->inputs[i];
        if (!check_shapes(builder, total.tensor->shape, next.tensor->shape))
            return NULL;
        next = with_rank(next, total.tensor->shape.rank);
        total = with_rank(total, mr_tensor_shape(next.tensor).rank);
        total.tensor = skips_padding ? combine_unpadded(combination, total, next)
                                     : combination(total.tensor, next.tensor);
        total.mask = merge_masks(builder, total.mask, next.mask);
    }
    builder->output_mask = total.mask;
    return total.tensor;
}

static mr_tensor *add(mr_builder *builder)
{
    return merge(builder, mr_op_add, false);
}

static mr_tensor *subtract(mr_builder *builder)
{
    if (builder->input_count != 2)
        return builder_fail(builder, "it takes two inputs, but was given %zu", builder->input_count);
    return merge(builder, mr_op_subtract, false);
}

static mr_tensor *multiply(mr_builder *builder)
{
    mr_tensor *product = merge(builder, mr_op_multiply, true);
    return builder->layer->conventions->merges_padded_values ? product
                                                             : zero_padded(product, builder->output_mask);
}

static mr_tensor *average(mr_builder *builder)
{
    return mr_op_affine(add(builder), 1 / (double)builder->input_count, 0);
}

static mr_tensor *maximum(mr_builder *builder)
{
    return merge(builder, mr_op_maximum, true);
}

static mr_tensor *minimum(mr_builder *builder)
{
    return merge(builder, mr_op_minimum, true);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_merge_options)},
    {0},
};

#define MERGE_LAYER(function, class_name, merge_kind) \
    static mr_tensor *call_##function(mr_builder *builder, const void *options, mr_tensor *x) \
    { \
        (void)options; \
        (void)x; \
        return function(builder); \
    } \
    const layer_type function##_type = { \
        class_name, \
        table, \
        sizeof(mr_merge_options), \
        .many_inputs = true, \
        .keras = {.reads_mask = (merge_kind) == MERGE_UNPADDED, .merges = (merge_kind)}, \
        .call = call_##function}; \
    mr_layer *mr_##function##_ex(const mr_merge_options *options) \
    { \
        return layer_new(&function##_type, options, sizeof *options); \
    }

MERGE_LAYER(add, "Add", MERGE_ELEMENTWISE)
MERGE_LAYER(subtract, "Subtract", MERGE_ELEMENTWISE)
MERGE_LAYER(multiply, "Multiply", MERGE_UNPADDED)
MERGE_LAYER(average, "Average", MERGE_ELEMENTWISE)
MERGE_LAYER(maximum, "Maximum", MERGE_UNPADDED)
MERGE_LAYER(minimum, "Minimum", MERGE_UNPADDED)
