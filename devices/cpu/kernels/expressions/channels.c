/* What follows and precedes a convolution, in one loop: terms and factors for each channel, a ReLU, and the
 * gate and the sums of their gradients. It gives the same values as the expression machine, sooner. */
#include "devices/cpu/kernels/set.h"

enum {
    ROWS_AT_ONCE = REGISTERS / 4,
    AHEAD = 1024,             /* values, at least, that are fetched */
    AHEAD_IN_ROW = AHEAD / 8, /* in long rows, of which the first-level cache would not hold two sets */
};

/* One vector of columns in a few rows. */
typedef struct place {
    int64_t row, column, ahead;
    int rows;
} place;

SPECIALIZED float *address_in(matrix values, place at, int i)
{
    float *address = values.values + at.row * values.row_stride + at.column;
    __asm__("" : "+r"(address)); /* or gcc keeps every row's on the stack, and advances them all */
    address += i * values.row_stride;
    __builtin_prefetch(address + at.ahead);
    return address;
}

SPECIALIZED void apply(vector *x, const float *each, place at, bool multiplies)
{
    if (!each)
        return;
    vector given = vector_load(each + at.column);
    UNROLLED
    for (int i = 0; i < at.rows; i++)
        x[i] = multiplies ? x[i] * given : x[i] + given;
}

SPECIALIZED void add_to(float *sums, const vector *x, place at)
{
    vector sum = x[0];
    UNROLLED
    for (int i = 1; i < at.rows; i++)
        sum += x[i];
    vector_store(sums + at.column, vector_load(sums + at.column) + sum);
}

SPECIALIZED void limit(const channel_formula *self, vector *x, place at)
{
    vector low = vector_of(self->bounds[0]);
    vector high = vector_of(self->bounds[1]);
    if (!self->gate.values) {
        UNROLLED
        for (int i = 0; i < at.rows; i++)
            x[i] = vector_minimum(vector_maximum(x[i], low), high);
        return;
    }
    vector gate[ROWS_AT_ONCE];
    UNROLLED
    for (int i = 0; i < at.rows; i++)
        gate[i] = vector_load(address_in(self->gate, at, i));
    apply(gate, self->gate_scale, at, true);
    apply(gate, self->gate_shift, at, false);
    UNROLLED
    for (int i = 0; i < at.rows; i++) {
        x[i] = VECTOR_IF(low, LESS, gate[i], x[i], vector_of(0));
        if (self->bounds[1] < INFINITY)
            x[i] = VECTOR_IF(gate[i], LESS, high, x[i], vector_of(0));
    }
}

SPECIALIZED void take_place(const channel_formula *self, place at)
{
    vector x[ROWS_AT_ONCE];
    UNROLLED
    for (int i = 0; i < at.rows; i++)
        x[i] = vector_load(address_in(self->first, at, i));
    apply(x, self->bias, at, false);
    apply(x, self->scale, at, true);
    apply(x, self->shift, at, false);
    if (self->second.values) {
        UNROLLED
        for (int i = 0; i < at.rows; i++)
            x[i] += vector_load(address_in(self->second, at, i));
    }
    apply(x, self->factor, at, true);
    limit(self, x, at);
    if (self->sums)
        add_to(self->sums, x, at);
    if (self->products) {
        vector products[ROWS_AT_ONCE];
        vector mean = vector_load(self->means + at.column);
        UNROLLED
        for (int i = 0; i < at.rows; i++)
            products[i] = x[i] * (vector_load(address_in(self->normalized, at, i)) - mean);
        add_to(self->products, products, at);
    }
    if (self->result.values) {
        UNROLLED
        for (int i = 0; i < at.rows; i++)
            vector_store(address_in(self->result, at, i), x[i]);
    }
}

SPECIALIZED int64_t fetch_distance(int64_t column, int64_t columns, int64_t in_short_rows)
{
    if (columns <= AHEAD_IN_ROW)
        return in_short_rows;
    return AHEAD_IN_ROW + (column + AHEAD_IN_ROW < columns ? 0 : (ROWS_AT_ONCE - 1) * columns);
}

void KERNEL(take_channels)(const channel_formula *formula, int64_t rows, int64_t columns)
{
    channel_formula self = *formula;
    int64_t ahead = round_up(AHEAD, ROWS_AT_ONCE * columns);
    int64_t row = 0;
    for (; row + ROWS_AT_ONCE <= rows; row += ROWS_AT_ONCE)
        for (int64_t column = 0; column < columns; column += LANES)
            take_place(&self, (place){row, column, fetch_distance(column, columns, ahead), ROWS_AT_ONCE});
    for (; row < rows; row++)
        for (int64_t column = 0; column < columns; column += LANES)
            take_place(&self, (place){row, column, ahead, 1});
}
