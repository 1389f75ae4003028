/* A recurrent network, for text and for series. */
#include "core/applications/sized.h"

#include <millrace/layers.h>

enum {
    UNITS = 64,
    FORECAST_UNITS = 32,
};

#define TOKEN_DROPOUT 0.5
#define LEVEL_PENALTY 2.0 /* beside the summed loss of an epoch */

/* One telling word decides, wherever it stands. Padding gives zeros, which no rectified state is below. An
 * operation ends the mask without the warning that Keras gives where pooling does. */
static mr_symbol *read_tokens(const network_plan *plan, const network_input *input)
{
    mr_context *mr = plan->context;
    mr_symbol *x = mr_call(mr_dropout(mr, TOKEN_DROPOUT), sized_embed_tokens(plan, input));
    x = mr_call(mr_bidirectional(mr, mr_gru(mr, UNITS, .return_sequences = true)), x);
    return mr_call(mr_global_max_pooling1d(mr), mr_call(mr_operation(mr, "relu"), x));
}

/* The steps lie beside the last state, for a linear path to the outputs. */
static mr_symbol *read_series(const network_plan *plan, const network_input *input)
{
    mr_context *mr = plan->context;
    return mr_call(mr_concatenate(mr), mr_call(mr_gru(mr, UNITS), input->symbol),
                   mr_call(mr_flatten(mr), input->symbol));
}

static mr_symbol *pick(const network_plan *plan, mr_symbol *x, const char *index)
{
    return mr_call(mr_operation(plan->context, "get_item", .index = index), x);
}

/* Each target's last value, for every step of the horizon. */
static mr_symbol *persistence(const network_plan *plan, mr_symbol *window)
{
    mr_context *mr = plan->context;
    mr_symbol *last = pick(plan, window, arena_format(plan->memory, ":, -1, :%d", plan->past_targets));
    int horizon = plan->outputs / plan->past_targets;
    return horizon > 1 ? mr_call(mr_flatten(mr), mr_call(mr_repeat_vector(mr, horizon), last)) : last;
}

/* A forecast is the change from the last step, told by the earlier steps' differences from it. So a series
 * that trends beyond all that was trained on still looks familiar. The levels themselves have a linear path,
 * and reach the recurrent layer only as far as they earn it. */
static mr_symbol *read_changes(const network_plan *plan, mr_symbol *window)
{
    mr_context *mr = plan->context;
    mr_symbol *last = pick(plan, window, ":, -1:, :");
    mr_symbol *differences = mr_call(mr_subtract(mr), window, last);
    mr_layer *gate = mr_dense(mr, (int)sized_shape(window).dims[1], .use_bias = MR_SET(false),
                              .kernel_initializer = "zeros",
                              .kernel_regularizer = {.l1 = LEVEL_PENALTY / (double)plan->examples});
    mr_symbol *state =
        mr_call(mr_gru(mr, FORECAST_UNITS), mr_call(mr_concatenate(mr), differences, mr_call(gate, window)));
    mr_symbol *linear = mr_call(mr_flatten(mr), mr_call(mr_concatenate(mr, .axis = 1), differences, last));
    return mr_call(mr_concatenate(mr), state, linear);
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
    symbol_list rows = {0}, columns = {0};
    mr_symbol *past = NULL;
    for (size_t i = 0; i < plan->inputs.count; i++) {
        const network_input *input = &plan->inputs.items[i];
        if (input->kind == INPUT_TOKENS) {
            (void)LIST_PUSH(plan->memory, &rows, read_tokens(plan, input));
        } else if (input->kind != INPUT_SERIES) {
            (void)LIST_PUSH(plan->memory, &columns, sized_features(plan, input));
        } else if (plan->past_targets && !past) {
            past = input->symbol;
            (void)LIST_PUSH(plan->memory, &rows, read_changes(plan, past));
        } else {
            (void)LIST_PUSH(plan->memory, &rows, read_series(plan, input));
        }
    }
    if (columns.count)
        (void)LIST_PUSH(plan->memory, &rows, sized_hidden(plan, sized_join(plan, &columns)));
    mr_symbol *outputs = sized_outputs(plan, sized_join(plan, &rows));
    return past ? mr_call(mr_add(plan->context), persistence(plan, past), outputs) : outputs;
}

const sized_network gru_network = {build, .learning_rate = 0.003, .reads_steps = true};
