/* A recurrent network, for text and for series. */
#include "core/applications/sized.h"

#include <millrace/layers.h>

static mr_symbol *read_tokens(const network_plan *plan, const network_input *input)
{
    mr_context *mr = plan->context;
    mr_symbol *x = mr_call(mr_dropout(mr, 0.3), sized_embed_tokens(plan, input));
    x = mr_call(mr_bidirectional(mr, mr_gru(mr, 32, .return_sequences = true)), x);
    return mr_call(mr_global_average_pooling1d(mr), x);
}

static mr_symbol *read_series(const network_plan *plan, const network_input *input)
{
    mr_context *mr = plan->context;
    return mr_call(mr_concatenate(mr), mr_call(mr_gru(mr, 32), input->symbol), sized_features(plan, input));
}

static bool check_inputs(const network_plan *plan)
{
    bool has_steps = false;
    for (size_t i = 0; i < plan->inputs.count; i++) {
        input_kind kind = plan->inputs.items[i].kind;
        if (kind == INPUT_IMAGE || kind == INPUT_VOLUME)
            return FAIL(plan->memory->error, MR_BAD_DATA,
                        "gru reads text or a series, but these are images; use convnet, or unet for masks");
        has_steps |= kind == INPUT_TOKENS || kind == INPUT_SERIES;
    }
    return has_steps || FAIL(plan->memory->error, MR_BAD_DATA,
                             "gru reads text or a series of steps x features, but these examples are single "
                             "rows; use mlp, give --window N for a series, or name a column with --text");
}

static mr_symbol *build(const network_plan *plan)
{
    if (!check_inputs(plan))
        return NULL;
    symbol_list rows = {0};
    for (size_t i = 0; i < plan->inputs.count; i++) {
        const network_input *input = &plan->inputs.items[i];
        mr_symbol *row = input->kind == INPUT_TOKENS   ? read_tokens(plan, input)
                         : input->kind == INPUT_SERIES ? read_series(plan, input)
                                                       : sized_features(plan, input);
        (void)LIST_PUSH(plan->memory, &rows, row);
    }
    return mr_call(mr_dense(plan->context, plan->outputs), sized_join(plan, &rows));
}

const sized_network gru_network = {build, .learning_rate = 0.002, .reads_steps = true};
