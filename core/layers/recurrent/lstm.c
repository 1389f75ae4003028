/* LSTM. */
#include "core/layers/recurrent/recurrent.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    mr_recurrent_options lstm = *(const mr_recurrent_options *)options;
    if (lstm.unit_forget_bias.value != 0)
        lstm.bias_initializer = "unit_forget_bias";
    recurrence self;
    if (!recurrence_begin(&self, builder, &lstm, 4, 2))
        return NULL;
    self.request.bias = recurrence_bias(&self);
    return recurrence_end(&self);
}

static const option table[] = {
    RECURRENT_OPTIONS,
    {ACTIVATION_OPTION(mr_recurrent_options, recurrent_activation, "sigmoid")},
    {OPTION(mr_recurrent_options, unit_forget_bias, OPTION_SWITCH), .fallback = "true"},
    {0},
};

const layer_type lstm_type = {"LSTM",
                              table,
                              sizeof(mr_lstm_options),
                              .many_inputs = true,
                              .is_recurrent = true,
                              .keras.gates = "yyny",
                              .call = call};

LAYER_CONSTRUCTOR(lstm)
