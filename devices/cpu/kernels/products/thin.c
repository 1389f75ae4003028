/* Products of a few rows with a large matrix, which is read once, where it lies, in any float type. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

enum {
    LINES = 4,       /* of b, its rows or columns, that are read side by side */
    LINES_AHEAD = 8, /* that are fetched meanwhile: the processor does not follow such short streams */
};

/* Constants, for each of which the loops are compiled. */
typedef struct variant {
    mr_dtype dtype;
    int rows, lines;
} variant;

SPECIALIZED vector load_and_fetch(const thin_product *self, variant kind, int64_t offset, int64_t count)
{
    int64_t bytes = kind.dtype == MR_FLOAT32 ? 4 : 2;
    __builtin_prefetch((const char *)self->b + (offset + LINES_AHEAD * self->b_stride) * bytes);
    return typed_load_up_to(self->b, offset, kind.dtype, count);
}

/* Where b's columns are contiguous, each lane sums a part of the depth. */

SPECIALIZED void add_products(const thin_product *self, variant kind, const int64_t *starts, int64_t k,
                              int64_t count, vector sums[][LINES])
{
    UNROLLED
    for (int j = 0; j < kind.lines; j++) {
        vector b = load_and_fetch(self, kind, starts[j] + k, count);
        UNROLLED
        for (int i = 0; i < kind.rows; i++)
            sums[i][j] =
                vector_fma(vector_load_up_to(self->a + i * self->a_stride + k, count), b, sums[i][j]);
    }
}

/* Past the last column, it takes that one again. */
SPECIALIZED void sum_in_lanes(const thin_product *self, variant kind, int64_t column, vector lanes[][LANES])
{
    int64_t starts[LINES];
    vector sums[THIN_ROWS][LINES];
    UNROLLED
    for (int j = 0; j < kind.lines; j++) {
        starts[j] = smaller(column + j, self->columns - 1) * self->b_stride;
        UNROLLED
        for (int i = 0; i < kind.rows; i++)
            sums[i][j] = vector_of(0);
    }
    int64_t k = 0;
    for (; k + LANES <= self->depth; k += LANES)
        add_products(self, kind, starts, k, LANES, sums);
    if (k < self->depth)
        add_products(self, kind, starts, k, self->depth - k, sums);
    UNROLLED
    for (int j = 0; j < kind.lines; j++) {
        UNROLLED
        for (int i = 0; i < kind.rows; i++)
            lanes[i][column % LANES + j] = sums[i][j];
    }
}

/* Lane j of the result is the sum of vector j's lanes, in the same order for each j. */
static vector add_lanes(vector *vectors)
{
    for (int count = LANES / 2; count > 0; count /= 2)
        for (int j = 0; j < count; j++) {
            vector halves[2];
            vector_zip(vectors[j], vectors[j + count], halves);
            vectors[j] = halves[0] + halves[1];
        }
    return vectors[0];
}

SPECIALIZED void multiply_by_columns(const thin_product *self, variant kind)
{
    kind.lines = 2 * kind.rows * LINES <= REGISTERS ? LINES : LINES / 2;
    for (int64_t first = 0; first < self->columns; first += LANES) {
        vector lanes[THIN_ROWS][LANES];
        NOT_UNROLLED
        for (int j = 0; j < LANES; j += kind.lines)
            sum_in_lanes(self, kind, first + j, lanes);
        for (int i = 0; i < kind.rows; i++)
            vector_store_up_to(self->c + i * self->c_stride + first, add_lanes(lanes[i]),
                               self->columns - first);
    }
}

/* Where its rows are, their multiples are added to c, which stays in the cache. */

SPECIALIZED void add_multiples(const thin_product *self, variant kind, vector factors[][LINES], int64_t k,
                               int64_t column, int64_t count)
{
    vector b[LINES];
    UNROLLED
    for (int j = 0; j < kind.lines; j++)
        b[j] = load_and_fetch(self, kind, (k + j) * self->b_stride + column, count);
    UNROLLED
    for (int i = 0; i < kind.rows; i++) {
        vector sum = factors[i][0] * b[0];
        UNROLLED
        for (int j = 1; j < kind.lines; j++)
            sum = vector_fma(factors[i][j], b[j], sum);
        float *c = self->c + i * self->c_stride + column;
        vector_store_up_to(c, vector_load_up_to(c, count) + sum, count);
    }
}

SPECIALIZED void add_rows(const thin_product *self, variant kind, int64_t k, int lines)
{
    kind.lines = lines;
    vector factors[THIN_ROWS][LINES];
    UNROLLED
    for (int i = 0; i < kind.rows; i++) {
        UNROLLED
        for (int j = 0; j < lines; j++)
            factors[i][j] = vector_of(self->a[i * self->a_stride + k + j]);
    }
    int64_t column = 0;
    for (; column + LANES <= self->columns; column += LANES)
        add_multiples(self, kind, factors, k, column, LANES);
    if (column < self->columns)
        add_multiples(self, kind, factors, k, column, self->columns - column);
}

SPECIALIZED void multiply_by_rows(const thin_product *self, variant kind)
{
    for (int i = 0; i < kind.rows; i++)
        memset(self->c + i * self->c_stride, 0, (size_t)self->columns * sizeof(float));
    int64_t k = 0;
    for (; k + LINES <= self->depth; k += LINES)
        add_rows(self, kind, k, LINES);
    for (; k < self->depth; k++)
        add_rows(self, kind, k, 1);
}

SPECIALIZED void multiply_as(const thin_product *self, variant kind)
{
    if (self->has_contiguous_columns)
        multiply_by_columns(self, kind);
    else
        multiply_by_rows(self, kind);
}

SPECIALIZED void multiply_type(const thin_product *self, mr_dtype dtype)
{
    _Static_assert(THIN_ROWS == 4, "each number of rows has a case");
    if (self->rows == 1)
        multiply_as(self, (variant){dtype, .rows = 1});
    else if (self->rows == 2)
        multiply_as(self, (variant){dtype, .rows = 2});
    else if (self->rows == 3)
        multiply_as(self, (variant){dtype, .rows = 3});
    else
        multiply_as(self, (variant){dtype, .rows = 4});
}

void KERNEL(multiply_thin)(const thin_product *product)
{
    const thin_product own = *product; /* which the stores cannot change */
    if (own.b_dtype == MR_BFLOAT16)
        multiply_type(&own, MR_BFLOAT16);
    else if (own.b_dtype == MR_FLOAT16)
        multiply_type(&own, MR_FLOAT16);
    else
        multiply_type(&own, MR_FLOAT32);
    vector_leave();
}
