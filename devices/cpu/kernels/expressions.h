/* The kernels of elementwise expressions and reductions. */
#ifndef DEVICES_CPU_KERNELS_EXPRESSIONS_H
#define DEVICES_CPU_KERNELS_EXPRESSIONS_H

#include "devices/cpu/kernels/operands.h"

/* expressions/expression.c: a machine whose one register, x, holds a block of positions. */

/* Going on to the next action costs as much as simple arithmetic does, so common sequences are one action. It
 * applies one function of two values with its first argument, and then another with its second. */
#define EVERY_DOUBLE_ACTION(X) \
    X(ACTION_LOAD_ADD, SCALAR_INPUT, SCALAR_ADD) \
    X(ACTION_LOAD_SUBTRACT, SCALAR_INPUT, SCALAR_SUBTRACT) \
    X(ACTION_LOAD_MULTIPLY, SCALAR_INPUT, SCALAR_MULTIPLY) \
    X(ACTION_MULTIPLY_ADD, SCALAR_MULTIPLY, SCALAR_ADD) \
    X(ACTION_ADD_TWICE, SCALAR_ADD, SCALAR_ADD) \
    X(ACTION_ADD_MULTIPLY, SCALAR_ADD, SCALAR_MULTIPLY) \
    X(ACTION_MULTIPLY_TWICE, SCALAR_MULTIPLY, SCALAR_MULTIPLY) \
    X(ACTION_CLAMP, SCALAR_MAXIMUM, SCALAR_MINIMUM)
#define DOUBLE_ACTION_NAME(name, first, second) name,

/* An action's code is one of these or a scalar_operation, times FORM_COUNT, plus its form. */
enum {
    ACTION_GATE = SCALAR_COUNT, /* x where the first argument is less than the second, else 0 */
    ACTION_ADD_PRODUCT,         /* x + first * second */
    ACTION_SQUARE,
    EVERY_DOUBLE_ACTION(DOUBLE_ACTION_NAME) ACTION_LOAD_NARROW,
    ACTION_LOAD_BOOL,
    ACTION_STORE,
    ACTION_STORE_NARROW,
    ACTION_ROUND_NATIVELY, /* to bfloat16, on a processor that has pair_kernels */
    ACTION_STORE_NATIVELY,
    ACTION_STORE_BOOL,
    ACTION_ADD_TO,
    ACTION_MAXIMIZE,
    ACTION_PREFETCH, /* what lies a few blocks after the first argument */
    ACTION_END,
};

/* SCALAR_INPUT loads the first argument. A function of one value replaces x. A function of two takes x and
 * the first argument. SCALAR_WHERE takes x and both arguments. An action's forms count from 0, with no gaps.
 */
enum {
    FORM_FIRST_UNIFORM = 1,  /* the argument is a single value, or one vector that combines all of x */
    FORM_SECOND_UNIFORM = 2, /* for the actions of two arguments */
    FORM_SWAPPED = 2,        /* for a function of two values: x is its second */
    FORM_BFLOAT16 = 1,       /* for a narrow argument, which is otherwise float16 */
    FORM_NARROW = 1,         /* for the argument that is prefetched */
    FORM_COUNT = 4,
};

/* What is added to an argument's address. */
typedef enum cursor {
    CURSOR_FIXED,
    CURSOR_POSITION,
    CURSOR_PHASE,  /* the position within the period. A whole block from there must be addressable */
    CURSOR_NARROW, /* the position, among narrow values */
    CURSOR_BOOL,
    CURSOR_COUNT,
} cursor;

typedef struct argument {
    uint16_t address; /* an index into the addresses */
    uint16_t cursor;
} argument;

typedef struct action {
    uint32_t code;
    argument arguments[2];
} action;

/* Runs the actions over `count` positions, the first of which has the given phase. */
typedef void evaluate_kernel(const action *actions, void *const *addresses, int64_t count, int64_t phase,
                             int64_t period);

/* From one row to the next, each of the first `count` addresses moves by some bytes. */
typedef struct row_steps {
    const int64_t *bytes;
    int count;
    int64_t rows;
} row_steps;

typedef void evaluate_rows_kernel(const action *actions, void **addresses, int64_t count,
                                  const row_steps *steps);

/* expressions/channels.c */

/* Any part but the first may be NULL. Those that are not matrices have a value for each column.
 *   x = ((first + bias) * scale + shift + second) * factor
 *   With a gate, x becomes 0 unless gate * gate_scale + gate_shift lies strictly between the bounds. Without,
 *   it is clamped to them.
 *   result = x; sums += x; products += x * (normalized - means) */
typedef struct channel_formula {
    matrix first, second, gate, normalized, result;
    const float *bias, *scale, *shift, *factor, *gate_scale, *gate_shift, *means;
    float *sums, *products;
    float bounds[2]; /* a gate ignores an upper one that is infinite */
} channel_formula;

/* The columns are contiguous, and whole vectors. */
typedef void channels_kernel(const channel_formula *formula, int64_t rows, int64_t columns);

#endif
