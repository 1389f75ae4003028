/* LSTM: the weights, dropout, direction and outputs around op_lstm. */
#include "core/layers/parts.h"

static mr_tensor *in_reading_order(const mr_lstm_options *lstm, mr_tensor *x)
{
    int64_t steps = tensor_dim(x, 1);
    return lstm->go_backwards ? mr_op_slice(x, 1, steps - 1, steps, -1) : x;
}

static bool take_initial_state(const mr_builder *builder, int units, lstm_request *request)
{
    if (builder->input_count != 1 && builder->input_count != 3)
        return builder_fail(builder,
                            "it takes a sequence, alone or with two states, but was given %zu inputs",
                            builder->input_count);
    for (size_t i = 1; i < builder->input_count; i++) {
        mr_tensor *state = builder->inputs[i].tensor;
        if (!shape_equal(shape_without_first(state->shape), MR_SHAPE(units)))
            return builder_fail(builder, "an initial state is %s, but there are %d units",
                                shape_text(shape_without_first(state->shape)).text, units);
        request->initial[i - 1] = state;
    }
    return true;
}

static void apply_weights(mr_builder *builder, const mr_lstm_options *lstm, mr_tensor *x,
                          lstm_request *request)
{
    int64_t gates = 4 * (int64_t)lstm->units;
    int64_t features = tensor_dim(x, 2);
    mr_tensor *factors = dropout_factors(builder, MR_SHAPE(tensor_dim(x, 0), 1, features), lstm->dropout);
    x = factors ? mr_op_multiply(x, factors) : x;
    x = mr_op_matmul(x, WEIGHT(builder, lstm, kernel, "kernel", MR_SHAPE(features, gates)));
    request->recurrent_kernel =
        WEIGHT(builder, lstm, recurrent, "recurrent_kernel", MR_SHAPE(lstm->units, gates));
    mr_lstm_options biased = *lstm;
    if (lstm->unit_forget_bias.value != 0)
        biased.bias_initializer = "unit_forget_bias";
    request->projected = WITH_BIAS(builder, &biased, x);
}

/* Nonzero from each sequence's first unpadded step on. */
static mr_tensor *has_begun(mr_tensor *mask)
{
    mr_tensor *steps = op_iota(mask, tensor_dim(mask, 1));
    return mr_op_matmul(mask, mr_op_less_equal(mr_op_expand_dims(steps, -1), steps));
}

/* The steps that have an output, if some have zeros instead. An initial state is never an output. */
static mr_tensor *steps_with_output(const mr_lstm_options *lstm, const lstm_request *request)
{
    if (lstm->zero_output_for_mask)
        return request->mask;
    return request->mask && request->initial[0] ? has_begun(request->mask) : NULL;
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    const mr_lstm_options *lstm = options;
    lstm_request request = {.activation = activation_of(builder, lstm->activation),
                            .recurrent_activation = activation_of(builder, lstm->recurrent_activation)};
    if (!channels_to_last(x, "channels_last", 1) || !take_initial_state(builder, lstm->units, &request))
        return NULL;
    apply_weights(builder, lstm, in_reading_order(lstm, x), &request);
    /* Keras 3 hands a mask only to a call with one tensor. */
    if (builder->layer->keras2 || builder->input_count == 1)
        request.mask = in_reading_order(lstm, builder->inputs[0].mask);
    request.dropout =
        dropout_factors(builder, MR_SHAPE(tensor_dim(x, 0), lstm->units), lstm->recurrent_dropout);
    scan_result result = op_lstm(&request);

    for (int i = 0; lstm->return_state && i < 2; i++)
        builder_add_output(builder, result.final[i], NULL);
    mr_tensor *shown = steps_with_output(lstm, &request);
    if (!lstm->return_sequences)
        return zero_padded(result.final[0], op_select(shown, 1, tensor_dim(x, 1) - 1));
    builder->output_mask = builder->inputs[0].mask; /* which Keras does not reverse */
    return zero_padded(result.sequence, shown);
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_lstm_options)},
    {OPTION(mr_lstm_options, units, OPTION_INT), .range = RANGE_POSITIVE},
    {OPTION(mr_lstm_options, return_sequences, OPTION_FLAG)},
    {OPTION(mr_lstm_options, return_state, OPTION_FLAG)},
    {OPTION(mr_lstm_options, go_backwards, OPTION_FLAG)},
    {OPTION(mr_lstm_options, zero_output_for_mask, OPTION_FLAG)},
    {OPTION(mr_lstm_options, dropout, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION},
    {OPTION(mr_lstm_options, recurrent_dropout, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION},
    {ACTIVATION_OPTION(mr_lstm_options, activation, "tanh")},
    {ACTIVATION_OPTION(mr_lstm_options, recurrent_activation, "sigmoid")},
    {OPTION(mr_lstm_options, unit_forget_bias, OPTION_SWITCH), .fallback = "true"},
    WEIGHT_OPTIONS(mr_lstm_options, kernel, "glorot_uniform"),
    WEIGHT_OPTIONS(mr_lstm_options, recurrent, "orthogonal"),
    BIAS_OPTIONS(mr_lstm_options),
    {"stateful", OPTION_FIXED, .fallback = "false"},
    {"time_major", OPTION_FIXED, .fallback = "false", .generation = ONLY_KERAS2},
    {"implementation", OPTION_IGNORED, .generation = ONLY_KERAS2},
    {"use_cudnn", OPTION_IGNORED, .generation = ONLY_KERAS3},
    {"seed", OPTION_IGNORED, .generation = ONLY_KERAS3},
    {.key = "unroll", .kind = OPTION_IGNORED},
    {0},
};

const layer_type lstm_type = {"LSTM", table, sizeof(mr_lstm_options), .many_inputs = true, .call = call};

mr_layer *mr_lstm_ex(const mr_lstm_options *options)
{
    return layer_new(&lstm_type, options, sizeof *options);
}
