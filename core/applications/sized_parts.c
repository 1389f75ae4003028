/* The parts that the networks for tables, text and series share. */
#include "core/applications/sized.h"

#include "core/base/array.h"

#include <millrace/layers.h>

enum {
    TOKEN_WIDTH = 64,
    CATEGORY_WIDTH = 8,
    HIDDEN_UNITS = 128,
    STEPS_PER_FEATURE = 8,
    MOST_STEPPED_FEATURES = 512,
};

#define DROPOUT 0.1
#define FEATURE_PENALTY 0.5 /* beside the summed loss of an epoch, so a small table leans on few features */
#define OUTLIER 4.0         /* deviations, toward which a feature is bent */
#define STEP_SHARPNESS 40   /* times the initializer's deviation of 0.05 */
#define STEP_HEIGHT 0.35

mr_symbol *sized_join(const network_plan *plan, symbol_list *rows)
{
    if (rows->count == 1)
        return rows->items[0];
    return LIST_PUSH(plan->memory, rows, NULL) ? mr_call_ex(mr_concatenate(plan->context), rows->items)
                                               : NULL;
}

mr_shape sized_shape(const mr_symbol *symbol)
{
    return symbol ? shape_without_first(mr_symbol_describe(symbol).shape) : (mr_shape){0};
}

mr_symbol *sized_embed_tokens(const network_plan *plan, const network_input *input)
{
    return mr_call(mr_embedding(plan->context, input->id_count, TOKEN_WIDTH, .mask_zero = true),
                   input->symbol);
}

static mr_symbol *squash(mr_context *mr, mr_symbol *x, double before, double after)
{
    x = mr_call(mr_activation(mr, "tanh"), mr_call(mr_rescaling(mr, before), x));
    return mr_call(mr_rescaling(mr, after), x);
}

/* Gives each feature a few soft steps, whose places are learned: what a tree's splits find, and dense layers
 * find only slowly. */
static mr_symbol *with_steps(mr_context *mr, mr_symbol *row)
{
    int64_t features = sized_shape(row).dims[0];
    row = squash(mr, row, 1 / OUTLIER, OUTLIER);
    if (features > MOST_STEPPED_FEATURES)
        return row;
    mr_layer *lines =
        mr_einsum_dense(mr, "ab,bc->abc", MR_SHAPE(features, STEPS_PER_FEATURE), "bc",
                        .kernel_initializer = "random_normal", .bias_initializer = "random_normal");
    mr_symbol *steps = squash(mr, mr_call(lines, row), STEP_SHARPNESS, STEP_HEIGHT);
    return mr_call(mr_concatenate(mr), row, mr_call(mr_flatten(mr), steps));
}

mr_symbol *sized_features(const network_plan *plan, const network_input *input)
{
    mr_context *mr = plan->context;
    switch (input->kind) {
    case INPUT_CATEGORY:
        return mr_call(mr_flatten(mr),
                       mr_call(mr_embedding(mr, input->id_count, CATEGORY_WIDTH), input->symbol));
    case INPUT_TOKENS:
        return mr_call(mr_global_average_pooling1d(mr), sized_embed_tokens(plan, input));
    case INPUT_ROW:
        return with_steps(mr, input->symbol);
    default:
        return mr_call(mr_flatten(mr), input->symbol);
    }
}

mr_symbol *sized_hidden(const network_plan *plan, mr_symbol *row)
{
    mr_context *mr = plan->context;
    mr_regularizer sparsity = {.l1 = FEATURE_PENALTY / (double)plan->examples};
    row = mr_call(mr_dense(mr, HIDDEN_UNITS, "gelu", .kernel_regularizer = sparsity), row);
    row = mr_call(mr_dropout(mr, DROPOUT), row);
    row = mr_call(mr_dense(mr, HIDDEN_UNITS, "gelu"), row);
    return mr_call(mr_dropout(mr, DROPOUT), row);
}

mr_symbol *sized_outputs(const network_plan *plan, mr_symbol *row)
{
    return mr_call(mr_dense(plan->context, plan->outputs, .kernel_initializer = "zeros"), row);
}
