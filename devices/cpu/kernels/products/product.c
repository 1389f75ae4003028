/* The register-tiled product behind matrix products and convolutions. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* it is small, and sanitized tests spend most of their time here */
#endif

#include "devices/cpu/kernels/lookahead.h"
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/pairs.h"

enum {
    TALL_ROWS = 8, /* of a tile that is one vector wide: fewer sums would wait for each other */
    /* A tile goes through the depth in segments, and fetches a few lines before each. */
    SEGMENTS = 8,
    LEAST_SEGMENT = 16,
    SHALLOW_DEPTH = 128, /* up to which a tile's stores cannot drain before the next tile's */
};

/* Each segment fetches some bytes from `start`, and moves that on. */
typedef struct fetching {
    const char *start;
    int64_t bytes, step;
} fetching;

/* What all the tiles of a block have in common. */
typedef struct schedule {
    const block_product *block;
    int64_t segments, segment_steps;
    /* The tiles of some rows each fetch a share of the next rows of a. In bytes. */
    int64_t a_share, a_bytes, a_step;
} schedule;

static schedule schedule_of(const block_product *block)
{
    schedule self = {block, .segment_steps = larger(LEAST_SEGMENT, divide_up(block->depth, SEGMENTS))};
    self.segments = larger(1, divide_up(block->depth, self.segment_steps));
    if (!block->ahead || !block->ahead->takes_a || block->rows < 2)
        return self;
    int64_t panels = divide_up(block->columns, PANEL_VECTORS * LANES);
    int64_t rows = block->columns <= LANES ? TALL_ROWS : PRODUCT_ROWS;
    int64_t row_bytes = block->depth * (int64_t)sizeof(float);
    int64_t stride = (block->a_rows[1] - block->a_rows[0]) * (int64_t)sizeof(float);
    bool is_dense = stride == row_bytes;
    self.a_share = round_up(divide_up(is_dense ? rows * row_bytes : row_bytes, panels), CACHE_LINE_BYTES);
    self.a_bytes =
        is_dense ? round_up(divide_up(self.a_share, self.segments), CACHE_LINE_BYTES) : self.a_share;
    self.a_step = is_dense ? self.a_bytes : stride;
    return self;
}

SPECIALIZED void fetch(fetching *next)
{
    NOT_UNROLLED
    for (int64_t i = 0; i < next->bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch(next->start + i, 0, 2);
    next->start += next->step;
}

/* Takes what one tile is to fetch: a row for each segment, or a part of a long row. */
SPECIALIZED fetching take_ahead(const schedule *pace)
{
    lookahead *ahead = lookahead_unfinished(pace->block->ahead);
    if (!ahead)
        return (fetching){.start = (const char *)pace->block->b};
    stretch *next = ahead->next;
    int64_t most = pace->segment_steps * FETCH_PACE / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
    fetching taken = {next->start + ahead->done, next->bytes, next->stride};
    int64_t rows = pace->segments;
    if (next->bytes > most || !next->more_rows) {
        taken.bytes = taken.step = smaller(most, next->bytes - ahead->done);
        ahead->done += taken.bytes * pace->segments;
        rows = ahead->done >= next->bytes;
    }
    if (rows) {
        ahead->done = 0;
        next->start += rows * next->stride;
        next->more_rows -= rows;
        ahead->next += next->more_rows < 0;
    }
    return taken;
}

/* How far the next tile's rows lie, if they are spaced like the first. */
SPECIALIZED int64_t distance_down(const int64_t *offsets, int64_t count, int rows)
{
    return count > 1 ? (offsets[1] - offsets[0]) * rows : 0;
}

typedef struct tile_shape {
    int rows, vectors;
    int64_t needed_rows, last_lanes;
} tile_shape;

SPECIALIZED void store_tile(const block_product *block, int64_t row, int64_t column,
                            vector sums[][PANEL_VECTORS], tile_shape shape, bool accumulates)
{
    const int64_t *c_rows = block->c_rows + row;
    int64_t later = 2 * distance_down(block->c_rows, block->rows, shape.rows);
    UNROLLED
    for (int i = 0; i < shape.rows; i++) {
        if (i >= shape.needed_rows)
            continue;
        float *c = block->c + c_rows[i] + column;
        UNROLLED
        for (int j = 0; j < shape.vectors; j++) {
            if (j * LANES % LINE_FLOATS == 0 && block->depth <= SHALLOW_DEPTH)
                __builtin_prefetch(c + later + j * LANES);
            int64_t lanes = j < shape.vectors - 1 ? LANES : shape.last_lanes;
            vector sum = accumulates ? sums[i][j] + vector_load_up_to(c + j * LANES, lanes) : sums[i][j];
            vector_store_up_to(c + j * LANES, sum, lanes);
        }
    }
}

/* Sums `rows` rows and `vectors` vectors of columns, of which the block may need a few less. */
SPECIALIZED void multiply_tile(const schedule *pace, int64_t row, int64_t column, int rows, int vectors)
{
    const block_product *block = pace->block;
    const float *a[TALL_ROWS];
    vector sums[TALL_ROWS][PANEL_VECTORS];
    int64_t rows_left = block->rows - row;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        a[i] = block->a + block->a_rows[row + smaller(i, rows_left - 1)];
        __asm__("" : "+r"(a[i])); /* or gcc adds it up anew in the loop, and runs out of registers */
        UNROLLED
        for (int j = 0; j < vectors; j++)
            sums[i][j] = vector_of(0);
    }

    const float *b = block->b + column / (PANEL_VECTORS * LANES) * block->b_panel;
    const int64_t *offset = block->a_depth;
    const float *next_a =
        a[0] + distance_down(block->a_rows, block->rows, rows) + (pace->a_bytes ? *offset : 0);
    fetching near = {(const char *)next_a + column / (PANEL_VECTORS * LANES) * pace->a_share, pace->a_bytes,
                     pace->a_step};
    fetching far = take_ahead(pace);
    for (const int64_t *end = offset + block->depth; offset < end;) {
        const int64_t *stop = offset + smaller(end - offset, pace->segment_steps);
        fetch(&near);
        fetch(&far);
        for (; offset < stop; offset++, b += block->b_step) {
            UNROLLED
            for (int i = 0; i < rows; i++) {
                vector factor = factor_at(a[i] + *offset);
                UNROLLED
                for (int j = 0; j < vectors; j++)
                    sums[i][j] = multiply_add(factor, vector_load(b + j * LANES), sums[i][j]);
            }
        }
    }

    /* Most tiles are whole, and with a short depth the tests for the others would cost a tenth. */
    int64_t last_lanes = block->columns - column - (vectors - 1) * LANES;
    tile_shape whole = {rows, vectors, rows, LANES};
    if (rows_left < rows || last_lanes < LANES)
        store_tile(block, row, column, sums, (tile_shape){rows, vectors, rows_left, last_lanes},
                   block->accumulates);
    else if (block->accumulates)
        store_tile(block, row, column, sums, whole, true);
    else
        store_tile(block, row, column, sums, whole, false);
}

SPECIALIZED void multiply_rows(const schedule *pace, int64_t row, int rows)
{
    const block_product *block = pace->block;
    for (int64_t column = 0; column < block->columns; column += PANEL_VECTORS * LANES) {
        int64_t columns = block->columns - column;
        if (columns > (PANEL_VECTORS - 1) * LANES)
            multiply_tile(pace, row, column, rows, PANEL_VECTORS);
        else if (PANEL_VECTORS > 3 && columns > 2 * LANES)
            multiply_tile(pace, row, column, rows, 3);
        else if (PANEL_VECTORS > 2 && columns > LANES)
            multiply_tile(pace, row, column, rows, 2);
        else
            multiply_tile(pace, row, column, rows, 1);
    }
}

void KERNEL(multiply)(const block_product *block, blas_product *blas)
{
    (void)blas;
    const schedule pace = schedule_of(block);
    for (int64_t row = 0; row < block->rows;) {
        int64_t left = block->rows - row;
        if (left == 1) {
            multiply_rows(&pace, row, 1);
            row += 1;
        } else if (left >= TALL_ROWS && block->columns <= LANES) {
            multiply_tile(&pace, row, 0, TALL_ROWS, 1);
            row += TALL_ROWS;
        } else if (left <= 4 || left == 7 || left == 8) {
            multiply_rows(&pace, row, 4);
            row += 4;
        } else {
            multiply_rows(&pace, row, PRODUCT_ROWS);
            row += PRODUCT_ROWS;
        }
    }
}
