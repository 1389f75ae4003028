/* The layers of pretrained transformers. Keras lacks them, so a model that has one is saved as a checkpoint
 * or as ONNX. They take sequences of steps x features; millrace/layers.h explains the options that they share
 * with other layers. */
#ifndef MILLRACE_LAYERS_TRANSFORMER_H
#define MILLRACE_LAYERS_TRANSFORMER_H

#include <millrace/model.h>

/* A learned vector for each step, to be added to the embeddings. Only the input's length matters. */
typedef struct mr_position_embedding_options {
    size_t struct_size;
    mr_context *context;
    int sequence_length, output_dim; /* the table's rows, and its width */
    /* Counts as RoBERTa does. The input is then the ids: this one takes the row of its own number, and the
     * others take the rows after it, in turn. */
    mr_optional padding_id;
    const char *embeddings_initializer; /* Default: "uniform" */
    const char *name;
} mr_position_embedding_options;
MR_API mr_layer *mr_position_embedding_ex(const mr_position_embedding_options *options);
#define mr_position_embedding(...) MR_CALL(mr_position_embedding, .context = __VA_ARGS__)

/* Turns each value of the last axis's first half with its fellow in the second half, by its step's number
 * times a frequency. The input may have an axis of heads before the last. */
typedef struct mr_rotary_embedding_options {
    size_t struct_size;
    mr_context *context;
    double max_wavelength;  /* pair i of n has the frequency max_wavelength^(-i/n). Default: 10,000 */
    mr_numbers frequencies; /* or one for each pair, in radians for a step */
    const char *name;
} mr_rotary_embedding_options;
MR_API mr_layer *mr_rotary_embedding_ex(const mr_rotary_embedding_options *options);
#define mr_rotary_embedding(...) MR_CALL(mr_rotary_embedding, .context = __VA_ARGS__)

/* Divides by the root of the mean square over the last axis, and multiplies by a learned scale. */
typedef struct mr_rms_normalization_options {
    size_t struct_size;
    mr_context *context;
    double epsilon; /* Default: 1e-6 */
    const char *name;
} mr_rms_normalization_options;
MR_API mr_layer *mr_rms_normalization_ex(const mr_rms_normalization_options *options);
#define mr_rms_normalization(...) MR_CALL(mr_rms_normalization, .context = __VA_ARGS__)

/* down(activation(gate(x)) * up(x)), with three dense projections. The output has the input's width. */
typedef struct mr_gated_feed_forward_options {
    size_t struct_size;
    mr_context *context;
    int units;              /* of `gate` and `up` */
    const char *activation; /* Default: "silu" */
    mr_optional use_bias;
    const char *name;
} mr_gated_feed_forward_options;
MR_API mr_layer *mr_gated_feed_forward_ex(const mr_gated_feed_forward_options *options);
#define mr_gated_feed_forward(...) MR_CALL(mr_gated_feed_forward, .context = __VA_ARGS__)

/* A sequence attends to itself. No step attends to padding: the input's, or the steps at which a second
 * input is 0. The output has the input's width. */
typedef struct mr_self_attention_options {
    size_t struct_size;
    mr_context *context;
    int num_heads;
    int head_dim;            /* Default: the input's width over num_heads */
    int num_key_value_heads; /* divides num_heads. Default: num_heads */
    bool causal;             /* no step attends to a later one */
    double dropout;          /* of the attention scores */
    double scale;            /* of the scores. Default: 1 / sqrt(head_dim) */
    /* Either one turns the queries and keys, as a rotary embedding with that option does. */
    double max_wavelength;
    mr_numbers frequencies;
    mr_optional use_bias;        /* of the queries, keys and values */
    mr_optional use_output_bias; /* Default: true */
    const char *name;
} mr_self_attention_options;
MR_API mr_layer *mr_self_attention_ex(const mr_self_attention_options *options);
#define mr_self_attention(...) MR_CALL(mr_self_attention, .context = __VA_ARGS__)

#endif
