/* The register-tiled product behind matrix products and convolutions. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* it is small, and sanitized tests spend most of their time here */
#endif

#include "core/base/memory.h"
#include "devices/cpu/kernels/lookahead.h"
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/pairs.h"

enum {
    PANEL = PANEL_VECTORS * LANES,
    /* A narrow block has tall tiles, since fewer sums would wait for each other. */
    TALL_ROWS = 8,
    TALL_COLUMNS = (PANEL_VECTORS - 1) * LANES,
    /* A tile goes through the depth in segments, and fetches a few lines before each. */
    SEGMENTS = 8,
    LEAST_SEGMENT = 16,
    /* A deeper tile has time to fetch its own place in c. A shallower one fetches a later tile's. */
    SHALLOW_DEPTH = 128,
};

/* What each tile of a block fetches, in bytes. */
typedef struct schedule {
    const block_product *block;
    int64_t segment_steps, segment_bytes;
    int64_t ahead_bytes;
    /* The tiles of some rows each take a share of the next rows of a, which lie in one stretch or several. */
    int64_t a_share, a_stretches, a_stride, a_segment_bytes;
} schedule;

/* Bytes for each step, so that the block's last tiles finish the lookahead. */
static int64_t fetch_pace(const block_product *block)
{
    const lookahead *ahead = block->ahead;
    if (!ahead || lookahead_unfinished(ahead->then))
        return FETCH_PACE;
    int64_t bytes = 0;
    for (const stretch *each = ahead->next; each < ahead->end; each++)
        bytes += round_up(each->bytes, CACHE_LINE_BYTES) * (each->more_rows + 1);
    int64_t steps = divide_up(block->rows, PRODUCT_ROWS) * divide_up(block->columns, PANEL) * block->depth;
    return smaller(FETCH_PACE, divide_up(bytes + bytes / 8, larger(1, steps)));
}

static schedule schedule_of(const block_product *block)
{
    schedule self = {block, .segment_steps = larger(LEAST_SEGMENT, divide_up(block->depth, SEGMENTS))};
    self.segment_bytes = round_up(self.segment_steps * FETCH_PACE, CACHE_LINE_BYTES);
    self.ahead_bytes = round_up(block->depth * fetch_pace(block), CACHE_LINE_BYTES);
    if (!block->ahead || !block->ahead->takes_a || block->rows < 2)
        return self;
    int64_t rows = block->columns <= TALL_COLUMNS ? TALL_ROWS : PRODUCT_ROWS;
    int64_t row_bytes = block->depth * (int64_t)sizeof(float);
    self.a_stride = (block->a_rows[1] - block->a_rows[0]) * (int64_t)sizeof(float);
    self.a_stretches = self.a_stride == row_bytes ? 1 : rows;
    self.a_share = round_up(divide_up(rows / self.a_stretches * row_bytes, divide_up(block->columns, PANEL)),
                            CACHE_LINE_BYTES);
    self.a_segment_bytes = round_up(self.segment_bytes / self.a_stretches, CACHE_LINE_BYTES);
    return self;
}

SPECIALIZED void fetch_bytes(const char *start, int64_t bytes)
{
    NOT_UNROLLED
    for (int64_t i = 0; i < bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch(start + i);
}

SPECIALIZED void fetch_vectors(const float *start, int vectors)
{
    UNROLLED
    for (int i = 0; i < vectors * LANES; i += LINE_FLOATS)
        __builtin_prefetch(start + i);
}

/* Returns what is still unfinished, or NULL. */
SPECIALIZED lookahead *fetch_ahead(lookahead *ahead, int64_t bytes)
{
    while (ahead && bytes > 0) {
        stretch *next = ahead->next;
        int64_t taken = smaller(bytes, next->bytes - ahead->done);
        fetch_bytes(next->start + ahead->done, taken);
        bytes -= round_up(taken, CACHE_LINE_BYTES);
        lookahead_advance(ahead, taken);
        ahead = lookahead_unfinished(ahead);
    }
    return ahead;
}

/* How far the next tile's rows lie, if they are spaced like the first. */
SPECIALIZED int64_t distance_down(const int64_t *offsets, int64_t count, int rows)
{
    return count > 1 ? (offsets[1] - offsets[0]) * rows : 0;
}

/* What a tile has yet to fetch. */
typedef struct quota {
    const char *next_a;
    lookahead *ahead;
    int64_t a_bytes, ahead_bytes;
} quota;

/* Returns whether anything is left for the next segment. */
SPECIALIZED bool fetch_segment(const schedule *pace, quota *left)
{
    if (left->a_bytes > 0) {
        NOT_UNROLLED
        for (int64_t i = 0; i < pace->a_stretches; i++)
            fetch_bytes(left->next_a + i * pace->a_stride, smaller(left->a_bytes, pace->a_segment_bytes));
        left->next_a += pace->a_segment_bytes;
        left->a_bytes -= pace->a_segment_bytes;
    }
    if (left->ahead_bytes > 0) {
        left->ahead = fetch_ahead(left->ahead, smaller(left->ahead_bytes, pace->segment_bytes));
        left->ahead_bytes = left->ahead ? left->ahead_bytes - pace->segment_bytes : 0;
    }
    return left->a_bytes > 0 || left->ahead_bytes > 0;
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
        if (block->depth <= SHALLOW_DEPTH)
            fetch_vectors(c + later, shape.vectors);
        UNROLLED
        for (int j = 0; j < shape.vectors; j++) {
            int64_t lanes = j < shape.vectors - 1 ? LANES : shape.last_lanes;
            vector sum = accumulates ? sums[i][j] + vector_load_up_to(c + j * LANES, lanes) : sums[i][j];
            vector_store_up_to(c + j * LANES, sum, lanes);
        }
    }
}

/* Where a tile reads its factors. */
typedef struct factors {
    const float *a;
    const int64_t *a_rows, *a_depth;
    const float *b;
    int64_t b_step;
    bool copies_a, copies_b; /* constants, so that the other tiles pay nothing */
    float *copy;             /* gets the values as they are read */
} factors;

SPECIALIZED void multiply_step(factors *from, const float *const *a, vector sums[][PANEL_VECTORS], int rows,
                               int vectors)
{
    vector b[PANEL_VECTORS];
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        b[j] = vector_load(from->b + j * LANES);
        if (from->copies_b)
            vector_store(from->copy + j * LANES, b[j]);
    }
    int64_t offset = *from->a_depth++;
    if (from->copies_a)
        memcpy(from->copy, a[0] + offset, rows * sizeof(float));
    UNROLLED
    for (int i = 0; i < rows; i++) {
        vector factor = factor_at((from->copies_a ? a[0] + i : a[i]) + offset);
        UNROLLED
        for (int j = 0; j < vectors; j++)
            sums[i][j] = multiply_add(factor, b[j], sums[i][j]);
    }
    from->b += from->b_step;
    if (from->copies_a || from->copies_b)
        from->copy += from->copies_a ? rows : vectors * LANES;
}

/* Sums `rows` rows and `vectors` vectors of columns, of which the block may need a few less. */
SPECIALIZED void multiply_tile(const schedule *pace, factors from, int64_t row, int64_t column, int rows,
                               int vectors)
{
    const block_product *block = pace->block;
    const float *a[TALL_ROWS];
    vector sums[TALL_ROWS][PANEL_VECTORS];
    int64_t rows_left = block->rows - row;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        a[i] = from.a + from.a_rows[smaller(i, rows_left - 1)];
        __asm__("" : "+r"(a[i])); /* or gcc adds it up anew in the loop, and runs out of registers */
        UNROLLED
        for (int j = 0; j < vectors; j++)
            sums[i][j] = vector_of(0);
        if (block->depth > SHALLOW_DEPTH && i < rows_left)
            fetch_vectors(block->c + block->c_rows[row + i] + column, vectors);
    }

    const float *next_a =
        a[0] + distance_down(block->a_rows, block->rows, rows) + (pace->a_share ? *from.a_depth : 0);
    quota left = {(const char *)next_a + column / PANEL * pace->a_share, lookahead_unfinished(block->ahead),
                  pace->a_share, pace->ahead_bytes};
    for (const int64_t *end = from.a_depth + block->depth; from.a_depth < end;) {
        bool has_more = fetch_segment(pace, &left);
        const int64_t *stop =
            has_more ? from.a_depth + smaller(end - from.a_depth, pace->segment_steps) : end;
        while (from.a_depth < stop)
            multiply_step(&from, a, sums, rows, vectors);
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

SPECIALIZED factors factors_at(const block_product *block, int64_t row, int64_t column)
{
    return (factors){block->a, block->a_rows + row, block->a_depth,
                     block->b + column / PANEL * block->b_panel, .b_step = block->b_step};
}

SPECIALIZED void multiply_rows(const schedule *pace, factors from, int64_t row, int64_t column, int rows)
{
    const block_product *block = pace->block;
    for (; column < block->columns; column += PANEL, from.b += block->b_panel) {
        int64_t columns = block->columns - column;
        if (rows < TALL_ROWS && columns > TALL_COLUMNS)
            multiply_tile(pace, from, row, column, rows, PANEL_VECTORS);
        else if (PANEL_VECTORS > 3 && columns > 2 * LANES)
            multiply_tile(pace, from, row, column, rows, 3);
        else if (PANEL_VECTORS > 2 && columns > LANES)
            multiply_tile(pace, from, row, column, rows, 2);
        else
            multiply_tile(pace, from, row, column, rows, 1);
    }
}

/* The first rows read b where it lies. */
static void multiply_and_pack_b(const schedule *pace)
{
    const block_product *block = pace->block;
    for (int64_t column = 0; column < block->columns; column += PANEL) {
        factors from = factors_at(block, 0, column);
        from.copies_b = true;
        from.copy = (float *)from.b;
        from.b = block->unpacked_b + column;
        from.b_step = block->unpacked_step;
        multiply_tile(pace, from, 0, column, PRODUCT_ROWS, PANEL_VECTORS);
    }
}

static bool rows_adjoin(const int64_t *offsets)
{
    bool adjoin = true;
    for (int i = 1; i < PRODUCT_ROWS; i++)
        adjoin &= offsets[i] == offsets[0] + i;
    return adjoin;
}

/* `copy_depth` is the table of a's depth in a copy of one tile's rows. */
static void multiply_usual_rows(const schedule *pace, int64_t row, const int64_t *copy_depth)
{
    static const int64_t copy_rows[] = {0, 1, 2, 3, 4, 5};
    _Static_assert(COUNT_OF(copy_rows) == PRODUCT_ROWS, "a copy has each row of a tile");
    const block_product *block = pace->block;
    float copy[MOST_DEPTH * PRODUCT_ROWS];
    factors from = factors_at(block, row, 0);
    bool copies_a = block->copies_a && row + PRODUCT_ROWS <= block->rows && rows_adjoin(from.a_rows);
    if (copies_a) {
        from.copies_a = true;
        from.copy = copy;
        multiply_tile(pace, from, row, 0, PRODUCT_ROWS, PANEL_VECTORS);
        from = (factors){copy, copy_rows, copy_depth, from.b + block->b_panel, .b_step = from.b_step};
    }
    multiply_rows(pace, from, row, copies_a ? PANEL : 0, PRODUCT_ROWS);
}

void KERNEL(multiply)(const block_product *block, blas_product *blas)
{
    (void)blas;
    const schedule pace = schedule_of(block);
    int64_t copy_depth[MOST_DEPTH];
    for (int64_t k = 0; block->copies_a && k < block->depth; k++)
        copy_depth[k] = k * PRODUCT_ROWS;
    if (block->unpacked_b)
        multiply_and_pack_b(&pace);
    for (int64_t row = block->unpacked_b ? PRODUCT_ROWS : 0; row < block->rows;) {
        int64_t left = block->rows - row;
        if (left == 1) {
            multiply_rows(&pace, factors_at(block, row, 0), row, 0, 1);
            row += 1;
        } else if (left >= TALL_ROWS && block->columns <= TALL_COLUMNS) {
            multiply_rows(&pace, factors_at(block, row, 0), row, 0, TALL_ROWS);
            row += TALL_ROWS;
        } else if (left <= 4 || left == 7 || left == 8) { /* two tiles of 4 beat one of 6 and a sliver */
            multiply_rows(&pace, factors_at(block, row, 0), row, 0, 4);
            row += 4;
        } else {
            multiply_usual_rows(&pace, row, copy_depth);
            row += PRODUCT_ROWS;
        }
    }
}
