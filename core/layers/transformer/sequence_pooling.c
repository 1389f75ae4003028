/* SequencePooling: one vector for a sequence, from the steps at which its second input is not 0. */
#include "core/base/text/text.h"
#include "core/layers/transformer/transformer.h"

typedef struct pooling_options {
    size_t struct_size;
    mr_context *context;
    const char *mode;
    mr_optional padding_id;
    const char *name;
} pooling_options;

/* Each takes batch x steps x features, and whether a step counts, as batch x steps x 1. */

static mr_tensor *sum_of(mr_tensor *x, mr_tensor *counts)
{
    return mr_op_sum(mr_op_where(counts, x, mr_op_scalar(x, 0)), 1);
}

static mr_tensor *first(mr_tensor *x, mr_tensor *counts)
{
    (void)counts;
    return op_select(x, 1, 0);
}

static mr_tensor *last(mr_tensor *x, mr_tensor *counts)
{
    mr_dtype outer = graph_switch_precision(x->graph, MR_FLOAT32); /* 16 bits cannot count far enough */
    mr_tensor *steps = mr_op_expand_dims(op_iota(x, tensor_dim(x, 1)), -1);
    mr_tensor *is_last = mr_op_equal(steps, op_max_axes(mr_op_multiply(steps, counts), 1U << 1));
    graph_switch_precision(x->graph, outer);
    return sum_of(x, is_last);
}

static mr_tensor *mean(mr_tensor *x, mr_tensor *counts)
{
    return op_divide_or_zero(sum_of(x, counts), mr_op_sum(counts, 1));
}

static mr_tensor *mean_sqrt(mr_tensor *x, mr_tensor *counts)
{
    return op_divide_or_zero(sum_of(x, counts), mr_op_sqrt(mr_op_sum(counts, 1)));
}

static mr_tensor *largest(mr_tensor *x, mr_tensor *counts)
{
    return mr_op_max(mr_op_where(counts, x, mr_op_scalar(x, -1e9)), 1);
}

static const struct pooling_mode {
    const char *name;
    mr_tensor *(*pool)(mr_tensor *x, mr_tensor *counts);
} modes[] = {{"first", first}, {"last", last}, {"mean", mean}, {"mean_sqrt", mean_sqrt}, {"max", largest}};

static const struct pooling_mode *find_mode(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (text_equal(modes[i].name, name))
            return &modes[i];
    return NULL;
}

static bool mode_exists(const char *name)
{
    return find_mode(name);
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const pooling_options *given = options;
    if (builder->input_count < 2 || builder->input_count > 3)
        return builder_fail(builder, "it takes a sequence, its mask and perhaps its ids");
    if (!expect_sequences(builder, x))
        return NULL;
    mr_tensor *mask = builder->inputs[1].tensor;
    if (builder->input_count == 3 && given->padding_id.set)
        mask = mr_op_where(ids_equal(builder->inputs[2].tensor, given->padding_id.value),
                           mr_op_scalar(mask, 0), mask);
    return find_mode(given->mode)->pool(x, mr_op_expand_dims(mr_op_cast(mask, MR_BOOL), -1));
}

static const option table[] = {
    {LAYER_NAME_OPTION(pooling_options)},
    {OPTION(pooling_options, mode, OPTION_NAME), .fallback = "mean", .accepts = mode_exists},
    {OPTION(pooling_options, padding_id, OPTION_INDEX), .fallback = "null", .range = RANGE_NOT_NEGATIVE},
    {0},
};

const layer_type sequence_pooling_type = {"SequencePooling",        table,
                                          sizeof(pooling_options),  .many_inputs = true,
                                          .keras.is_unknown = true, .call = call};

mr_layer *sequence_pooling_new(mr_context *mr, const char *mode, int padding_id, const char *name)
{
    pooling_options options = {sizeof options, mr, mode, {padding_id >= 0, padding_id}, name};
    return layer_new(&sequence_pooling_type, &options, sizeof options);
}
