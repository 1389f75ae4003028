/* What LSTM, GRU and SimpleRNN share: the weights, dropout, direction and outputs. */
#include "core/layers/recurrent/recurrent.h"

#include "core/loops/scan.h"

static bool take_initial_state(recurrence *self)
{
    const mr_builder *builder = self->builder;
    int units = self->options->units;
    if (builder->input_count != 1 && builder->input_count != 1 + self->state_count)
        return builder_fail(builder, "it takes a sequence, alone or with %s, but was given %zu inputs",
                            self->state_count == 1 ? "one state" : "two states", builder->input_count);
    for (size_t i = 1; i < builder->input_count; i++) {
        mr_tensor *state = builder->inputs[i].tensor;
        if (!shape_equal(shape_without_first(state->shape), MR_SHAPE(units)))
            return builder_fail(builder, "an initial state is %s, but there are %d units",
                                shape_text(shape_without_first(state->shape)).text, units);
        self->request.steps.gated.initial[i - 1] = state;
    }
    return true;
}

/* The three layers share a struct of options. Their blocks tell them apart. */
static const char *stray_option(const mr_recurrent_options *options, int64_t blocks)
{
    if (blocks == 1 && options->recurrent_activation)
        return "recurrent_activation";
    if (blocks != 3 && options->reset_after.set)
        return "reset_after";
    return blocks != 4 && options->unit_forget_bias.set ? "unit_forget_bias" : NULL;
}

bool recurrence_begin(recurrence *self, mr_builder *builder, const mr_recurrent_options *options,
                      int64_t blocks, size_t state_count)
{
    *self = (recurrence){builder, options, state_count, {.expects_gradient = builder->training}};
    const char *stray = stray_option(options, blocks);
    if (stray)
        return builder_fail(builder, "it has no option %s", stray);
    mr_tensor *x = channels_to_last(builder->inputs[0].tensor, "channels_last", 1);
    if (!x || !take_initial_state(self))
        return false;
    recurrent_request *request = &self->request;
    gated_request *steps = &request->steps.gated;
    mr_tensor *mask = swap_batch_and_time(builder->inputs[0].mask);
    steps->mask = options->go_backwards ? op_reverse(mask, 0) : mask;
    request->inputs = swap_batch_and_time(options->go_backwards ? op_reverse(x, 1) : x);
    steps->activation = activation_of(builder, options->activation);
    steps->recurrent_activation = blocks > 1 ? activation_of(builder, options->recurrent_activation) : NULL;

    int64_t width = blocks * options->units;
    int64_t examples = tensor_dim(x, 0);
    int64_t features = tensor_dim(x, 2);
    request->input_dropout = dropout_factors(builder, MR_SHAPE(examples, features), options->dropout);
    request->kernel = WEIGHT(builder, options, kernel, "kernel", MR_SHAPE(features, width));
    steps->recurrent_kernel =
        WEIGHT(builder, options, recurrent, "recurrent_kernel", MR_SHAPE(options->units, width));
    steps->dropout = dropout_factors(builder, MR_SHAPE(examples, options->units), options->recurrent_dropout);
    return request->inputs && request->kernel && steps->recurrent_kernel;
}

mr_tensor *recurrence_bias(const recurrence *self)
{
    if (self->options->use_bias.value == 0)
        return NULL;
    return WEIGHT(self->builder, self->options, bias, "bias", MR_SHAPE(tensor_dim(self->request.kernel, 1)));
}

/* Nonzero from each sequence's first unpadded step on. */
static mr_tensor *has_begun(mr_tensor *mask)
{
    scan loop = scan_begin(mask->graph, tensor_dim(mask, 0), false);
    mr_tensor *before = scan_state(&loop, op_filled(mask, 0, MR_SHAPE(tensor_dim(mask, 1))));
    mr_tensor *now = mr_op_maximum(before, mr_op_abs(scan_input(&loop, mask)));
    scan_update(&loop, before, now);
    scan_keep(&loop, now);
    scan_end(&loop);
    return scan_stacked(&loop, now);
}

/* The steps that have an output, if some have zeros instead. An initial state is never an output. */
static mr_tensor *steps_with_output(const recurrence *self)
{
    mr_tensor *mask = self->request.steps.gated.mask;
    if (self->options->zero_output_for_mask)
        return mask;
    return mask && self->request.steps.gated.initial[0] ? has_begun(mask) : NULL;
}

mr_tensor *recurrence_end(const recurrence *self)
{
    mr_builder *builder = self->builder;
    recurrence_result result = op_recurrent(&self->request);
    for (size_t i = 0; self->options->return_state && i < self->state_count; i++)
        builder_add_output(builder, result.final[i], NULL);
    mr_tensor *shown = steps_with_output(self);
    if (!self->options->return_sequences)
        return zero_padded(result.final[0], op_select(shown, 0, tensor_dim(shown, 0) - 1));
    builder->output_mask = builder->inputs[0].mask; /* which Keras does not reverse */
    return swap_batch_and_time(zero_padded(result.sequences[0], shown));
}
