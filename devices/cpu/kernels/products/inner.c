/* Products by Winograd's inner product, for processors whose adders are idle while they multiply.
 *
 *   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * The last two terms belong to a row and to a column, so they are summed once. Two thirds of the depth go in
 * such pairs and the rest directly, which takes as many additions as multiplications. Rows and columns that
 * survey.c finds unfit are multiplied directly. What a row gives depends on no other row. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* as for the direct product */
#endif

#include "devices/cpu/kernels/lookahead.h"
#include "devices/cpu/kernels/products/survey.h"

#include <stdalign.h>

enum {
    VECTORS = INNER_PANEL / LANES,
    PITCH = MOST_DEPTH + LINE_FLOATS,
    MOST_MISMATCH = 4, /* between the size of a column and that to which the rows are scaled */
};

static bool suits_panel(const block_product *block, int64_t column)
{
    const panel_survey *panel = &block->surveys[column / INNER_PANEL];
    return column + INNER_PANEL <= block->columns && panel->is_even &&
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

SPECIALIZED void take_row(scaled_rows *to, const block_product *block, int64_t row, const row_survey *known)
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
        vector of_b[VECTORS];
        memcpy(of_b, b + k * INNER_PANEL, sizeof of_b);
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

/* Meanwhile it fetches rows for the next survey, if they are spaced like the first. */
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
    lookahead without_a = {.then = rows.ahead}; /* the first panel has brought that into the cache */
    rows.ahead = column ? &without_a : rows.ahead;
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
    row_survey known;
    scaled_rows rows;
    rows.count = 0;
    for (int64_t row = 0; suits_some && row < block->rows; row++) {
        if (row % LANES == 0)
            KERNEL(survey_rows)(block, row, &known);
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

const inner_kernels KERNEL(inner) = {KERNEL(survey_panel), multiply};
