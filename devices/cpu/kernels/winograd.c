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

SPECIALIZED bool is_inside(const square *where, int y, int x)
{
    return y >= where->first[0] && y < where->end[0] && x >= where->first[1] && x < where->end[1];
}

SPECIALIZED float *pixel_at(const square *where, int y, int x)
{
    return where->pixels + (where->start + y * where->strides[0] + x * where->strides[1]);
}

SPECIALIZED float *plane_at(const square *where, int y, int x)
{
    return where->planes + (y * WINOGRAD_INPUT + x) * where->plane_stride;
}

/* Columns, then rows. `side` is that of the square of pixels. */
SPECIALIZED void transform_square(transform which, int side, const square *where, int64_t channel,
                                  int64_t lanes)
{
    bool to_planes = which < TRANSFORM_OUTPUT;
    int from = to_planes ? side : WINOGRAD_INPUT;
    int to = to_planes ? WINOGRAD_INPUT : side;
    vector halfway[WINOGRAD_INPUT][WINOGRAD_INPUT];
    vector line[WINOGRAD_INPUT];
    UNROLLED
    for (int x = 0; x < from; x++) {
        UNROLLED
        for (int y = 0; y < from; y++)
            line[y] = !to_planes               ? vector_load(plane_at(where, y, x) + channel)
                      : is_inside(where, y, x) ? vector_load_up_to(pixel_at(where, y, x) + channel, lanes)
                                               : vector_of(0);
        transform_line(which, line, halfway[x]);
    }
    UNROLLED
    for (int y = 0; y < to; y++) {
        vector result[WINOGRAD_INPUT];
        UNROLLED
        for (int x = 0; x < from; x++)
            line[x] = halfway[x][y];
        transform_line(which, line, result);
        UNROLLED
        for (int x = 0; x < to; x++)
            if (to_planes)
                vector_store(plane_at(where, y, x) + channel, result[x]);
            else if (is_inside(where, y, x))
                vector_store_up_to(pixel_at(where, y, x) + channel, result[x], lanes);
    }
}

SPECIALIZED void transform_channels(transform which, int side, square where)
{
    int64_t channel = 0;
    if (is_inside(&where, 0, 0) && is_inside(&where, side - 1, side - 1)) {
        square whole = where;
        whole.first[0] = whole.first[1] = 0;
        whole.end[0] = whole.end[1] = side;
        for (; channel + LANES <= where.channels; channel += LANES)
            transform_square(which, side, &whole, channel, LANES);
    }
    for (; channel < where.channels; channel += LANES)
        transform_square(which, side, &where, channel, where.channels - channel);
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
