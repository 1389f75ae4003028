/* GRU. Its blocks are the update gate, the reset gate and the candidate. */
#include "core/base/text/json.h"
#include "core/layers/recurrent/recurrent.h"

typedef struct gru_cell {
    recurrence base;
    mr_tensor *recurrent_bias;                 /* with reset_after; may be NULL */
    mr_tensor *gate_kernel, *candidate_kernel; /* without: the two parts of the recurrent kernel */
} gru_cell;

static mr_tensor *blocks(const gru_cell *self, mr_tensor *x, int64_t first, int64_t count)
{
    return mr_op_slice(x, -1, first * self->base.steps.units, count * self->base.steps.units, 1);
}

static void take_step(const void *cell, mr_tensor *projected, mr_tensor **state)
{
    const gru_cell *self = cell;
    const recurrence *base = &self->base;
    bool resets_after = base->options->reset_after.value != 0;
    mr_tensor *fed = recurrence_fed(base, state[0]);
    mr_tensor *inner = mr_op_matmul(fed, resets_after ? base->recurrent_kernel : self->gate_kernel);
    inner = self->recurrent_bias ? mr_op_add(inner, self->recurrent_bias) : inner;

    activation_fn *gate = activation_of(base->builder, base->options->recurrent_activation);
    mr_tensor *kept = blocks(self, projected, 0, 1);
    kept = gate(mr_op_add(kept, blocks(self, inner, 0, 1)));
    mr_tensor *reset = blocks(self, projected, 1, 1);
    reset = gate(mr_op_add(reset, blocks(self, inner, 1, 1)));
    mr_tensor *candidate = resets_after ? mr_op_multiply(reset, blocks(self, inner, 2, 1))
                                        : mr_op_matmul(mr_op_multiply(reset, fed), self->candidate_kernel);
    candidate = activation_of(base->builder,
                              base->options->activation)(mr_op_add(candidate, blocks(self, projected, 2, 1)));
    state[0] = mr_op_add(candidate, mr_op_multiply(kept, mr_op_subtract(state[0], candidate)));
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    const mr_recurrent_options *gru = options;
    gru_cell self = {0};
    recurrence_request *steps = &self.base.steps;
    if (!recurrence_begin(&self.base, builder, gru, 3, 1))
        return NULL;
    if (gru->reset_after.value == 0) {
        steps->sequence = WITH_BIAS(builder, gru, steps->sequence);
        self.gate_kernel = blocks(&self, self.base.recurrent_kernel, 0, 2);
        self.candidate_kernel = blocks(&self, self.base.recurrent_kernel, 2, 1);
    } else if (gru->use_bias.value != 0) {
        mr_tensor *biases = WEIGHT(builder, gru, bias, "bias", MR_SHAPE(2, 3 * steps->units));
        steps->sequence = mr_op_add(steps->sequence, op_select(biases, 0, 0));
        self.recurrent_bias = op_select(biases, 0, 1);
    }
    steps->step = take_step;
    return recurrence_end(&self.base, op_recurrence(steps));
}

static const option table[] = {
    RECURRENT_OPTIONS,
    {ACTIVATION_OPTION(mr_recurrent_options, recurrent_activation, "sigmoid")},
    {OPTION(mr_recurrent_options, reset_after, OPTION_SWITCH), .fallback = "true"},
    {0},
};

/* Old versions of Keras 2 lack the option, and reset before. */
static json_t *import_config(json_t *config, option_generation generation)
{
    bool is_old = generation == ONLY_KERAS2 && !json_object_get(config, "reset_after");
    return is_old ? json_with(config, "reset_after", json_false()) : config;
}

const layer_type gru_type = {"GRU",
                             table,
                             sizeof(mr_gru_options),
                             .many_inputs = true,
                             .is_recurrent = true,
                             .keras = {.import_config = import_config, .gates = "yyn"},
                             .call = call};

LAYER_CONSTRUCTOR(gru)
