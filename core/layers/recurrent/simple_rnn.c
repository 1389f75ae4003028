/* SimpleRNN: each output is an activation of the input and the output before. */
#include "core/layers/recurrent/recurrent.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    recurrence self;
    if (!recurrence_begin(&self, builder, options, 1, 1))
        return NULL;
    self.request.bias = recurrence_bias(&self);
    return recurrence_end(&self);
}

static const option table[] = {
    RECURRENT_OPTIONS,
    {0},
};

const layer_type simple_rnn_type = {"SimpleRNN",
                                    table,
                                    sizeof(mr_simple_rnn_options),
                                    .many_inputs = true,
                                    .is_recurrent = true,
                                    .keras.ignores_activity_in = ONLY_KERAS3,
                                    .call = call};

LAYER_CONSTRUCTOR(simple_rnn)
