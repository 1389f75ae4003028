/* What LSTM, GRU and SimpleRNN share: the weights, dropout, direction and outputs. */
#ifndef CORE_LAYERS_RECURRENT_RECURRENT_H
#define CORE_LAYERS_RECURRENT_RECURRENT_H

#include "core/layers/parts.h"

/* clang-format off */
#define RECURRENT_OPTIONS \
    {LAYER_NAME_OPTION(mr_recurrent_options)}, \
    {OPTION(mr_recurrent_options, units, OPTION_INT), .range = RANGE_POSITIVE}, \
    {OPTION(mr_recurrent_options, return_sequences, OPTION_FLAG)}, \
    {OPTION(mr_recurrent_options, return_state, OPTION_FLAG)}, \
    {OPTION(mr_recurrent_options, go_backwards, OPTION_FLAG)}, \
    {OPTION(mr_recurrent_options, zero_output_for_mask, OPTION_FLAG)}, \
    {OPTION(mr_recurrent_options, dropout, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION}, \
    {OPTION(mr_recurrent_options, recurrent_dropout, OPTION_NUMBER), .fallback = "0", .range = RANGE_FRACTION}, \
    {ACTIVATION_OPTION(mr_recurrent_options, activation, "tanh")}, \
    WEIGHT_OPTIONS(mr_recurrent_options, kernel, "glorot_uniform"), \
    WEIGHT_OPTIONS(mr_recurrent_options, recurrent, "orthogonal"), \
    BIAS_OPTIONS(mr_recurrent_options), \
    {"stateful", OPTION_FIXED, .fallback = "false"}, \
    {"time_major", OPTION_FIXED, .fallback = "false", .generation = ONLY_KERAS2}, \
    {"implementation", OPTION_IGNORED, .generation = ONLY_KERAS2}, \
    {"use_cudnn", OPTION_IGNORED, .generation = ONLY_KERAS3}, \
    {"seed", OPTION_IGNORED, .generation = ONLY_KERAS3}, \
    {.key = "unroll", .kind = OPTION_IGNORED}
/* clang-format on */

typedef struct recurrence {
    mr_builder *builder;
    const mr_recurrent_options *options;
    size_t state_count;
    recurrent_request request;
} recurrence;

/* Makes the two kernels, each `blocks` times as wide as there are units. The bias is the layer's to make. */
bool recurrence_begin(recurrence *self, mr_builder *builder, const mr_recurrent_options *options,
                      int64_t blocks, size_t state_count);

/* A bias for each column of the kernels, or NULL if the layer has none. */
mr_tensor *recurrence_bias(const recurrence *self);

/* Runs the request, and returns the layer's first output. */
mr_tensor *recurrence_end(const recurrence *self);

#endif
