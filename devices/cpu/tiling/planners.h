/* The kernels that the CPU runs: for each, the function that plans it, the one that tells whether to claim it
 * if it is a composite, and which of its operands may be narrow. */
#ifndef DEVICES_CPU_TILING_PLANNERS_H
#define DEVICES_CPU_TILING_PLANNERS_H

typedef enum narrow_support {
    NARROW_NEVER,    /* but for pairs: see pairs_suit */
    NARROW_INPUTS,   /* which it widens itself */
    NARROW_OPERANDS, /* its outputs too */
} narrow_support;

#define EVERY_PLANNER(X) \
    X(OP_MAP, plan_expression, always_suits, NARROW_NEVER) \
    X(OP_REDUCE, plan_expression, always_suits, NARROW_NEVER) \
    X(OP_MATMUL, plan_matmul, always_suits, NARROW_NEVER) \
    X(OP_GATHER, plan_gather, always_suits, NARROW_NEVER) \
    X(OP_SCATTER_ADD, plan_scatter_add, always_suits, NARROW_NEVER) \
    X(OP_STORE_ROWS, plan_store_rows, always_suits, NARROW_NEVER) \
    X(OP_UNIQUE, plan_unique, always_suits, NARROW_NEVER) \
    X(OP_UNFOLD, plan_unfold_or_fold, always_suits, NARROW_NEVER) \
    X(OP_FOLD, plan_unfold_or_fold, always_suits, NARROW_NEVER) \
    X(OP_RANDOM, plan_random, always_suits, NARROW_NEVER) \
    X(OP_CONVOLUTION, plan_convolution, always_suits, NARROW_NEVER) \
    X(OP_CONVOLUTION_INPUT_GRADIENT, plan_convolution, always_suits, NARROW_NEVER) \
    X(OP_CONVOLUTION_KERNEL_GRADIENT, plan_convolution, always_suits, NARROW_NEVER) \
    X(OP_MAX_POOL, plan_channelwise, always_suits, NARROW_INPUTS) \
    X(OP_POOL_CELLS, plan_channelwise, always_suits, NARROW_INPUTS) \
    X(OP_UNPOOL, plan_channelwise, always_suits, NARROW_INPUTS) \
    X(OP_MOMENTS, plan_moments, always_suits, NARROW_INPUTS) \
    X(OP_ATTENTION, plan_attention, attention_suits, NARROW_OPERANDS) \
    X(OP_ATTENTION_GRADIENT, plan_attention_gradient, always_suits, NARROW_OPERANDS) \
    X(OP_ATTENTION_BIAS_GRADIENT, plan_attention_bias_gradient, always_suits, NARROW_INPUTS) \
    X(OP_RECURRENT, plan_recurrent, always_suits, NARROW_NEVER) \
    X(OP_RECURRENT_GRADIENT, plan_recurrent_gradient, always_suits, NARROW_NEVER)

#endif
