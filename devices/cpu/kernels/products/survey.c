/* Finds the rows and columns that Winograd's inner product would multiply about as accurately as a direct
 * sum.
 *
 * Its rounding errors go with the lengths of the row and the column, and those of a direct sum with the sum
 * of |a b|. The two are close only if the vectors' large values meet. So a row must be spread over more
 * places than a column may leave empty. A vector's size is its root mean square. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* as for the products */
#endif

#include "devices/cpu/kernels/products/survey.h"

enum {
    EMPTY_SHARE = 16, /* one place of the depth in this many may be empty */
    EMPTY_VALUE = 64, /* a place of a column is if the column's size is this many times its value */
    EMPTY_ROW = 5,    /* and of a panel, if the typical size is this many times the mean magnitude there */
    PAIRS_SHARE = 4,  /* of a column's squares. Its pairs reach that only if its values are much alike */
    MOST_SIZE_RATIO = 16,
};

/* A row's mean magnitude over its size: 0.8 for a normal distribution, 0.56 after a ReLU, and at most 0.25 if
 * it lies within one place in EMPTY_SHARE. */
#define LEAST_SPREAD 0.3F

#define EXPONENT_BITS 0x7f800000U

/* NaN for one that would bring a square or a scale near the ends of float32. */
SPECIALIZED vector size_of(vector squares, int64_t depth)
{
    vector sizes = vector_sqrt(squares / (float)depth);
    sizes = VECTOR_IF(vector_of(0x1p-45F), LESS, sizes, sizes, vector_of(NAN));
    return VECTOR_IF(sizes, LESS, vector_of(0x1p45F), sizes, vector_of(NAN));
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

static vector count_empty_values(const float *b, int64_t depth, vector sizes)
{
    vector count = {0};
    for (int64_t k = 0; k < depth; k++)
        count += VECTOR_IF(sizes / EMPTY_VALUE, LESS, vector_abs(vector_load(b + k * INNER_PANEL)),
                           vector_of(0), vector_of(1));
    return count;
}

/* Those are the weights that training gives to features in large units. */
static int64_t count_empty_rows(const float *panel, int64_t depth, float typical)
{
    int64_t count = 0;
    for (int64_t first = 0; first < depth; first += LANES) {
        vector magnitudes[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            const float *row = panel + smaller(first + i, depth - 1) * INNER_PANEL;
            magnitudes[i] = vector_abs(vector_load(row)) + vector_abs(vector_load(row + LANES));
        }
        vector means = totals_of(magnitudes) / INNER_PANEL;
        for (int i = 0; i < LANES; i++)
            count += first + i < depth && means[i] < typical / EMPTY_ROW;
    }
    return count;
}
_Static_assert(INNER_PANEL == 2 * LANES, "a row of a panel is two vectors");

void KERNEL(survey_panel)(const float *panel, int64_t depth, panel_survey *found)
{
    *found = (panel_survey){.smallest = INFINITY, .is_even = true};
    for (int j = 0; j < INNER_PANEL; j += LANES) {
        vector squares = sum_squares(panel + j, depth, found->pairs + j);
        vector sizes = size_of(squares, depth);
        vector empty = count_empty_values(panel + j, depth, sizes);
        for (int lane = 0; lane < LANES; lane++) {
            found->is_even &= empty[lane] * EMPTY_SHARE <= (float)depth &&
                              fabsf(found->pairs[j + lane]) * PAIRS_SHARE <= squares[lane];
            found->smallest = sizes[lane] < found->smallest ? sizes[lane] : found->smallest;
            found->largest = sizes[lane] > found->largest ? sizes[lane] : found->largest;
            found->typical += sizes[lane] / INNER_PANEL;
        }
    }
    found->is_even &= found->largest <= found->smallest * MOST_SIZE_RATIO &&
                      count_empty_rows(panel, depth, found->typical) * EMPTY_SHARE <= depth;
}

/* Lane by lane. */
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

void KERNEL(survey_rows)(const block_product *block, int64_t first, row_survey *found)
{
    vector squares[LANES], magnitudes[LANES], pairs[LANES];
    NOT_UNROLLED
    for (int i = 0; i < LANES; i++) {
        row_sums sums = {{0}, {0}, {0}};
        if (first + i < block->rows)
            sums = sum_row(row_of_a(block, first + i), block->depth);
        squares[i] = sums.squares;
        magnitudes[i] = sums.magnitudes;
        pairs[i] = sums.pairs;
    }
    vector sizes = size_of(totals_of(squares), block->depth);
    vector scales = (vector)((vector_bits)((float)M_SQRT2 * block->typical / sizes) & EXPONENT_BITS);
    vector spreads = totals_of(magnitudes) / ((float)block->depth * sizes);
    *found = (row_survey){VECTOR_IF(vector_of(LEAST_SPREAD), LESS, spreads, scales, vector_of(0)), 1 / scales,
                          totals_of(pairs) * scales * scales};
}
