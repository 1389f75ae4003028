/* The machine that evaluates elementwise expressions. Each action is a function that ends by calling the next
 * one, which an optimizing compiler turns into a jump. x travels as their arguments and so stays in
 * registers: a chain of arithmetic touches memory only for its operands. A loop around one switch would take
 * twice as long. */
#if !defined(__OPTIMIZE__) && !defined(KERNELS_UNSPECIALIZED)
#define KERNELS_UNSPECIALIZED /* or each of the nested calls would take 40 KB of stack */
#endif

#include "devices/cpu/kernels/expressions/action.h"
#include "devices/cpu/kernels/set.h"

typedef struct block_state {
    int64_t cursors[CURSOR_COUNT]; /* in bytes */
    int lanes;                     /* of a single vector */
} block_state;

_Static_assert(BLOCK_VECTORS == 8, "x is x0 to x7");
#define ACTION_PARAMETERS \
    const action *next, void *const *addresses, const block_state *state, vector x0, vector x1, vector x2, \
        vector x3, vector x4, vector x5, vector x6, vector x7

/* Each action has a function for whole blocks, and one for the single vectors that remain. */
typedef struct action_functions {
    void (*block)(ACTION_PARAMETERS);
    void (*single)(ACTION_PARAMETERS);
} action_functions;

static const action_functions functions[(ACTION_END + 1) * FORM_COUNT];

SPECIALIZED void run_from(const action *next, void *const *addresses, const block_state *state,
                          const vector *x, bool is_block)
{
    const action_functions *found = &functions[next->code];
    (is_block ? found->block : found->single)(next, addresses, state, x[0], x[1], x[2], x[3], x[4], x[5],
                                              x[6], x[7]);
}

SPECIALIZED void *place_of(argument given, void *const *addresses, const block_state *state)
{
    return (char *)addresses[given.address] + state->cursors[given.cursor];
}

SPECIALIZED vector combine_all(int op, const vector *x, int count)
{
    vector tree[2 * BLOCK_VECTORS];
    UNROLLED
    for (int i = 0; i < count; i++)
        tree[count + i] = x[i];
    UNROLLED
    for (int i = count - 1; i > 0; i--)
        tree[i] = op == ACTION_ADD_TO ? tree[2 * i] + tree[2 * i + 1]
                                      : vector_largest(tree[2 * i], tree[2 * i + 1]);
    return tree[1];
}

SPECIALIZED void run_action(int op, int form, bool is_block, ACTION_PARAMETERS)
{
    if (op == ACTION_END)
        return;
    vector x[BLOCK_VECTORS] = {x0, x1, x2, x3, x4, x5, x6, x7};
    void *first = place_of(next->arguments[0], addresses, state);
    void *second = place_of(next->arguments[1], addresses, state);
    int vectors = is_block ? BLOCK_VECTORS : 1;
    int lanes = is_block ? LANES : state->lanes;
    if ((op == ACTION_ADD_TO || op == ACTION_MAXIMIZE) && form == FORM_FIRST_UNIFORM) {
        act(op, form, combine_all(op, x, vectors), (places){first, second, 0, lanes});
    } else {
        UNROLLED
        for (int i = 0; i < vectors; i++)
            x[i] = act(op, form, x[i], (places){first, second, i * LANES, lanes});
    }
    run_from(next + 1, addresses, state, x, is_block);
}

_Static_assert(SCALAR_COUNT == 41, "a new operation needs a line here and a case in action.h");
/* clang-format off */
#define ONE_FORM(EACH, op) EACH(op, 0)
#define TWO_FORMS(EACH, op) EACH(op, 0) EACH(op, 1)
#define FOUR_FORMS(EACH, op) EACH(op, 0) EACH(op, 1) EACH(op, 2) EACH(op, 3)
#define EVERY_ACTION(EACH) \
    TWO_FORMS(EACH, SCALAR_INPUT) \
    ONE_FORM(EACH, SCALAR_NEGATIVE) \
    ONE_FORM(EACH, SCALAR_ABS) \
    ONE_FORM(EACH, SCALAR_FLOOR) \
    ONE_FORM(EACH, SCALAR_SQRT) \
    ONE_FORM(EACH, SCALAR_RSQRT) \
    ONE_FORM(EACH, SCALAR_EXP) \
    ONE_FORM(EACH, SCALAR_LOG) \
    ONE_FORM(EACH, SCALAR_LOG1P) \
    ONE_FORM(EACH, SCALAR_SIN) \
    ONE_FORM(EACH, SCALAR_COS) \
    ONE_FORM(EACH, SCALAR_TANH) \
    ONE_FORM(EACH, SCALAR_SIGMOID) \
    ONE_FORM(EACH, SCALAR_ERF) \
    ONE_FORM(EACH, SCALAR_GELU) \
    ONE_FORM(EACH, SCALAR_GELU_SLOPE) \
    ONE_FORM(EACH, SCALAR_TO_FLOAT16) \
    ONE_FORM(EACH, SCALAR_TO_BFLOAT16) \
    ONE_FORM(EACH, SCALAR_TO_INTEGER) \
    ONE_FORM(EACH, SCALAR_FROM_INTEGER) \
    FOUR_FORMS(EACH, SCALAR_ADD) \
    FOUR_FORMS(EACH, SCALAR_SUBTRACT) \
    FOUR_FORMS(EACH, SCALAR_MULTIPLY) \
    FOUR_FORMS(EACH, SCALAR_DIVIDE) \
    FOUR_FORMS(EACH, SCALAR_POWER) \
    FOUR_FORMS(EACH, SCALAR_MAXIMUM) \
    FOUR_FORMS(EACH, SCALAR_MINIMUM) \
    FOUR_FORMS(EACH, SCALAR_LESS) \
    FOUR_FORMS(EACH, SCALAR_LESS_EQUAL) \
    FOUR_FORMS(EACH, SCALAR_EQUAL) \
    FOUR_FORMS(EACH, SCALAR_ADD_INTEGERS) \
    FOUR_FORMS(EACH, SCALAR_SUBTRACT_INTEGERS) \
    FOUR_FORMS(EACH, SCALAR_MULTIPLY_INTEGERS) \
    FOUR_FORMS(EACH, SCALAR_LESS_INTEGERS) \
    FOUR_FORMS(EACH, SCALAR_LESS_EQUAL_INTEGERS) \
    FOUR_FORMS(EACH, SCALAR_EQUAL_INTEGERS) \
    FOUR_FORMS(EACH, SCALAR_DITHER_FLOAT16) \
    FOUR_FORMS(EACH, SCALAR_DITHER_BFLOAT16) \
    FOUR_FORMS(EACH, SCALAR_WHERE) \
    FOUR_FORMS(EACH, ACTION_GATE) \
    FOUR_FORMS(EACH, ACTION_ADD_PRODUCT) \
    ONE_FORM(EACH, ACTION_SQUARE) \
    FOUR_FORMS(EACH, ACTION_LOAD_ADD) \
    FOUR_FORMS(EACH, ACTION_LOAD_SUBTRACT) \
    FOUR_FORMS(EACH, ACTION_LOAD_MULTIPLY) \
    FOUR_FORMS(EACH, ACTION_MULTIPLY_ADD) \
    FOUR_FORMS(EACH, ACTION_ADD_TWICE) \
    FOUR_FORMS(EACH, ACTION_ADD_MULTIPLY) \
    FOUR_FORMS(EACH, ACTION_MULTIPLY_TWICE) \
    FOUR_FORMS(EACH, ACTION_CLAMP) \
    TWO_FORMS(EACH, ACTION_LOAD_NARROW) \
    ONE_FORM(EACH, ACTION_LOAD_BOOL) \
    ONE_FORM(EACH, ACTION_STORE) \
    ONE_FORM(EACH, ACTION_ROUND_NATIVELY) \
    ONE_FORM(EACH, ACTION_STORE_NATIVELY) \
    ONE_FORM(EACH, ACTION_STORE_BOOL) \
    TWO_FORMS(EACH, ACTION_STORE_NARROW) \
    TWO_FORMS(EACH, ACTION_ADD_TO) \
    TWO_FORMS(EACH, ACTION_MAXIMIZE) \
    TWO_FORMS(EACH, ACTION_PREFETCH) \
    ONE_FORM(EACH, ACTION_END)
/* clang-format on */

#define FUNCTION(name, op, form, is_block) \
    static void name(ACTION_PARAMETERS) \
    { \
        run_action(op, form, is_block, next, addresses, state, x0, x1, x2, x3, x4, x5, x6, x7); \
    }
#define BOTH_FUNCTIONS(op, form) \
    FUNCTION(block_##op##_##form, op, form, true) \
    FUNCTION(single_##op##_##form, op, form, false)
#define TABLE_ROW(op, form) [(op)*FORM_COUNT + (form)] = {block_##op##_##form, single_##op##_##form},

EVERY_ACTION(BOTH_FUNCTIONS)

static const action_functions functions[] = {EVERY_ACTION(TABLE_ROW)};

typedef struct progress {
    int64_t position, count, phase, period;
} progress;

/* Runs as many blocks, or single vectors, of this size as fit. */
SPECIALIZED void run_pieces(const action *actions, void *const *addresses, progress *at, int size,
                            bool is_block)
{
    if (at->position + size > at->count)
        return;
    int64_t turn = at->period > size ? size : size % (int)at->period;
    for (; at->position + size <= at->count; at->position += size) {
        const block_state state = {{[CURSOR_POSITION] = 4 * at->position,
                                    [CURSOR_PHASE] = 4 * at->phase,
                                    [CURSOR_NARROW] = 2 * at->position,
                                    [CURSOR_BOOL] = at->position},
                                   size};
        run_from(actions, addresses, &state, (const vector[BLOCK_VECTORS]){{0}}, is_block);
        at->phase += at->phase + turn < at->period ? turn : turn - at->period;
    }
}

SPECIALIZED void run_all(const action *actions, void *const *addresses, progress at)
{
    run_pieces(actions, addresses, &at, BLOCK_VECTORS * LANES, true);
    while (at.position < at.count)
        run_pieces(actions, addresses, &at, (int)smaller(at.count - at.position, LANES), false);
}

void KERNEL(evaluate)(const action *actions, void *const *addresses, int64_t count, int64_t phase,
                      int64_t period)
{
    run_all(actions, addresses, (progress){0, count, phase, period});
    vector_leave();
}

void KERNEL(evaluate_rows)(const action *actions, void **addresses, int64_t count, const row_steps *steps)
{
    for (int64_t row = 0; row < steps->rows; row++) {
        for (int i = 0; row && i < steps->count; i++)
            addresses[i] = (char *)addresses[i] + steps->bytes[i];
        run_all(actions, addresses, (progress){0, count, 0, INT64_MAX});
    }
    vector_leave();
}
