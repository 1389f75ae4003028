/* Attention. millrace/layers.h explains the options that layers share. */
#ifndef MILLRACE_LAYERS_ATTENTION_H
#define MILLRACE_LAYERS_ATTENTION_H

#include <millrace/model.h>

/* Call it on the queries and the values, then the keys if they are not the values, then any attention mask.
 * No position attends to padding, and the output has the queries' mask. */
typedef struct mr_multi_head_attention_options {
    size_t struct_size;
    mr_context *context;
    int num_heads, key_dim;
    int value_dim;                /* Default: key_dim */
    double dropout;               /* of the attention scores */
    bool use_causal_mask;         /* no position attends to a later one */
    bool has_attention_mask;      /* the last input, queries x values, is 0 where one may not attend */
    bool return_attention_scores; /* heads x queries x values: see mr_symbol_sibling */
    mr_shape output_shape;        /* of each position. Default: the queries' */
    mr_shape attention_axes;      /* Default: all but the batch and the last */
    const char *name;
    mr_optional use_bias;
    const char *kernel_initializer, *bias_initializer;
    mr_regularizer kernel_regularizer, bias_regularizer;
    mr_constraint kernel_constraint, bias_constraint;
} mr_multi_head_attention_options;
MR_API mr_layer *mr_multi_head_attention_ex(const mr_multi_head_attention_options *options);
#define mr_multi_head_attention(...) MR_CALL(mr_multi_head_attention, .context = __VA_ARGS__)

#endif
