/* The cells of recurrent layers, and their gradients. */
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/kernels/set.h"

/* The blocks of an LSTM. The last is only saved. */
enum {
    INPUT,
    FORGET,
    CANDIDATE,
    EXPOSED, /* the output gate */
    CELL_BEFORE,
};

/* Those of a GRU, whose third is the candidate too. */
enum {
    UPDATE,
    RESET,
    INNER = CANDIDATE + 1, /* the candidate's recurrent product, if the reset gate multiplies that */
};

/* Some neighbouring units of one example. */
typedef struct place {
    int64_t row, column, lanes;
} place;

#define ADDRESS(member, block) \
    (step->member.values + at.row * step->member.row_stride + (block)*step->units + at.column)
#define GET(member, block) vector_load_up_to(ADDRESS(member, block), at.lanes)
#define PUT(member, block, x) vector_store_up_to(ADDRESS(member, block), x, at.lanes)

/* Calls a function for each place in the columns of some blocks. A cell is several such loops, because the
 * processor overlaps their short turns better than those of a long one. */
#define FOR_EACH_PLACE(function, step, first_block, blocks) \
    for (int64_t row = 0; row < (step)->rows; row++) { \
        if ((step)->padding >> row & 1) \
            continue; \
        int64_t column = (first_block) * (step)->units; \
        int64_t end = column + (blocks) * (step)->units; \
        for (; column + LANES <= end; column += LANES) \
            function(step, (place){row, column, LANES}); \
        if (column < end) \
            function(step, (place){row, column, end - column}); \
    }

SPECIALIZED void open_gate(const cell_step *step, place at)
{
    PUT(saved, 0, vector_sigmoid(GET(sums, 0)));
}

SPECIALIZED vector sigmoid_slope(vector y)
{
    return y * (1 - y);
}

SPECIALIZED vector tanh_slope(vector y)
{
    return 1 - y * y;
}

/* SimpleRNN */

SPECIALIZED void simple_output(const cell_step *step, place at)
{
    vector sum = GET(sums, 0);
    PUT(output, 0, step->kind == CELL_TANH ? vector_tanh(sum) : vector_maximum(sum, vector_of(0)));
}

SPECIALIZED void simple_gradient(const cell_step *step, place at)
{
    const vector zero = {0};
    vector output = GET(saved, 0);
    vector of_output = GET(output, 0);
    vector through_relu = VECTOR_IF(zero, LESS, output, of_output, zero);
    PUT(sums, 0, step->kind == CELL_TANH ? of_output * tanh_slope(output) : through_relu);
    PUT(output, 0, zero);
}

/* LSTM */

SPECIALIZED vector lstm_next_cell(const cell_step *step, place at, vector candidate, vector before)
{
    return GET(saved, FORGET) * before + GET(saved, INPUT) * candidate;
}

SPECIALIZED void lstm_cell(const cell_step *step, place at)
{
    vector candidate = vector_tanh(GET(sums, CANDIDATE));
    vector before = GET(cell, 0);
    PUT(cell, 0, lstm_next_cell(step, at, candidate, before));
    PUT(saved, CANDIDATE, candidate);
    PUT(saved, CELL_BEFORE, before);
}

SPECIALIZED void lstm_output(const cell_step *step, place at)
{
    PUT(output, 0, GET(saved, EXPOSED) * vector_tanh(GET(cell, 0)));
}

SPECIALIZED void lstm_gradient(const cell_step *step, place at)
{
    vector input = GET(saved, INPUT);
    vector forget = GET(saved, FORGET);
    vector candidate = GET(saved, CANDIDATE);
    vector exposed = GET(saved, EXPOSED);
    vector before = GET(saved, CELL_BEFORE);
    vector squashed = vector_tanh(lstm_next_cell(step, at, candidate, before));
    vector of_output = GET(output, 0);
    vector of_cell = GET(cell, 0) + of_output * exposed * tanh_slope(squashed);
    PUT(sums, INPUT, of_cell * (candidate * sigmoid_slope(input)));
    PUT(sums, FORGET, of_cell * (before * sigmoid_slope(forget)));
    PUT(sums, CANDIDATE, of_cell * (input * tanh_slope(candidate)));
    PUT(sums, EXPOSED, of_output * sigmoid_slope(exposed) * squashed);
    PUT(cell, 0, of_cell * forget);
    PUT(output, 0, vector_of(0));
}

/* GRU */

SPECIALIZED void gru_reset(const cell_step *step, place at)
{
    PUT(reset_fed, 0, GET(saved, RESET) * GET(fed, 0));
}

SPECIALIZED void gru_output(const cell_step *step, place at)
{
    vector sum = GET(sums, CANDIDATE);
    if (step->kind == CELL_GRU_RESET_AFTER) {
        vector inner = GET(sums, INNER);
        sum = vector_fma(GET(saved, RESET), inner, sum);
        PUT(saved, INNER, inner);
    }
    vector candidate = vector_tanh(sum);
    PUT(output, 0, vector_fma(GET(saved, UPDATE), GET(output, 0) - candidate, candidate));
    PUT(saved, CANDIDATE, candidate);
}

SPECIALIZED void gru_gradient(const cell_step *step, place at)
{
    vector update = GET(saved, UPDATE);
    vector candidate = GET(saved, CANDIDATE);
    vector of_output = GET(output, 0);
    vector of_candidate = of_output * (1 - update) * tanh_slope(candidate);
    PUT(sums, UPDATE, of_output * (GET(before, 0) - candidate) * sigmoid_slope(update));
    PUT(sums, CANDIDATE, of_candidate);
    PUT(output, 0, of_output * update);
    if (step->kind == CELL_GRU_RESET_AFTER) {
        vector reset = GET(saved, RESET);
        PUT(sums, RESET, of_candidate * GET(saved, INNER) * sigmoid_slope(reset));
        PUT(sums, INNER, of_candidate * reset);
    }
}

SPECIALIZED void gru_reset_gradient(const cell_step *step, place at)
{
    vector reset = GET(saved, RESET);
    vector of_reset_fed = GET(of_fed, 0);
    PUT(sums, RESET, of_reset_fed * GET(fed, 0) * sigmoid_slope(reset));
    PUT(of_fed, 0, of_reset_fed * reset);
    gru_reset(step, at);
}

/* The kernels */

static void open_gates(const cell_step *step, int first, int count)
{
    FOR_EACH_PLACE(open_gate, step, first, count)
}

void KERNEL(reset)(const cell_step *step)
{
    open_gates(step, UPDATE, 2);
    FOR_EACH_PLACE(gru_reset, step, 0, 1)
}

void KERNEL(cell)(const cell_step *step)
{
    if (step->kind == CELL_TANH || step->kind == CELL_RELU) {
        FOR_EACH_PLACE(simple_output, step, 0, 1)
    } else if (step->kind == CELL_LSTM) {
        open_gates(step, INPUT, 2);
        open_gates(step, EXPOSED, 1);
        FOR_EACH_PLACE(lstm_cell, step, 0, 1)
        FOR_EACH_PLACE(lstm_output, step, 0, 1)
    } else {
        if (step->kind == CELL_GRU_RESET_AFTER)
            open_gates(step, UPDATE, 2);
        FOR_EACH_PLACE(gru_output, step, 0, 1)
    }
}

void KERNEL(cell_gradient)(const cell_step *step)
{
    if (step->kind == CELL_TANH || step->kind == CELL_RELU) {
        FOR_EACH_PLACE(simple_gradient, step, 0, 1)
    } else if (step->kind == CELL_LSTM) {
        FOR_EACH_PLACE(lstm_gradient, step, 0, 1)
    } else {
        FOR_EACH_PLACE(gru_gradient, step, 0, 1)
    }
}

void KERNEL(reset_gradient)(const cell_step *step)
{
    FOR_EACH_PLACE(gru_reset_gradient, step, 0, 1)
}

void KERNEL(drop_out)(const matrix *to, const matrix *from, const matrix *factors, int64_t rows,
                      int64_t columns, bool adds)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j += LANES) {
            float *target = to->values + i * to->row_stride + j;
            vector x = vector_load_up_to(from->values + i * from->row_stride + j, columns - j) *
                       vector_load_up_to(factors->values + i * factors->row_stride + j, columns - j);
            vector_store_up_to(target, adds ? x + vector_load_up_to(target, columns - j) : x, columns - j);
        }
}
