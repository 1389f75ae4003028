/* The parts that the networks for tables, text and series share. */
#include "core/applications/sized.h"

#include "core/base/array.h"

#include <millrace/layers.h>

enum {
    TOKEN_WIDTH = 64,
    CATEGORY_WIDTH = 8,
    HIDDEN_UNITS = 128,
};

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
        return input->symbol;
    default:
        return mr_call(mr_flatten(mr), input->symbol);
    }
}

mr_symbol *sized_perceptron(const network_plan *plan, mr_symbol *row)
{
    mr_context *mr = plan->context;
    double share = 1 / (double)plan->examples;
    row = mr_call(mr_dense(mr, HIDDEN_UNITS, "gelu", .kernel_regularizer = {.l1 = 0.3 * share}), row);
    row = mr_call(mr_dropout(mr, 0.1), row);
    row = mr_call(mr_dense(mr, HIDDEN_UNITS, "gelu"), row);
    row = mr_call(mr_dropout(mr, 0.1), row);
    return mr_call(mr_dense(mr, plan->outputs, .kernel_initializer = "zeros"), row);
}
