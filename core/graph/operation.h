/* The vocabulary that graphs, programs and backends share.
 *
 * A tensor's values are float32, int32 or bool, or narrow: float16 or bfloat16. Devices compute with narrow
 * values and bools as float32. Only the scalar operations that say so take int32. */
#ifndef CORE_GRAPH_OPERATION_H
#define CORE_GRAPH_OPERATION_H

#include <millrace/array.h>

/* The largest whole number up to which float32 counts exactly. */
#define MOST_FLOAT_COUNT ((int64_t)1 << 24)

/* What NaN is among floats: the result that int32 cannot hold. It spreads, and is equal to nothing. */
#define NO_INTEGER INT32_MIN

/* Each operation, and the name of its operation_row. Comments give the inputs, then the outputs. Images are
 * N,H,W,C, and indices are int32. */
/* clang-format off */
#define EVERY_OPERATION(X) \
    /* Leaves and structure. The compiler turns these into addresses, strides and copies. */ \
    X(OP_CONSTANT, leaf_row) \
    X(OP_VARIABLE, leaf_row) \
    X(OP_ARGUMENT, leaf_row) /* of a scan's step */ \
    X(OP_OUTPUT, output_row) /* a later output of its one input */ \
    X(OP_IDENTITY, identity_row) /* its first input, under another gradient rule or none */ \
    X(OP_RESHAPE, reshape_row) \
    X(OP_TRANSPOSE, transpose_row) \
    X(OP_BROADCAST, broadcast_row) \
    X(OP_SLICE, slice_row) \
    X(OP_PAD, pad_row) \
    X(OP_CONCATENATE, concatenate_row) \
    X(OP_SCAN, scan_row) /* see core/loops/body.h. It becomes a loop */ \
    \
    /* Primitives. A backend with these kernels runs every model. */ \
    X(OP_MAP, map_row) /* an elementwise expression */ \
    X(OP_REDUCE, reduce_row) /* the same, with some results combined along axes */ \
    X(OP_MATMUL, matmul_row) /* B,M,K and B,K,N -> B,M,N. Strided, with a stride of 1 in each matrix */ \
    X(OP_GATHER, gather_row) /* table R,W and indices N -> N,W of its type. A row outside is no number */ \
    X(OP_SCATTER_ADD, scatter_add_row) /* rows N,W and indices N -> R,W: sums, in an order that the indices fix */ \
    X(OP_STORE_ROWS, store_rows_row) /* the same, with distinct indices. Leaves the other rows as they are */ \
    X(OP_UNIQUE, unique_row) /* indices N -> where each first occurs; and each there, else NO_INTEGER */ \
    X(OP_UNFOLD, unfold_row) /* images -> N,OH,OW,KH,KW,C: every window */ \
    X(OP_FOLD, fold_row) /* windows -> images: sums the cells that OP_UNFOLD would take from one place */ \
    X(OP_RANDOM, random_row) /* a key of two whole floats -> values in [0, 1), as random_element defines */ \
    \
    /* Composites. A device that does not claim one gets its definition. To claim one is to claim its */ \
    /* gradients too, which therefore need no definition. */ \
    X(OP_CONVOLUTION, convolution_row) /* images and kernel KH,KW,C/groups,F -> N,OH,OW,F */ \
    X(OP_CONVOLUTION_INPUT_GRADIENT, convolution_input_gradient_row) /* N,OH,OW,F and kernel -> images */ \
    X(OP_CONVOLUTION_KERNEL_GRADIENT, convolution_kernel_gradient_row) /* images and N,OH,OW,F -> kernel */ \
    X(OP_MAX_POOL, max_pool_row) /* images -> N,OH,OW,C */ \
    X(OP_MAX_POOL_GRADIENT, max_pool_gradient_row) /* images and N,OH,OW,C -> to each first maximum */ \
    X(OP_POOL_CELLS, pool_cells_row) /* images and their maxima -> int32 marks of the first maxima, for the next */ \
    X(OP_UNPOOL, unpool_row) /* those and N,OH,OW,C -> as OP_MAX_POOL_GRADIENT, which a device that claims them spares */ \
    X(OP_MOMENTS, moments_row) /* R,C -> each column's mean, and its biased variance. Has no gradient */ \
    X(OP_ATTENTION, attention_row) /* see ATTENTION_QUERIES */ \
    X(OP_ATTENTION_GRADIENT, attention_gradient_row) \
    X(OP_ATTENTION_BIAS_GRADIENT, attention_bias_gradient_row) \
    X(OP_RECURRENT, recurrent_row) /* a whole layer: see RECURRENT_INPUTS */ \
    X(OP_RECURRENT_GRADIENT, recurrent_gradient_row) \
    X(OP_LSTM, lstm_row) /* see GATED_PROJECTED */ \
    X(OP_LSTM_GRADIENT, lstm_gradient_row) \
    X(OP_GRU, gru_row) /* see GRU_BIAS */ \
    X(OP_GRU_GRADIENT, gru_gradient_row)
/* clang-format on */

#define OPERATION_NAME(op, row) op,
typedef enum operation {
    EVERY_OPERATION(OPERATION_NAME) OP_COUNT
} operation;

/* The operands of OP_ATTENTION. Inputs have any strides, and any type but int32. Those from the bias to the
 * mask are examples,heads,queries,keys, with a size of 1 where they broadcast. The others but the random key
 * are examples,positions,heads,width. */
enum {
    ATTENTION_QUERIES,
    ATTENTION_KEYS,
    ATTENTION_VALUES,
    ATTENTION_BIAS,
    ATTENTION_QUERY_MASK,
    ATTENTION_KEY_MASK,
    ATTENTION_MASK,
    ATTENTION_RANDOM_KEY,
    ATTENTION_RESULT,
    /* For the gradient: a weight is exp(score - maximum) * factor. Their log-sum-exp would be one number, but
     * would lose the factor beside a large maximum. */
    ATTENTION_MAXIMA,
    ATTENTION_FACTORS,
};

/* Its two gradients have the same inputs, then the result's gradient, the maxima, the factors, and these. */
enum {
    ATTENTION_OF_RESULT = ATTENTION_RESULT,
    ATTENTION_DELTAS = ATTENTION_FACTORS + 1, /* the result times its gradient, summed over the width */
    ATTENTION_OF_QUERIES,                     /* the first output */
    ATTENTION_OF_KEYS,
    ATTENTION_OF_VALUES,
    ATTENTION_OF_BIAS = ATTENTION_OF_QUERIES,
};

/* A query sees the key that it is aligned with, and the earlier ones. */
typedef enum causality {
    CAUSAL_NONE,
    CAUSAL_FROM_START, /* the first query is aligned with the first key, as in Keras */
    CAUSAL_FROM_END,   /* the last with the last, as after a cache of keys */
} causality;

/* The weights of a query whose masks allow no key. */
typedef enum empty_rows {
    EMPTY_ZEROS,
    EMPTY_UNIFORM,
    EMPTY_PENALIZED, /* those of its scores plus a penalty, which rounds them away but lets gradients pass */
} empty_rows;

typedef struct attention_settings {
    float scale, penalty;
    float dropout, kept_factor; /* it draws what OP_RANDOM gives for examples,heads,queries,keys */
    causality causal;
    empty_rows empty;
} attention_settings;

/* The cells that OP_RECURRENT has. All but the first two have tanh and sigmoid. */
typedef enum cell_kind {
    CELL_TANH, /* a SimpleRNN */
    CELL_RELU,
    CELL_LSTM,
    CELL_GRU_RESET_BEFORE,
    CELL_GRU_RESET_AFTER,
} cell_kind;

/* The operands of OP_RECURRENT, which are those of a recurrent_request. The two dropouts are contiguous, and
 * the other inputs have any strides. All but the first three may be absent. */
enum {
    RECURRENT_INPUTS,
    RECURRENT_INPUT_KERNEL,
    RECURRENT_KERNEL,
    RECURRENT_INPUT_BIAS,
    RECURRENT_BIAS,
    RECURRENT_INITIAL_OUTPUT,
    RECURRENT_INITIAL_CELL,
    RECURRENT_INPUT_DROPOUT, /* the first that has no gradient */
    RECURRENT_DROPOUT,
    RECURRENT_MASK,
    RECURRENT_OUTPUTS, /* the first output */
    RECURRENT_FINAL_OUTPUT,
    RECURRENT_FINAL_CELL, /* absent but for an LSTM */
    RECURRENT_SAVED,      /* what the gradient needs of each step and example. It may be absent */
};

/* OP_RECURRENT_GRADIENT has all those operands as inputs, but with gradients in the place of the final
 * states, and then these. Any of the gradients may be absent. */
enum {
    RECURRENT_OF_FINAL_OUTPUT = RECURRENT_FINAL_OUTPUT,
    RECURRENT_OF_FINAL_CELL,
    RECURRENT_OF_OUTPUTS = RECURRENT_SAVED + 1,
    RECURRENT_OF_INPUTS, /* the first output. Input i has its gradient at this plus i */
    RECURRENT_OF_INITIAL_OUTPUT = RECURRENT_OF_INPUTS + RECURRENT_INITIAL_OUTPUT,
    RECURRENT_OF_INITIAL_CELL,
};

/* The inputs that OP_LSTM and OP_GRU share, which are those of a gated_request. Both have tanh and sigmoid.
 */
enum {
    GATED_PROJECTED,
    GATED_INITIAL_OUTPUT,
    GATED_OWN_INPUT,
    GATED_KERNEL,
    GATED_MASK,
    GATED_DROPOUT,
    GATED_INPUT_COUNT,
};

/* The other operands of OP_LSTM. The outputs have a row for each step and example, and the last two are only
 * for the gradient. */
enum {
    LSTM_INITIAL_CELL = GATED_OWN_INPUT,
    LSTM_OUTPUTS = GATED_INPUT_COUNT,
    LSTM_CELLS,
    LSTM_GATES, /* after their activations */
    LSTM_FED,   /* the output before, times the dropout */
};

/* OP_LSTM_GRADIENT has the same inputs from the initial cell to the dropout, and these. */
enum {
    LSTM_SAVED_GATES,
    LSTM_SAVED_CELLS,
    LSTM_OF_OUTPUTS = LSTM_OUTPUTS,
    LSTM_OF_CELLS,     /* absent unless something reads the cells */
    LSTM_OF_PROJECTED, /* its first output */
    LSTM_OF_INITIAL_OUTPUT,
    LSTM_OF_INITIAL_CELL,
};

/* The other operands of OP_GRU. All its inputs but the projected ones and the kernel may be absent. */
enum {
    GRU_BIAS = GATED_OWN_INPUT,
    GRU_OUTPUTS = GATED_INPUT_COUNT,
    GRU_FINAL, /* the last step of those */
    /* Only for the gradient. After the three activations comes a fourth block: with resets_after, what the
     * reset gate multiplies, and otherwise the result of that. */
    GRU_GATES,
    GRU_FED, /* the output before, times the dropout */
};

/* OP_GRU_GRADIENT has the same initial output, kernel, mask and dropout, and these. */
enum {
    GRU_SAVED_GATES = GATED_PROJECTED,
    GRU_SAVED_OUTPUTS = GRU_BIAS,
    GRU_OF_OUTPUTS = GRU_OUTPUTS, /* this or the next may be absent */
    GRU_OF_FINAL,
    GRU_OF_PROJECTED, /* its first output */
    GRU_OF_INITIAL_OUTPUT,
    GRU_OF_INNER, /* of each step's product. Only with resets_after */
};

/* The steps of an elementwise expression. Comparisons give 1 or 0. */
typedef enum scalar_operation {
    SCALAR_INPUT,
    SCALAR_CONSTANT,
    SCALAR_COPY,
    SCALAR_NEGATIVE,
    SCALAR_ABS,
    SCALAR_FLOOR,
    SCALAR_SQRT,
    SCALAR_RSQRT,
    SCALAR_EXP,
    SCALAR_LOG,
    SCALAR_LOG1P,
    SCALAR_SIN,
    SCALAR_COS,
    SCALAR_TANH,
    SCALAR_SIGMOID,
    SCALAR_ERF,
    SCALAR_GELU,
    SCALAR_GELU_SLOPE,
    SCALAR_TO_FLOAT16, /* the nearest value of that type; of two, the even one */
    SCALAR_TO_BFLOAT16,
    SCALAR_TO_INTEGER,   /* rounds down to an int32, or gives NO_INTEGER */
    SCALAR_FROM_INTEGER, /* the nearest float32 */
    SCALAR_ADD,
    SCALAR_SUBTRACT,
    SCALAR_MULTIPLY,
    SCALAR_DIVIDE,
    SCALAR_POWER,
    SCALAR_MAXIMUM, /* b > a ? b : a, so that a NaN in `a` survives */
    SCALAR_MINIMUM, /* b < a ? b : a */
    SCALAR_LESS,
    SCALAR_LESS_EQUAL,
    SCALAR_EQUAL,
    SCALAR_ADD_INTEGERS,
    SCALAR_SUBTRACT_INTEGERS,
    SCALAR_MULTIPLY_INTEGERS,
    SCALAR_LESS_INTEGERS,
    SCALAR_LESS_EQUAL_INTEGERS,
    SCALAR_EQUAL_INTEGERS,
    /* One of the two values of that type around `a`, with chances that make `a` their mean. The bits that the
     * type lacks are dropped after adding as many of the highest bits of rounding_noise(a, b). */
    SCALAR_DITHER_FLOAT16,
    SCALAR_DITHER_BFLOAT16,
    SCALAR_WHERE, /* a != 0 ? b : c. Like SCALAR_COPY, it passes on an int32 as it is */
    SCALAR_COUNT,
} scalar_operation;

static inline int scalar_argument_count(scalar_operation op)
{
    return op < SCALAR_COPY ? 0 : op < SCALAR_ADD ? 1 : op < SCALAR_WHERE ? 2 : 3;
}

static inline scalar_operation scalar_rounding(mr_dtype narrow)
{
    return narrow == MR_FLOAT16 ? SCALAR_TO_FLOAT16 : SCALAR_TO_BFLOAT16;
}

typedef enum combine {
    COMBINE_NONE,
    COMBINE_SUM,
    COMBINE_MAX, /* NaN if any value is */
} combine;

/* A window that slides over height, then width. Output position o reads the input at
 * o * stride + k * dilation - before, for k below size. */
typedef struct window {
    int64_t length[2], positions[2]; /* of the image, and of the window on it */
    int32_t size[2], stride[2], dilation[2], before[2];
    float fill; /* what lies outside the image; always 0 for a convolution */
    /* Where the padding came from, which no kernel needs: an export places the window on other sizes. */
    int32_t zeros[2][2]; /* added before and after each axis, whatever its size */
    int32_t is_same;     /* and then Keras's "same" padding */
} window;

/* What a kernel needs to know besides its operands. */
typedef struct attributes {
    window window;
    attention_settings attention;
    mr_shape shape;         /* of the output, where the inputs do not tell it */
    int32_t groups;         /* of a convolution. With one for each input channel, it is depthwise */
    uint32_t absent_inputs; /* a bit for each optional operand that is only a placeholder */
    uint32_t stream;        /* tells the OP_RANDOM of one program apart */
    cell_kind cell;         /* of OP_RECURRENT and OP_GRU */
} attributes;

static inline bool input_is_present(const attributes *options, int input)
{
    return !(options->absent_inputs >> input & 1);
}

static inline uint32_t random_scramble(uint32_t bits)
{
    bits = (bits ^ bits >> 16) * 0x21f0aaadU;
    bits = (bits ^ bits >> 15) * 0x735a2d97U;
    return bits ^ bits >> 15;
}

/* The value of OP_RANDOM at a row-major position. Every backend must give exactly this. */
static inline float random_element(const float key[2], uint32_t stream, uint32_t position)
{
    uint32_t inner = random_scramble((uint32_t)key[0] + random_scramble(2 * stream + 1));
    uint32_t outer = random_scramble((uint32_t)key[1] + random_scramble(2 * stream + 2));
    return (float)(random_scramble(random_scramble(position ^ inner) + outer) >> 8) * 0x1p-24F;
}

/* It takes the bits of two floats. */
static inline uint32_t rounding_noise(uint32_t value, uint32_t seed)
{
    return random_scramble(value + random_scramble(seed + 1));
}

/* The buffers that a program addresses, by number. A run binds memory to each. */
typedef int32_t space;
enum {
    SPACE_STATE,      /* lasts between runs: gradients and moving statistics */
    SPACE_FEED,       /* one batch, read only */
    SPACE_RESULT,     /* predictions */
    SPACE_ARENA,      /* values that live within one run */
    SPACE_CONSTANT,   /* the program's own constants, read only; the executable binds them */
    SPACE_PART,       /* values that live within one part of a chain; the executable binds them too */
    SPACE_FIRST_FREE, /* this and all later ones mean what the graph's maker likes */
};

#endif
