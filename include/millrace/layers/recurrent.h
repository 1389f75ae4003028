/* Layers that read a sequence step by step. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_RECURRENT_H
#define MILLRACE_LAYERS_RECURRENT_H

#include <millrace/model.h>

/* Each reads steps x features, and gives the last step's output. A padded step keeps the state and repeats
 * the output. To start from a state, call the layer on the sequence and then the states: an LSTM's output and
 * cell, or another's output. */
typedef struct mr_recurrent_options {
    size_t struct_size;
    mr_context *context;
    int units;
    bool return_sequences;             /* gives every step's output instead */
    bool return_state;                 /* also gives the final states: see mr_symbol_sibling */
    bool go_backwards;                 /* reads from the last step, and gives outputs in the order read */
    bool zero_output_for_mask;         /* a padded step's output is 0 */
    double dropout, recurrent_dropout; /* of the input and of the fed-back output; alike at every step */
    const char *activation;            /* Default: "tanh" */
    const char *recurrent_activation;  /* of the gates of an LSTM or a GRU. Default: "sigmoid" */
    const char *name;
    mr_optional use_bias;
    mr_optional unit_forget_bias; /* an LSTM's bias starts at 1 for the forget gate, else 0. Default: true */
    mr_optional reset_after;      /* a GRU's reset gate applies after the recurrent product. Default: true */
    const char *kernel_initializer;
    const char *recurrent_initializer; /* Default: "orthogonal" */
    const char *bias_initializer;      /* used only without unit_forget_bias */
    mr_regularizer kernel_regularizer, recurrent_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, recurrent_constraint, bias_constraint;
} mr_recurrent_options;

typedef mr_recurrent_options mr_lstm_options;
MR_API mr_layer *mr_lstm_ex(const mr_lstm_options *options);
#define mr_lstm(...) MR_CALL(mr_lstm, .context = __VA_ARGS__)

typedef mr_recurrent_options mr_gru_options;
MR_API mr_layer *mr_gru_ex(const mr_gru_options *options);
#define mr_gru(...) MR_CALL(mr_gru, .context = __VA_ARGS__)

typedef mr_recurrent_options mr_simple_rnn_options;
MR_API mr_layer *mr_simple_rnn_ex(const mr_simple_rnn_options *options);
#define mr_simple_rnn(...) MR_CALL(mr_simple_rnn, .context = __VA_ARGS__)

/* Reads a sequence both ways: `mr_bidirectional(mr, mr_lstm(mr, 64))`. States, in and out, are those of the
 * forward layer and then of the backward one. Padded steps give zeros. */
typedef struct mr_bidirectional_options {
    size_t struct_size;
    mr_context *context;
    mr_layer *layer;          /* one of the three above, which has not been called yet */
    const char *merge_mode;   /* "concat" (the default), "sum", "mul", "ave", or "none" for two outputs */
    mr_layer *backward_layer; /* Default: one like `layer` that goes the other way */
    const char *name;
} mr_bidirectional_options;
MR_API mr_layer *mr_bidirectional_ex(const mr_bidirectional_options *options);
#define mr_bidirectional(...) MR_CALL(mr_bidirectional, .context = __VA_ARGS__)

/* Applies a layer to each step. For a whole model, use mr_model_as_layer. */
typedef struct mr_time_distributed_options {
    size_t struct_size;
    mr_context *context;
    mr_layer *layer;
    const char *name;
} mr_time_distributed_options;
MR_API mr_layer *mr_time_distributed_ex(const mr_time_distributed_options *options);
#define mr_time_distributed(...) MR_CALL(mr_time_distributed, .context = __VA_ARGS__)

#endif
