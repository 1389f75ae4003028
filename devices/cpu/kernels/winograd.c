/* The transforms of Winograd's F(4x4, 3x3), which evaluates polynomials at 0, P, -P, Q, -Q and infinity.
 * These points give a smaller rounding error than the customary 1 and 2. */
#include "devices/cpu/kernels/set.h"

#define P 0.625F
#define Q 1.5F
#define P2 (P * P)
#define Q2 (Q * Q)

/* The denominators of Lagrange's polynomials, inverted. */
#define AT_ZERO (1 / (P2 * Q2))
#define AT_P (1 / (2 * P2 * (P2 - Q2)))
#define AT_Q (1 / (2 * Q2 * (Q2 - P2)))

SPECIALIZED vector plus(vector x, float factor, vector y)
{
    return vector_fma(vector_of(factor), y, x);
}

SPECIALIZED void spread(vector to[2], vector even, float point, vector odd)
{
    to[0] = plus(even, point, odd);
    to[1] = plus(even, -point, odd);
}

/* Transforms one row or column. */
SPECIALIZED void transform_line(transform which, const vector *x, vector *y)
{
    if (which == TRANSFORM_INPUT) {
        y[0] = plus(plus(x[4], -P2 - Q2, x[2]), P2 * Q2, x[0]);
        spread(y + 1, plus(x[4], -Q2, x[2]), P, plus(x[3], -Q2, x[1]));
        spread(y + 3, plus(x[4], -P2, x[2]), Q, plus(x[3], -P2, x[1]));
        y[5] = plus(plus(x[5], -P2 - Q2, x[3]), P2 * Q2, x[1]);
    } else if (which == TRANSFORM_KERNEL) {
        y[0] = x[0] * AT_ZERO;
        spread(y + 1, plus(x[0], P2, x[2]) * AT_P, P * AT_P, x[1]);
        spread(y + 3, plus(x[0], Q2, x[2]) * AT_Q, Q * AT_Q, x[1]);
        y[5] = x[2];
    } else if (which == TRANSFORM_OUTPUT_GRADIENT) {
        y[0] = x[0];
        spread(y + 1, plus(x[0], P2, x[2]), P, plus(x[1], P2, x[3]));
        spread(y + 3, plus(x[0], Q2, x[2]), Q, plus(x[1], Q2, x[3]));
        y[5] = x[3];
    } else if (which == TRANSFORM_OUTPUT) {
        y[0] = x[0] + (x[1] + x[2]) + (x[3] + x[4]);
        y[1] = plus((x[1] - x[2]) * P, Q, x[3] - x[4]);
        y[2] = plus((x[1] + x[2]) * P2, Q2, x[3] + x[4]);
        y[3] = plus(plus(x[5], P * P2, x[1] - x[2]), Q * Q2, x[3] - x[4]);
    } else {
        y[0] = plus(plus(x[0] * AT_ZERO, AT_P, x[1] + x[2]), AT_Q, x[3] + x[4]);
        y[1] = plus((x[1] - x[2]) * (P * AT_P), Q * AT_Q, x[3] - x[4]);
        y[2] = plus(plus(x[5], P2 * AT_P, x[1] + x[2]), Q2 * AT_Q, x[3] + x[4]);
    }
}

/* A bit for each position from `first` up to `end`. */
SPECIALIZED unsigned inside_bits(int64_t first, int64_t end)
{
    return ~0U << smaller(larger(first, 0), WINOGRAD_INPUT) &
           ~(~0U << smaller(larger(end, 0), WINOGRAD_INPUT));
}

/* Columns, then rows. `side` is that of the square of pixels. */
SPECIALIZED void transform_square(transform which, int side, const square *where, const unsigned inside[2],
                                  int64_t channel, int64_t lanes)
{
    bool to_planes = which < TRANSFORM_OUTPUT;
    int from = to_planes ? side : WINOGRAD_INPUT;
    int to = to_planes ? WINOGRAD_INPUT : side;
    int64_t plane = where->plane_stride;
    vector halfway[WINOGRAD_INPUT][WINOGRAD_INPUT];
    vector line[WINOGRAD_INPUT];
    NOT_UNROLLED
    for (int x = 0; x < from; x++) {
        unsigned rows = inside[1] >> x & 1 ? inside[0] : 0;
        int64_t pixel = where->start + x * where->strides[1] + channel;
        UNROLLED
        for (int y = 0; y < from; y++, pixel += where->strides[0])
            line[y] = !to_planes
                          ? vector_load(where->planes + x * plane + channel + y * WINOGRAD_INPUT * plane)
                      : rows >> y & 1 ? vector_load_up_to(where->pixels + pixel, lanes)
                                      : vector_of(0);
        transform_line(which, line, halfway[x]);
    }
    NOT_UNROLLED
    for (int y = 0; y < to; y++) {
        vector result[WINOGRAD_INPUT];
        UNROLLED
        for (int x = 0; x < from; x++)
            line[x] = halfway[x][y];
        transform_line(which, line, result);
        unsigned columns = inside[0] >> y & 1 ? inside[1] : 0;
        int64_t pixel = where->start + y * where->strides[0] + channel;
        UNROLLED
        for (int x = 0; x < to; x++, pixel += where->strides[1])
            if (to_planes)
                vector_store(where->planes + y * WINOGRAD_INPUT * plane + channel + x * plane, result[x]);
            else if (columns >> x & 1)
                vector_store_up_to(where->pixels + pixel, result[x], lanes);
    }
}

SPECIALIZED void transform_channels(transform which, int side, square where)
{
    const unsigned inside[2] = {inside_bits(where.first[0], where.end[0]),
                                inside_bits(where.first[1], where.end[1])};
    int64_t channel = 0;
    for (; channel + LANES <= where.channels; channel += LANES)
        transform_square(which, side, &where, inside, channel, LANES);
    if (channel < where.channels)
        transform_square(which, side, &where, inside, channel, where.channels - channel);
}

void KERNEL(transform)(transform which, const square *where)
{
    if (which == TRANSFORM_INPUT)
        transform_channels(TRANSFORM_INPUT, WINOGRAD_INPUT, *where);
    else if (which == TRANSFORM_KERNEL)
        transform_channels(TRANSFORM_KERNEL, 3, *where);
    else if (which == TRANSFORM_OUTPUT_GRADIENT)
        transform_channels(TRANSFORM_OUTPUT_GRADIENT, WINOGRAD_OUTPUT, *where);
    else if (which == TRANSFORM_OUTPUT)
        transform_channels(TRANSFORM_OUTPUT, WINOGRAD_OUTPUT, *where);
    else
        transform_channels(TRANSFORM_KERNEL_GRADIENT, 3, *where);
}
