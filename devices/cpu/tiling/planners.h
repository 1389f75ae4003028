/* The kernels that the CPU runs, and so the composites that it claims, with the function that plans each. */
#ifndef DEVICES_CPU_TILING_PLANNERS_H
#define DEVICES_CPU_TILING_PLANNERS_H

#define EVERY_PLANNER(X) \
    X(OP_MAP, plan_expression) \
    X(OP_REDUCE, plan_expression) \
    X(OP_MATMUL, plan_matmul) \
    X(OP_GATHER, plan_gather) \
    X(OP_SCATTER_ADD, plan_scatter_add) \
    X(OP_STORE_ROWS, plan_store_rows) \
    X(OP_UNIQUE, plan_unique) \
    X(OP_UNFOLD, plan_unfold_or_fold) \
    X(OP_FOLD, plan_unfold_or_fold) \
    X(OP_RANDOM, plan_random) \
    X(OP_CONVOLUTION, plan_convolution) \
    X(OP_CONVOLUTION_INPUT_GRADIENT, plan_convolution) \
    X(OP_CONVOLUTION_KERNEL_GRADIENT, plan_convolution) \
    X(OP_MAX_POOL, plan_channelwise) \
    X(OP_MAX_POOL_GRADIENT, plan_channelwise) \
    X(OP_MOMENTS, plan_moments) \
    X(OP_ATTENTION, plan_attention) \
    X(OP_ATTENTION_GRADIENT, plan_attention_gradient) \
    X(OP_ATTENTION_BIAS_GRADIENT, plan_attention_bias_gradient) \
    X(OP_LSTM, plan_lstm) \
    X(OP_LSTM_GRADIENT, plan_lstm)

#endif
