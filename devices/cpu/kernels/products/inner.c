/* Products by Winograd's inner product, for processors whose adders are idle while they multiply.
 *
 *   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * The last two terms belong to a row and to a column, so they are summed once. Two thirds of the depth go in
 * such pairs and the rest directly, which takes as many additions as multiplications.
 *
 * The rounding errors go with the lengths of the row and the column, and not with the sum of |a b| as a
 * direct product's do. Those two are close only if the vectors' large values meet. So a row must be spread
 * over more places than a column may leave empty, and all other rows and columns are multiplied directly.
 * What a row gives depends on no other row. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* as for the direct product */
#endif

#include "devices/cpu/kernels/lookahead.h"
#include "devices/cpu/kernels/set.h"

#include <stdalign.h>

enum {
    VECTORS = INNER_PANEL / LANES,
    PITCH = MOST_DEPTH + LINE_FLOATS,
    /* A column is dense if at most one value in EMPTY_SHARE is below 1 / EMPTY_RATIO of its size. */
    EMPTY_SHARE = 16,
    EMPTY_RATIO = 64,
    MOST_MISMATCH = 4, /* between the size of a column and that to which the rows are scaled */
};

/* A vector's size is its root mean square. Its spread is its mean magnitude over that: 0.8 for a normal
 * distribution, 0.56 after a ReLU, and at most 0.25 if it lies within one place in EMPTY_SHARE. */
#define LEAST_SPREAD 0.3F

#define EXPONENT_BITS 0x7f800000U

/* NaN for one that would bring a square or a scale near the ends of float32. */
SPECIALIZED vector size_of(vector squares, int64_t depth)
{
    vector sizes = vector_sqrt(squares / (float)depth);
    sizes = VECTOR_IF(vector_of(0x1p-45F), LESS, sizes, sizes, vector_of(NAN));
    return VECTOR_IF(sizes, LESS, vector_of(0x1p45F), sizes, vector_of(NAN));
}

/* Of a vector of columns. It also sums their pairs. */
static vector sum_squares(const float *b, int64_t depth, float *pairs)
{
    vector squares[3] = {{0}}, products = {0};
    for (; depth >= 3; depth -= 3, b += 3 * INNER_PANEL) {
        UNROLLED
        for (int i = 0; i < 3; i++)
            squares[i] =
                vector_fma(vector_load(b + i * INNER_PANEL), vector_load(b + i * INNER_PANEL), squares[i]);
        products = vector_fma(vector_load(b), vector_load(b + INNER_PANEL), products);
    }
    for (; depth; depth--, b += INNER_PANEL)
        squares[0] = vector_fma(vector_load(b), vector_load(b), squares[0]);
    vector_store(pairs, products);
    return squares[0] + squares[1] + squares[2];
}

static void survey(const float *panel, int64_t depth, panel_survey *found)
{
    *found = (panel_survey){.smallest = INFINITY, .is_dense = true};
    for (int j = 0; j < INNER_PANEL; j += LANES) {
        vector sizes = size_of(sum_squares(panel + j, depth, found->pairs + j), depth);
        vector filled = {0};
        for (int64_t k = 0; k < depth; k++)
            filled +=
                VECTOR_IF(sizes / EMPTY_RATIO, LESS, vector_abs(vector_load(panel + k * INNER_PANEL + j)),
                          vector_of(1), vector_of(0));
        for (int lane = 0; lane < LANES; lane++) {
            found->is_dense &= (depth - (int64_t)filled[lane]) * EMPTY_SHARE <= depth;
            found->smallest = sizes[lane] < found->smallest ? sizes[lane] : found->smallest;
            found->largest = sizes[lane] > found->largest ? sizes[lane] : found->largest;
            found->typical += sizes[lane] / INNER_PANEL;
        }
    }
}

static bool suits_panel(const block_product *block, int64_t column)
{
    const panel_survey *panel = &block->surveys[column / INNER_PANEL];
    return column + INNER_PANEL <= block->columns && panel->is_dense &&
           panel->largest <= block->typical * MOST_MISMATCH &&
           block->typical <= panel->smallest * MOST_MISMATCH;
}

/* Rows of a, each times a power of two that brings it to the typical size of a column. */
typedef struct scaled_rows {
    alignas(CACHE_LINE_BYTES) float values[INNER_ROWS * PITCH];
    float pairs[INNER_ROWS], inverse_scales[INNER_ROWS];
    float *c[INNER_ROWS];
    int count;
} scaled_rows;

/* Sums over a row: lane by lane, or once they are totals, with a lane for each row. */
typedef struct row_sums {
    vector squares, magnitudes, pairs;
} row_sums;

/* `k` is the place of x's first value. */
SPECIALIZED void add_values(row_sums *sums, vector x, vector following, int k)
{
    static const float starts_pair[LANES + 2] = {1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0};
    sums->squares = vector_fma(x, x, sums->squares);
    sums->magnitudes += vector_abs(x);
    sums->pairs = vector_fma(x * vector_load(starts_pair + k % 3), following, sums->pairs);
}

SPECIALIZED row_sums sum_row(const float *a, int64_t depth)
{
    row_sums sums = {{0}, {0}, {0}};
    int64_t paired = depth - depth % 3;
    int64_t k = 0;
    for (; k + 3 * LANES < paired; k += 3 * LANES) {
        UNROLLED
        for (int i = 0; i < 3 * LANES; i += LANES)
            add_values(&sums, vector_load(a + k + i), vector_load(a + k + i + 1), i);
    }
    for (int i = 0; k < depth; k += LANES, i += LANES)
        add_values(&sums, vector_load_up_to(a + k, depth - k),
                   k + 1 < paired ? vector_load_up_to(a + k + 1, paired - k - 1) : vector_of(0), i);
    return sums;
}

/* Lane i gets the sum of vector i. */
SPECIALIZED vector totals_of(vector each[LANES])
{
    UNROLLED
    for (int count = LANES / 2; count; count /= 2) {
        UNROLLED
        for (int i = 0; i < count; i++) {
            vector halves[2];
            vector_zip(each[i], each[i + count], halves);
            each[i] = halves[0] + halves[1];
        }
    }
    return each[0];
}

/* A lane for each row. One that is to be multiplied directly has a scale of 0. */
typedef struct row_measures {
    vector scales, inverse_scales, pairs;
} row_measures;

SPECIALIZED const float *row_of_a(const block_product *block, int64_t row)
{
    return block->a + block->a_rows[row] + block->a_depth[0];
}

static void measure_rows(const block_product *block, int64_t first, row_measures *found)
{
    vector squares[LANES], magnitudes[LANES], pairs[LANES];
    NOT_UNROLLED
    for (int i = 0; i < LANES; i++) {
        row_sums sums = sum_row(row_of_a(block, first + i < block->rows ? first + i : first),
                                first + i < block->rows ? block->depth : 0);
        squares[i] = sums.squares;
        magnitudes[i] = sums.magnitudes;
        pairs[i] = sums.pairs;
    }
    vector sizes = size_of(totals_of(squares), block->depth);
    vector scales = (vector)((vector_bits)((float)M_SQRT2 * block->typical / sizes) & EXPONENT_BITS);
    vector spreads = totals_of(magnitudes) / ((float)block->depth * sizes);
    *found = (row_measures){VECTOR_IF(vector_of(LEAST_SPREAD), LESS, spreads, scales, vector_of(0)),
                            1 / scales, totals_of(pairs) * scales * scales};
}

SPECIALIZED void take_row(scaled_rows *to, const block_product *block, int64_t row, const row_measures *known)
{
    const float *a = row_of_a(block, row);
    float *values = to->values + to->count * PITCH;
    float scale = known->scales[row % LANES];
    int64_t depth = block->depth;
    int64_t k = 0;
    for (; k + LANES < depth; k += LANES)
        vector_store(values + k, vector_load(a + k) * scale);
    vector_store(values + k, vector_load_up_to(a + k, depth - k) * scale);
    to->pairs[to->count] = known->pairs[row % LANES];
    to->inverse_scales[to->count] = known->inverse_scales[row % LANES];
    to->c[to->count++] = block->c + block->c_rows[row];
}

typedef vector tile_sums[INNER_ROWS][VECTORS];

SPECIALIZED void add_products(vector sums[VECTORS], float a, const vector b[VECTORS])
{
    UNROLLED
    for (int j = 0; j < VECTORS; j++)
        sums[j] = vector_fma(vector_of(a), b[j], sums[j]);
}

SPECIALIZED void add_pairs(vector sums[VECTORS], const float a[2], const vector first[VECTORS],
                           const vector second[VECTORS])
{
    UNROLLED
    for (int j = 0; j < VECTORS; j++)
        sums[j] = vector_fma(a[0] + second[j], a[1] + first[j], sums[j]);
}

/* Three steps of the depth. */
SPECIALIZED void multiply_triple(tile_sums sums, const float *a, const float *b)
{
    vector of_b[3][VECTORS];
    UNROLLED
    for (int i = 0; i < 3 * VECTORS; i++)
        of_b[i / VECTORS][i % VECTORS] = vector_load(b + i * LANES);
    UNROLLED
    for (int i = 0; i < INNER_ROWS; i++) {
        add_products(sums[i], a[i * PITCH + 2], of_b[2]);
        add_pairs(sums[i], a + i * PITCH, of_b[0], of_b[1]);
    }
}

static void multiply_tile(const block_product *block, const scaled_rows *rows, int64_t column,
                          lookahead *ahead)
{
    const float *a = rows->values;
    const float *b = block->b + column / INNER_PANEL * block->b_panel;
    const float *pairs = block->surveys[column / INNER_PANEL].pairs;
    int64_t third = block->depth / 3;
    tile_sums sums;
    UNROLLED
    for (int i = 0; i < INNER_ROWS; i++) {
        UNROLLED
        for (int j = 0; j < VECTORS; j++) {
            sums[i][j] = -rows->pairs[i] - vector_load(pairs + j * LANES);
            __builtin_prefetch(rows->c[i] + column + j * LANES);
        }
    }
    for (int64_t left = third, steps; left; left -= steps) {
        ahead = lookahead_unfinished(ahead);
        steps = ahead ? smaller(left, divide_up(ahead->next->bytes - ahead->done, sizeof(vector))) : left;
        fetcher fetching = fetcher_take(ahead, steps, a);
        NOT_UNROLLED
        for (const float *end = a + 3 * steps; a < end; a += 3, b += 3 * INNER_PANEL) {
            fetcher_step(&fetching);
            multiply_triple(sums, a, b);
        }
    }
    for (int64_t k = 0; k < block->depth % 3; k++) {
        const vector of_b[] = {vector_load(b + k * INNER_PANEL), vector_load(b + k * INNER_PANEL + LANES)};
        UNROLLED
        for (int i = 0; i < INNER_ROWS; i++)
            add_products(sums[i], a[i * PITCH + k], of_b);
    }
    UNROLLED
    for (int i = 0; i < INNER_ROWS; i++) {
        UNROLLED
        for (int j = 0; j < VECTORS; j++) {
            float *c = rows->c[i] + column + j * LANES;
            vector sum = sums[i][j] * rows->inverse_scales[i];
            if (i < rows->count)
                vector_store(c, block->accumulates ? sum + vector_load(c) : sum);
        }
    }
}

/* Meanwhile it fetches the rows that follow `row`, if they are spaced like the first. */
static void multiply_rows(const block_product *block, scaled_rows *rows, int64_t row)
{
    for (int i = rows->count; i < INNER_ROWS; i++) {
        memset(rows->values + i * PITCH, 0, block->depth * sizeof(float));
        rows->pairs[i] = rows->inverse_scales[i] = 0;
        rows->c[i] = rows->c[0];
    }
    int64_t stride = block->rows > 1 ? block->a_rows[1] - block->a_rows[0] : 0;
    stretch next = {(const char *)(row_of_a(block, row) + (LANES - INNER_ROWS + 1) * stride),
                    block->depth * (int64_t)sizeof(float), INNER_ROWS - 1, stride * (int64_t)sizeof(float)};
    lookahead ahead = {&next, &next + 1, .then = block->ahead};
    for (int64_t column = 0; column < block->columns; column += INNER_PANEL)
        if (suits_panel(block, column))
            multiply_tile(block, rows, column, &ahead);
    rows->count = 0;
}

static void multiply_directly(block_product rows, int64_t column)
{
    rows.b += column / INNER_PANEL * rows.b_panel;
    rows.c += column;
    rows.columns = smaller(INNER_PANEL, rows.columns - column);
    if (rows.rows)
        KERNEL(multiply)(&rows, NULL);
}

static void multiply(const block_product *block, blas_product *blas)
{
    (void)blas;
    bool suits_some = false;
    for (int64_t column = 0; column < block->columns; column += INNER_PANEL)
        suits_some |= suits_panel(block, column);
    int64_t a_rows[MOST_BLOCK_ROWS], c_rows[MOST_BLOCK_ROWS];
    block_product others = *block;
    others.rows = 0;
    others.a_rows = a_rows;
    others.c_rows = c_rows;
    row_measures known;
    scaled_rows rows;
    rows.count = 0;
    for (int64_t row = 0; suits_some && row < block->rows; row++) {
        if (row % LANES == 0)
            measure_rows(block, row, &known);
        if (known.scales[row % LANES] != 0) {
            take_row(&rows, block, row, &known);
        } else {
            a_rows[others.rows] = block->a_rows[row];
            c_rows[others.rows++] = block->c_rows[row];
        }
        if (rows.count == INNER_ROWS || (rows.count && row == block->rows - 1))
            multiply_rows(block, &rows, row);
    }
    for (int64_t column = 0; column < block->columns; column += INNER_PANEL)
        multiply_directly(suits_panel(block, column) ? others : *block, column);
}

const inner_kernels KERNEL(inner) = {survey, multiply};
