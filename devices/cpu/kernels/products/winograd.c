/* The transforms of Winograd's F(4x4, 3x3), which evaluates polynomials at 0, P, -P, Q, -Q and infinity.
 * These points give a smaller rounding error than the customary 1 and 2. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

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
    } else if (which == TRANSFORM_INPUT_GRADIENT) {
        y[0] = x[0] * (P2 * Q2);
        y[1] = plus(plus(x[5] * (P2 * Q2), -Q2 * P, x[1] - x[2]), -P2 * Q, x[3] - x[4]);
        y[2] = plus(plus(x[0] * (-P2 - Q2), -Q2, x[1] + x[2]), -P2, x[3] + x[4]);
        y[3] = plus(plus(x[5] * (-P2 - Q2), P, x[1] - x[2]), Q, x[3] - x[4]);
        y[4] = x[0] + (x[1] + x[2]) + (x[3] + x[4]);
        y[5] = x[5];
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

/* Or the compiler works out all 36 addresses before the loops, and keeps them on the stack. */
SPECIALIZED int64_t opaque_offset(int64_t offset)
{
    __asm__ volatile("" : "+r"(offset));
    return offset;
}

/* One vector of the channels of one square. */
typedef struct square {
    int64_t start, lanes;
    float *planes;
    unsigned inside[2];
} square;

SPECIALIZED int side_of(transform which)
{
    if (which == TRANSFORM_KERNEL || which == TRANSFORM_KERNEL_GRADIENT)
        return 3;
    return which == TRANSFORM_INPUT || which == TRANSFORM_INPUT_GRADIENT ? WINOGRAD_INPUT : WINOGRAD_OUTPUT;
}

/* The top bit of the exponent is set from 2 on, and in NaN. So it then tells a large value. */
SPECIALIZED vector_bits marked_if_large(vector x)
{
    return (vector_bits)(x * (2.0F / WINOGRAD_LARGE));
}

SPECIALIZED bool any_is_marked(vector_bits marks)
{
    uint32_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= marks[lane];
    return any >> 30 & 1;
}

SPECIALIZED vector_bits square_to_planes(transform which, mr_dtype dtype, const square_run *run, square at)
{
    vector_bits marks = {0};
    int side = side_of(which);
    vector halfway[WINOGRAD_INPUT][WINOGRAD_INPUT];
    vector line[WINOGRAD_INPUT];
    UNROLLED
    for (int x = 0; x < side; x++) {
        unsigned rows = at.inside[1] >> x & 1 ? at.inside[0] : 0;
        int64_t pixel = opaque_offset(at.start + x * run->strides[1]);
        UNROLLED
        for (int y = 0; y < side; y++, pixel += run->strides[0]) {
            line[y] = rows >> y & 1 ? typed_load_up_to(run->pixels, pixel, dtype, at.lanes) : vector_of(0);
            if (which != TRANSFORM_KERNEL)
                marks |= marked_if_large(line[y]);
        }
        transform_line(which, line, halfway[x]);
    }
    UNROLLED
    for (int y = 0; y < WINOGRAD_INPUT; y++) {
        vector result[WINOGRAD_INPUT];
        UNROLLED
        for (int x = 0; x < side; x++)
            line[x] = halfway[x][y];
        transform_line(which, line, result);
        float *plane = at.planes + opaque_offset(y * WINOGRAD_INPUT * run->planes.stride);
        UNROLLED
        for (int x = 0; x < WINOGRAD_INPUT; x++)
            vector_store(plane + x * run->planes.stride, result[x]);
    }
    return marks;
}

SPECIALIZED void planes_to_square(transform which, const square_run *run, square at)
{
    int side = side_of(which);
    vector halfway[WINOGRAD_INPUT][WINOGRAD_INPUT];
    vector line[WINOGRAD_INPUT];
    UNROLLED
    for (int x = 0; x < WINOGRAD_INPUT; x++) {
        const float *plane = at.planes + opaque_offset(x * run->planes.stride);
        UNROLLED
        for (int y = 0; y < WINOGRAD_INPUT; y++)
            line[y] = vector_load(plane + y * WINOGRAD_INPUT * run->planes.stride);
        transform_line(which, line, halfway[x]);
    }
    UNROLLED
    for (int y = 0; y < side; y++) {
        vector result[WINOGRAD_INPUT];
        UNROLLED
        for (int x = 0; x < WINOGRAD_INPUT; x++)
            line[x] = halfway[x][y];
        transform_line(which, line, result);
        unsigned columns = at.inside[0] >> y & 1 ? at.inside[1] : 0;
        int64_t pixel = opaque_offset(at.start + y * run->strides[0]);
        UNROLLED
        for (int x = 0; x < side; x++, pixel += run->strides[1]) {
            if (!(columns >> x & 1))
                continue;
            if (which == TRANSFORM_INPUT_GRADIENT || (which == TRANSFORM_KERNEL_GRADIENT && run->accumulates))
                result[x] += vector_load_up_to((float *)run->pixels + pixel, at.lanes);
            vector_store_up_to((float *)run->pixels + pixel, result[x], at.lanes);
        }
    }
}

SPECIALIZED vector_bits transform_square(transform which, mr_dtype dtype, const square_run *run, square at)
{
    if (which < TRANSFORM_OUTPUT)
        return square_to_planes(which, dtype, run, at);
    planes_to_square(which, run, at);
    return (vector_bits){0};
}

SPECIALIZED bool transform_run(transform which, mr_dtype dtype, square_run run)
{
    bool is_kernel = side_of(which) == 3;
    unsigned all = inside_bits(0, side_of(which));
    unsigned rows = is_kernel ? all : all & inside_bits(run.first[0], run.end[0]);
    vector_bits marks = {0};
    for (int64_t i = 0; i < run.count; i++) {
        int64_t x = i * WINOGRAD_OUTPUT;
        unsigned columns = is_kernel ? all : all & inside_bits(run.first[1] - x, run.end[1] - x);
        float *row = run.planes.values + i * LANES;
        for (int64_t c = 0; c < run.channels; c += LANES, row += run.planes.vector_stride) {
            int64_t start = run.start + i * run.step + c;
            if (run.channels - c < LANES)
                marks |= transform_square(which, dtype, &run,
                                          (square){start, run.channels - c, row, {rows, columns}});
            else if ((rows & columns) != all)
                marks |= transform_square(which, dtype, &run, (square){start, LANES, row, {rows, columns}});
            else
                marks |= transform_square(which, dtype, &run, (square){start, LANES, row, {all, all}});
        }
    }
    return any_is_marked(marks);
}

SPECIALIZED bool transform_either_type(transform which, const square_run *run)
{
    return run->dtype == MR_BFLOAT16 ? transform_run(which, MR_BFLOAT16, *run)
                                     : transform_run(which, MR_FLOAT32, *run);
}

bool KERNEL(transform)(transform which, const square_run *run)
{
    if (which == TRANSFORM_INPUT)
        return transform_either_type(TRANSFORM_INPUT, run);
    if (which == TRANSFORM_KERNEL)
        return transform_either_type(TRANSFORM_KERNEL, run);
    if (which == TRANSFORM_OUTPUT_GRADIENT)
        return transform_either_type(TRANSFORM_OUTPUT_GRADIENT, run);
    if (which == TRANSFORM_OUTPUT)
        return transform_run(TRANSFORM_OUTPUT, MR_FLOAT32, *run);
    if (which == TRANSFORM_INPUT_GRADIENT)
        return transform_run(TRANSFORM_INPUT_GRADIENT, MR_FLOAT32, *run);
    return transform_run(TRANSFORM_KERNEL_GRADIENT, MR_FLOAT32, *run);
}
