/* Tiles of products. A block of b is packed to stay in the second-level cache, while a few rows of a at a
 * time pass over it. */
#include "devices/cpu/tiling/products/product.h"

enum {
    MOST_ROWS = 384,
    MOST_COLUMNS = 256,
    MOST_PANELS = 8,
    CACHED_VALUES = 1 << 18,
    PACKED_AT_ONCE = 8,             /* rows, while as many more are fetched */
    STRIP_ROWS = 16 * PRODUCT_ROWS, /* of a transposed a, packed at once */
    STRIP_STRIDE = STRIP_ROWS | CACHE_LINE,
    /* In multiplications. Small tiles are less efficient, so they are cut only to occupy a few threads. */
    EFFICIENT_TILE = 1 << 23,
    SMALLEST_TILE = 1 << 18,
};

/* The size of the fewest equal pieces that are at most `most`, in whole units. */
static int64_t even_piece(int64_t count, int64_t most, int64_t unit)
{
    return round_up(larger(1, divide_up(count, larger(1, divide_up(count, most)))), unit);
}

static void count_tiles(product *self)
{
    self->row_tiles = divide_up(self->rows, self->tile_rows);
    self->column_tiles = divide_up(self->columns, self->tile_columns);
    self->depth_tiles = larger(1, divide_up(self->depth, self->tile_depth));
    self->tiles = self->batches * self->row_tiles * self->column_tiles * self->depth_tiles;
}

/* Halves the side whose halving repeats the least work. */
static bool halve_tile(product *self, int64_t panel, bool may_cut_depth)
{
    int64_t rows = self->tile_rows > 4 * PRODUCT_ROWS ? self->tile_rows : 0;
    int64_t columns = self->tile_columns > panel ? 2 * self->tile_columns : 0;
    int64_t depth = may_cut_depth && self->tile_depth >= MOST_DEPTH ? self->tile_depth / 4 : 0;
    if (depth > rows && depth > columns)
        self->tile_depth = divide_up(self->tile_depth, 2);
    else if (columns > rows)
        self->tile_columns = round_up(self->tile_columns / 2, panel);
    else if (rows)
        self->tile_rows = round_up(self->tile_rows / 2, PRODUCT_ROWS);
    count_tiles(self);
    return rows || columns || depth;
}

void product_plan(product *self, plan *owner, bool may_cut_depth)
{
    walk *walks[] = {&self->a_rows, &self->a_depth, &self->b_depth, &self->c_rows};
    for (size_t i = 0; i < COUNT_OF(walks); i++)
        walk_simplify(walks[i]);
    owner->multiplies = true;
    int64_t panel = owner->kernels->panel;
    self->rows = walk_size(&self->a_rows);
    self->depth = walk_size(&self->a_depth);
    if (owner->operands[0].dtype == MR_BFLOAT16)
        pairs_plan(self, owner);
    int64_t row_tiles = divide_up(self->rows, MOST_ROWS);
    row_tiles += row_tiles > 1 && row_tiles < FEW_TILES && row_tiles % 2;
    self->tile_rows = round_up(divide_up(self->rows, row_tiles), PRODUCT_ROWS);

    /* A transposed a takes a cache line for each step of the depth. With narrow panels, which read it again
     * and again, a shallower and wider block keeps those lines in the first-level cache. */
    bool has_strided_depth = self->a_depth.strides[2] > 1;
    int64_t widest = smaller(MOST_COLUMNS, (has_strided_depth ? 2 : 1) * MOST_PANELS * panel);
    self->block_depth = has_strided_depth ? smaller(MOST_DEPTH, MOST_PANELS * panel) : MOST_DEPTH;
    self->tile_columns = even_piece(self->columns, widest, panel);
    self->tile_depth = larger(1, self->depth);
    count_tiles(self);
    for (;;) {
        int64_t tiles = self->tiles * owner->groups;
        int64_t effort = larger(self->tile_rows, 16) *
                         smaller(self->tile_columns, round_up(self->columns, 16)) * self->tile_depth;
        if (tiles >= WANTED_TILES || effort < 2 * (tiles < FEW_TILES ? SMALLEST_TILE : EFFICIENT_TILE) ||
            !halve_tile(self, panel, may_cut_depth))
            break;
    }

    self->is_large =
        !self->zips_a && self->batches * (self->rows + self->columns) * self->depth > CACHED_VALUES;

    /* Lines that lie far apart compete for the same few cache sets, so those that are read often
     * are packed. */
    int64_t distance = self->b_depth.strides[2];
    bool is_usable = self->b_column == 1 && self->b_depth.counts[2] == self->depth &&
                     self->columns % owner->kernels->lanes == 0 && distance >= self->columns;
    self->packs = self->zips_b || !is_usable || (distance > 2 * panel && self->tile_rows > 4 * PRODUCT_ROWS);
    self->packs_a = self->zips_a || (self->a_rows.strides[2] == 1 && self->a_rows.counts[2] == self->rows &&
                                     self->a_depth.strides[2] % (32 * CACHE_LINE) == 0 &&
                                     self->tile_columns >= MOST_PANELS * panel);
    owner->own_size = larger(owner->own_size,
                             MOST_DEPTH * (self->packs * self->tile_columns + self->packs_a * STRIP_STRIDE));
}

static void pack(const product *self, const work *at, float *b, int64_t first, block_product *block)
{
    int64_t panel = at->kernels->panel;
    block->b = at->own;
    block->b_step = smaller(panel, round_up(block->columns, at->kernels->lanes));
    block->b_panel = block->depth * panel;
    if (self->zips_b) {
        walk columns = walk_line(block->columns, self->b_column);
        for (int64_t j = 0; j < block->columns; j += panel)
            pairs_zip(at, at->own + j * block->depth, block->b_step,
                      (unpaired){(uint16_t *)b, &self->b_depth, &columns},
                      (range){first, first + block->depth}, (range){j, smaller(j + panel, block->columns)});
        return;
    }
    for (int64_t k = 0, length; k < block->depth; k += length) {
        int64_t offset = walk_run(&self->b_depth, first + k, &length);
        int64_t left = smaller(length, block->depth - k);
        length = self->b_column == 1 ? smaller(left, PACKED_AT_ONCE) : left;
        for (int64_t i = length; i < smaller(left, 2 * length); i++)
            work_prefetch(b + offset + i * self->b_depth.strides[2], block->columns);
        for (int64_t j = 0; j < block->columns; j += panel) {
            matrix to = {at->own + j * block->depth + k * block->b_step, block->b_step, 1};
            matrix from = {b + offset + j * self->b_column, self->b_depth.strides[2], self->b_column};
            at->kernels->copy(&to, &from, length, smaller(panel, block->columns - j), COMBINE_NONE);
        }
    }
}

static void multiply(const product *self, const work *at, const block_product *block)
{
    (self->is_paired ? at->kernels->pairs->multiply : at->kernels->multiply)(block, at->kernels->blas);
}

static void copy_strip(const work *at, float *packed, const block_product *block, range rows)
{
    float *line = (float *)block->a + block->a_rows[rows.first];
    for (int64_t k = 0; k < block->depth; k++) {
        work_prefetch(line + block->a_depth[smaller(k + PACKED_AT_ONCE, block->depth - 1)],
                      rows.end - rows.first);
        work_copy(at, packed + k * STRIP_STRIDE, line + block->a_depth[k], rows.end - rows.first,
                  COMBINE_NONE);
    }
}

/* The block starts at this row and depth of the product. */
static void multiply_in_strips(const product *self, const work *at, const block_product *block,
                               int64_t first_row, int64_t first)
{
    float *packed = at->own + self->packs * MOST_DEPTH * self->tile_columns;
    int64_t a_rows[STRIP_ROWS];
    int64_t a_depth[MOST_DEPTH];
    at->kernels->enumerate(a_rows, 0, 1, STRIP_ROWS);
    at->kernels->enumerate(a_depth, 0, STRIP_STRIDE, block->depth);
    for (int64_t row = 0; row < block->rows; row += STRIP_ROWS) {
        block_product strip = *block;
        strip.rows = smaller(STRIP_ROWS, block->rows - row);
        if (self->zips_a)
            pairs_zip(at, packed, STRIP_STRIDE,
                      (unpaired){(const uint16_t *)block->a, &self->a_depth, &self->a_rows},
                      (range){first, first + block->depth},
                      (range){first_row + row, first_row + row + strip.rows});
        else
            copy_strip(at, packed, block, (range){row, row + strip.rows});
        strip.a = packed;
        strip.a_rows = a_rows;
        strip.a_depth = a_depth;
        strip.c_rows += row;
        multiply(self, at, &strip);
    }
}

/* The strides of an operand that is to be zipped count narrow values. */
static float *advanced(float *values, bool is_zipped, int64_t offset)
{
    return is_zipped ? (float *)((uint16_t *)values + offset) : values + offset;
}

static stretch stretch_of(const float *start, int64_t count)
{
    return (stretch){(const char *)start, count * (int64_t)sizeof *start};
}

/* What follows a block of a in memory, if the block has no gaps. The next block is likely to read that. */
static stretch after_block(const block_product *block)
{
    if (block->rows <= 0 || block->depth <= 0)
        return stretch_of(block->a, 0);
    int64_t first = block->a_rows[0] + block->a_depth[0];
    int64_t size = block->a_rows[block->rows - 1] + block->a_depth[block->depth - 1] + 1 - first;
    return stretch_of(block->a + first + size, size > 0 && size <= block->rows * block->depth ? size : 0);
}

/* Avoids dividing where it can, which small products would feel. */
static int64_t take_digit(int64_t *number, int64_t base)
{
    if (base == 1)
        return 0;
    int64_t digit = *number % base;
    *number /= base;
    return digit;
}

void product_run_tile(const product *self, const work *at, int64_t tile, float *const operands[3],
                      int64_t cut_stride, bool accumulates)
{
    int64_t column = take_digit(&tile, self->column_tiles) * self->tile_columns;
    int64_t row = take_digit(&tile, self->row_tiles) * self->tile_rows;
    int64_t cut = take_digit(&tile, self->depth_tiles);
    int64_t batch = tile;
    int64_t a_rows[MOST_ROWS];
    int64_t c_rows[MOST_ROWS];
    int64_t a_depth[MOST_DEPTH];
    block_product block = {
        .rows = smaller(self->tile_rows, self->rows - row),
        .columns = smaller(self->tile_columns, self->columns - column),
        .a = advanced(operands[0], self->zips_a, batch * self->a_batch),
        .c = operands[2] + batch * self->c_batch + cut * cut_stride + column,
        .a_rows = a_rows,
        .a_depth = a_depth,
        .c_rows = c_rows,
        .b_step = self->b_depth.strides[2],
        .b_panel = at->kernels->panel,
        .accumulates = accumulates,
    };
    walk_offsets(at->kernels, &self->a_rows, row, block.rows, a_rows);
    walk_offsets(at->kernels, &self->c_rows, row, block.rows, c_rows);

    float *b = advanced(operands[1], self->zips_b, batch * self->b_batch + column * self->b_column);
    int64_t k = cut * self->tile_depth;
    int64_t end = smaller(k + self->tile_depth, self->depth);
    int64_t piece =
        end - k <= self->block_depth ? self->block_depth : even_piece(end - k, self->block_depth, MOST_LANES);
    do {
        block.depth = smaller(piece, end - k);
        walk_offsets(at->kernels, &self->a_depth, k, block.depth, a_depth);
        if (self->packs)
            pack(self, at, b, k, &block);
        else
            block.b = b + k * block.b_step;
        stretch next[] = {after_block(&block),
                          stretch_of(b + (k + piece) * self->b_depth.strides[2], piece * block.columns)};
        bool b_goes_on = k + piece < end && !self->zips_b && self->b_depth.strides[2] == block.columns;
        lookahead own = {next + !next[0].bytes, next + 1 + b_goes_on};
        block.ahead = at->ahead ? at->ahead : self->is_large ? &own : NULL;
        if (self->packs_a)
            multiply_in_strips(self, at, &block, row, k);
        else
            multiply(self, at, &block);
        block.accumulates = true;
        k += piece;
    } while (k < end);
}

void product_plan_whole(product *self, plan *owner, bool sums_parts)
{
    product_plan(self, owner, sums_parts || owner->groups == 1);
    if (self->depth_tiles > 1 || (sums_parts && owner->groups > 1))
        plan_partial_sums(owner, owner->groups * self->depth_tiles);
}

void product_run_whole(const work *at, int64_t tile, float *a, float *b)
{
    const product *self = at->plan->details;
    if (!at->plan->after.tiles) {
        product_run_tile(self, at, tile, (float *[]){a, b, work_floats(at, 2)}, 0, false);
        return;
    }
    int64_t size = mr_shape_size(at->plan->operands[2].shape);
    float *partials = at->shared + at->group * self->depth_tiles * size;
    product_run_tile(self, at, tile, (float *[]){a, b, partials}, size, at->turn > 0);
}

static void run_matmul_tile(const work *at, int64_t tile)
{
    product_run_whole(at, tile, work_floats(at, 0), work_floats(at, 1));
}

bool plan_matmul(plan *owner)
{
    const operand *a = &owner->operands[0];
    const operand *b = &owner->operands[1];
    int64_t rows = a->shape.dims[1];
    int64_t depth = a->shape.dims[2];
    int64_t columns = b->shape.dims[2];
    product self = {
        .batches = a->shape.dims[0],
        .columns = columns,
        .a_batch = a->strides[0],
        .b_batch = b->strides[0],
        .c_batch = rows * columns,
        .b_column = b->strides[2],
        .a_rows = walk_line(rows, a->strides[1]),
        .a_depth = walk_line(depth, a->strides[2]),
        .b_depth = walk_line(depth, b->strides[1]),
        .c_rows = walk_line(rows, columns),
    };
    product_plan_whole(&self, owner, !operand_is_cut(&owner->operands[2]));
    owner->passes[0] = (pass){run_matmul_tile, self.tiles};
    return plan_keep(owner, &self, sizeof self);
}
