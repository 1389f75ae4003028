/* Layers that read a sequence step by step. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_RECURRENT_H
#define MILLRACE_LAYERS_RECURRENT_H

#include <millrace/model.h>

/* Reads steps x features, and gives the last step's output. A padded step keeps the state and repeats the
 * output. To start from a state, call it on three inputs: the sequence, the output and the cell. As in
 * Keras 3, it then reads padded steps like any others. */
typedef struct mr_lstm_options {
    size_t struct_size;
    mr_context *context;
    int units;
    bool return_sequences;             /* gives every step's output instead */
    bool return_state;                 /* also gives the final output and cell: see mr_symbol_sibling */
    bool go_backwards;                 /* reads from the last step, and gives outputs in the order read */
    bool zero_output_for_mask;         /* a padded step's output is 0 */
    double dropout, recurrent_dropout; /* of the input and of the fed-back output; alike at every step */
    const char *activation;            /* Default: "tanh" */
    const char *recurrent_activation;  /* of the gates. Default: "sigmoid" */
    const char *name;
    mr_optional use_bias;
    mr_optional unit_forget_bias; /* the bias starts at 1 for the forget gate, else 0. Default: true */
    const char *kernel_initializer;
    const char *recurrent_initializer; /* Default: "orthogonal" */
    const char *bias_initializer;      /* used only without unit_forget_bias */
    mr_regularizer kernel_regularizer, recurrent_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, recurrent_constraint, bias_constraint;
} mr_lstm_options;
MR_API mr_layer *mr_lstm_ex(const mr_lstm_options *options);
#define mr_lstm(...) MR_CALL(mr_lstm, .context = __VA_ARGS__)

#endif
