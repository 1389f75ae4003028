/* The vocabulary that graphs, programs and backends share.
 *
 * Devices compute in float32. They store values as float32, or narrow: as float16 or bfloat16. */
#ifndef CORE_GRAPH_OPERATION_H
#define CORE_GRAPH_OPERATION_H

#include <millrace/array.h>

/* The largest whole number up to which float32 counts exactly: the limit of an index. */
#define MOST_INDEX ((int64_t)1 << 24)

/* Comments give the inputs, then the result. Images are N,H,W,C. */
typedef enum operation {
    /* Leaves and structure. The compiler turns these into addresses, strides and copies. */
    OP_CONSTANT,
    OP_VARIABLE,
    OP_IDENTITY, /* its first input, under another gradient rule or none */
    OP_RESHAPE,
    OP_TRANSPOSE,
    OP_BROADCAST,
    OP_SLICE,
    OP_PAD,
    OP_CONCATENATE,

    /* Primitives. A backend with these eight kernels runs every model. */
    OP_MAP,         /* an elementwise expression */
    OP_REDUCE,      /* the same, with some results combined along axes */
    OP_MATMUL,      /* B,M,K and B,K,N -> B,M,N. Inputs are strided, with a stride of 1 in each matrix */
    OP_GATHER,      /* table R,W and indices N -> N,W. A row outside the table is NaN */
    OP_SCATTER_ADD, /* rows N,W and indices N -> R,W: zeros, plus each row in order. Ignores other indices */
    OP_UNFOLD,      /* images -> N,OH,OW,KH,KW,C: every window */
    OP_FOLD,        /* windows -> images: sums the cells that OP_UNFOLD would take from one place */
    OP_RANDOM,      /* a key of two indices -> values in [0, 1), as random_element defines */

    /* Composites. Each has a definition in primitives, which is used unless the backend claims it.
     * To claim one is to claim its gradients too. */
    OP_CONVOLUTION,                 /* images and kernel KH,KW,C/groups,F -> N,OH,OW,F */
    OP_CONVOLUTION_INPUT_GRADIENT,  /* the result's gradient and the kernel -> images */
    OP_CONVOLUTION_KERNEL_GRADIENT, /* images and the result's gradient -> kernel */
    OP_MAX_POOL,                    /* images -> N,OH,OW,C */
    OP_MAX_POOL_GRADIENT, /* images and the result's gradient -> images; a window's first maximum gets it */
    OP_MOMENTS,           /* R,C -> 2,C: each column's mean, then its biased variance. Has no gradient */
    OP_LSTM,              /* see lstm_record */
    OP_LSTM_GRADIENT,
    OP_SCAN, /* see core/composites/scan.h. Only a graph without gradients may claim it */
    OP_SCAN_ARGUMENT,

    OP_CHAIN,  /* no tensor's operation: a backend claims it to get the chains of program.h */
    OP_NARROW, /* nor this: to claim it is to run its one input, a kernel, on inputs stored in its `precision`
                */
    OP_COUNT,
} operation;

/* OP_LSTM, with tanh and sigmoid, takes the inputs of an lstm_request in its order: projected, recurrent
 * kernel, initial output, initial cell, mask and dropout. Its result is B,T,RECORD_COUNT*H: for each step,
 * these vectors of H units.
 *
 * OP_LSTM_GRADIENT takes the same, but that result for `projected`, and for the initial output the gradient
 * of every step's output and cell, B,T,2H. It gives the gradients of `projected` (B,T,4H) and of the
 * initial output and cell (B,2H), flat and one after the other. */
typedef enum lstm_record {
    RECORD_INPUT_GATE,
    RECORD_FORGET_GATE,
    RECORD_CANDIDATE,
    RECORD_OUTPUT_GATE,
    RECORD_OUTPUT,
    RECORD_CELL,
    RECORD_FED, /* the output before, times the dropout */
    RECORD_COUNT,
} lstm_record;

/* The steps of an elementwise expression. Comparisons give 1 or 0. */
typedef enum scalar_operation {
    SCALAR_INPUT,
    SCALAR_CONSTANT,
    SCALAR_COPY,
    SCALAR_NEGATIVE,
    SCALAR_ABS,
    SCALAR_FLOOR,
    SCALAR_SQRT,
    SCALAR_EXP,
    SCALAR_LOG,
    SCALAR_LOG1P,
    SCALAR_SIN,
    SCALAR_COS,
    SCALAR_TANH,
    SCALAR_SIGMOID,
    SCALAR_ERF,
    SCALAR_TO_FLOAT16, /* the nearest value of that type; of two, the even one */
    SCALAR_TO_BFLOAT16,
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
    /* One of the two values of that type around `a`, with chances that make `a` their mean. The bits that the
     * type lacks are dropped after adding as many of the highest bits of rounding_noise(a, b). */
    SCALAR_DITHER_FLOAT16,
    SCALAR_DITHER_BFLOAT16,
    SCALAR_WHERE, /* a != 0 ? b : c */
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
 * o * stride + k * dilation - before, for k below size. The result's shape tells how far it slides. */
typedef struct window {
    int32_t size[2], stride[2], dilation[2], before[2];
    float fill; /* what lies outside the image; always 0 for a convolution */
    /* Where the padding came from, which no kernel needs: an export places the window on other sizes. */
    int32_t zeros[2][2]; /* added before and after each axis, whatever its size */
    int32_t is_same;     /* and then Keras's "same" padding */
} window;

/* What a kernel needs to know besides its operands. */
typedef struct attributes {
    window window;
    int32_t groups;  /* of a convolution. With one for each input channel, it is depthwise */
    uint32_t stream; /* tells the OP_RANDOM of one program apart */
} attributes;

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

/* The buffers that a program addresses. */
typedef enum space {
    SPACE_STATE,    /* lasts between runs: weights, gradients, optimizer slots, metrics */
    SPACE_FEED,     /* one batch, read only */
    SPACE_RESULT,   /* predictions */
    SPACE_ARENA,    /* values that live within one run */
    SPACE_CONSTANT, /* the program's own constants, read only */
    SPACE_PART,     /* values that live within one part of a chain; the executable holds it */
    SPACE_COUNT,
} space;

#endif
