/* The kernels that the CPU runs: for each, the function that plans it, the one that tells whether to claim it
 * if it is a composite, and whether it widens narrow inputs itself. */
#ifndef DEVICES_CPU_TILING_PLANNERS_H
#define DEVICES_CPU_TILING_PLANNERS_H

#define EVERY_PLANNER(X) \
    X(OP_MAP, plan_expression, always_suits, false) \
    X(OP_REDUCE, plan_expression, always_suits, false) \
    X(OP_MATMUL, plan_matmul, always_suits, false) \
    X(OP_GATHER, plan_gather, always_suits, false) \
    X(OP_SCATTER_ADD, plan_scatter_add, always_suits, false) \
    X(OP_STORE_ROWS, plan_store_rows, always_suits, false) \
    X(OP_UNIQUE, plan_unique, always_suits, false) \
    X(OP_UNFOLD, plan_unfold_or_fold, always_suits, false) \
    X(OP_FOLD, plan_unfold_or_fold, always_suits, false) \
    X(OP_RANDOM, plan_random, always_suits, false) \
    X(OP_CONVOLUTION, plan_convolution, always_suits, false) \
    X(OP_CONVOLUTION_INPUT_GRADIENT, plan_convolution, always_suits, false) \
    X(OP_CONVOLUTION_KERNEL_GRADIENT, plan_convolution, always_suits, false) \
    X(OP_MAX_POOL, plan_channelwise, always_suits, true) \
    X(OP_POOL_CELLS, plan_channelwise, always_suits, true) \
    X(OP_UNPOOL, plan_channelwise, always_suits, true) \
    X(OP_MOMENTS, plan_moments, always_suits, true) \
    X(OP_ATTENTION, plan_attention, attention_suits, true) \
    X(OP_ATTENTION_GRADIENT, plan_attention_gradient, always_suits, true) \
    X(OP_ATTENTION_BIAS_GRADIENT, plan_attention_bias_gradient, always_suits, true) \
    X(OP_RECURRENT, plan_recurrent, always_suits, false) \
    X(OP_RECURRENT_GRADIENT, plan_recurrent_gradient, always_suits, false)

#endif
