/* The products of Winograd's planes. They are many and small, so their layout makes the offsets within a tile
 * constants. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* it is small, and sanitized tests spend much of their time here */
#endif

#include "devices/cpu/kernels/lookahead.h"
#include "devices/cpu/kernels/set.h"

enum {
    TALL = REGISTERS == 32 ? PLANE_ROWS : PLANE_ROWS / 2, /* this and the next two are the rows of a tile */
    SHORT = REGISTERS == 32 ? PLANE_ROWS / 3 : TALL,
    TRANSPOSED = REGISTERS / 4,
    MOST_VECTORS = 3,
    /* Of one sum, since the transform back magnifies its rounding error. Plain C rounds twice as often. */
    MOST_PLANE_DEPTH = LANES == 4 ? 16 : 64,
};

typedef struct tile {
    int64_t row, first_vector;
    int rows, vectors;
} tile;

typedef vector tile_sums[MOST_LANES][MOST_VECTORS];

SPECIALIZED void add_step(tile_sums sums, tile at, const float *a, int a_row, const float *b,
                          int64_t b_vector)
{
    UNROLLED
    for (int i = 0; i < at.rows; i++) {
        vector factor = vector_of(a[i * a_row]);
        UNROLLED
        for (int j = 0; j < at.vectors; j++)
            sums[i][j] = vector_fma(factor, vector_load(b + j * b_vector), sums[i][j]);
    }
}

SPECIALIZED void store_sums(const planes *c, tile_sums sums, tile at, bool accumulates)
{
    UNROLLED
    for (int j = 0; j < at.vectors; j++) {
        float *to = c->values + (at.first_vector + j) * c->vector_stride + at.row * LANES;
        UNROLLED
        for (int i = 0; i < at.rows; i++)
            vector_store(to + i * LANES, accumulates ? sums[i][j] + vector_load(to + i * LANES) : sums[i][j]);
    }
}

SPECIALIZED void store_tile(const planes *c, tile_sums sums, tile at, bool accumulates)
{
    if (accumulates)
        store_sums(c, sums, at, true);
    else
        store_sums(c, sums, at, false);
}

/* b is a kernel's plane, which may be far away, so this fetches the vectors that come next. */
SPECIALIZED void multiply_tile(const plane_product *self, tile at, int64_t first)
{
    tile_sums sums = {0};
    int64_t depth = smaller(self->depth - first, MOST_PLANE_DEPTH);
    int64_t b_vector = self->b.vector_stride;
    const float *b = self->b.values + at.first_vector * b_vector + first * LANES;
    const float *a = self->a.values + first / LANES * self->a.vector_stride + at.row * LANES;
    fetcher ahead = fetcher_take(self->ahead, depth, b);
    for (int64_t left = depth; left > 0; left -= LANES, a += self->a.vector_stride) {
        const float *end = a + smaller(left, LANES);
        NOT_UNROLLED
        for (const float *next = a; next < end; next++, b += LANES) {
            fetcher_step(&ahead);
            if (at.vectors == 2) {
                __builtin_prefetch(b + 2 * b_vector, 0, 2);
                __builtin_prefetch(b + 3 * b_vector, 0, 2);
            }
            add_step(sums, at, next, LANES, b, b_vector);
        }
    }
    store_tile(&self->c, sums, at, first > 0);
}

SPECIALIZED void multiply_transposed_tile(const plane_product *self, tile at)
{
    tile_sums sums = {0};
    const float *a = self->a.values + at.row / LANES * self->a.vector_stride + at.row % LANES;
    const float *b = self->b.values + at.first_vector * self->b.vector_stride;
    fetcher ahead = fetcher_take(self->ahead, self->depth, b);
    NOT_UNROLLED
    for (int64_t k = 0; k < self->depth; k++) {
        fetcher_step(&ahead);
        add_step(sums, at, a + k * LANES, 1, b + k * LANES, self->b.vector_stride);
    }
    store_tile(&self->c, sums, at, self->accumulates);
}

SPECIALIZED void multiply_vectors(const plane_product *self, int64_t first, int vectors)
{
    for (int64_t k = 0; k < self->depth; k += MOST_PLANE_DEPTH) {
        int64_t row = 0;
        for (; self->rows - row > TALL - SHORT; row += TALL)
            multiply_tile(self, (tile){row, first, TALL, vectors}, k);
        for (; SHORT < TALL && row < self->rows; row += SHORT)
            multiply_tile(self, (tile){row, first, SHORT, vectors}, k);
    }
}

SPECIALIZED void multiply_transposed_vectors(const plane_product *self, int64_t first, int vectors)
{
    int rows = vectors == 1 ? LANES : TRANSPOSED;
    for (int64_t row = 0; row < self->rows; row += rows)
        multiply_transposed_tile(self, (tile){row, first, rows, vectors});
}

void KERNEL(multiply_planes)(const plane_product *product)
{
    plane_product self = *product;
    int64_t vectors = divide_up(self.columns, LANES);
    for (int64_t first = 0, count; first < vectors; first += count) {
        int64_t left = vectors - first;
        count = self.transposes_a && left != 4 ? smaller(left, MOST_VECTORS) : smaller(left, 2);
        if (!self.transposes_a && count == 2)
            multiply_vectors(&self, first, 2);
        else if (!self.transposes_a)
            multiply_vectors(&self, first, 1);
        else if (count == 3)
            multiply_transposed_vectors(&self, first, 3);
        else if (count == 2)
            multiply_transposed_vectors(&self, first, 2);
        else
            multiply_transposed_vectors(&self, first, 1);
    }
}
