/* GRU. */
#include "core/base/text/json.h"
#include "core/layers/recurrent/recurrent.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    const mr_recurrent_options *gru = options;
    recurrence self;
    if (!recurrence_begin(&self, builder, gru, 3, 1))
        return NULL;
    self.request.steps.resets_after = gru->reset_after.value != 0;
    if (!self.request.steps.resets_after) {
        self.request.bias = recurrence_bias(&self);
    } else if (gru->use_bias.value != 0) {
        mr_tensor *biases = WEIGHT(builder, gru, bias, "bias", MR_SHAPE(2, 3 * (int64_t)gru->units));
        self.request.bias = op_select(biases, 0, 0);
        self.request.steps.recurrent_bias = op_select(biases, 0, 1);
    }
    return recurrence_end(&self);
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
