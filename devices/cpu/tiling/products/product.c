/* Cuts products into tiles, and chooses which operands are packed.
 *
 * Each result is the sum, in order, of its sums over the blocks of the depth. So the cuts of rows and columns
 * change no bit, and neither does a cut that gives each block a tile of its own. The same holds within each
 * half of the depth, where those are summed apart. */
#include "devices/cpu/tiling/products/product.h"

#include "devices/cpu/tiling/expressions/epilogue.h"

enum {
    CACHED_VALUES = 1 << 18,
    MOST_EXTRA_VALUES = 1 << 22, /* for a packed b, or for partial sums that only more threads need */
    /* A tile with fewer spends too much on packing. */
    EFFICIENT_ROWS = 96,
    EFFICIENT_COLUMNS = 128,
    /* In multiplications. Small tiles are less efficient, so they are cut only to occupy the threads. */
    EFFICIENT_TILE = 1 << 23,
    SMALLEST_TILE = 1 << 18,
    /* With less, scaling the rows costs what Winograd's inner product saves. */
    LEAST_INNER_SIDE = 64,
    LEAST_INNER_WEIGHTS = 128 * 128,
    BLAS_THREADS = WANTED_TILES / TILES_PER_THREAD,
};

static bool is_chained(const plan *owner)
{
    return owner->groups * owner->turns > 1;
}

/* Whether the result must be whole when its passes end, as that of a chain's part must. */
static bool is_needed_at_once(const plan *owner)
{
    return owner->is_read_at_once || (is_chained(owner) && operand_is_cut(&owner->operands[2]));
}

/* A weight's gradient that is small beside its operands. Each half of the threads then reads only the half of
 * the batch that it wrote. */
static bool sums_in_halves(const product *self, const plan *owner)
{
    int64_t blocks = divide_up(self->depth, self->block_depth);
    return self->is_transposed && !is_chained(owner) && blocks >= 4 && blocks <= WANTED_TILES &&
           8 * self->rows * self->columns <= self->depth * (self->rows + self->columns);
}

static int64_t count_depth_tiles(const product *self, const plan *owner)
{
    int64_t blocks = divide_up(self->depth, self->block_depth);
    int64_t size = self->batches * self->rows * self->columns;
    int64_t tiles = owner->groups * self->batches * divide_up(self->rows, EFFICIENT_ROWS) *
                    divide_up(self->columns, EFFICIENT_COLUMNS);
    if (blocks < 2 || size * self->depth < 2 * SMALLEST_TILE)
        return 1;
    bool may_cut_blocks = blocks * size <= MOST_EXTRA_VALUES;
    if (is_needed_at_once(owner))
        return may_cut_blocks && 4 * tiles <= product_threads(owner, BLAS_THREADS) ? blocks : 1;
    int64_t least = sums_in_halves(self, owner) ? 2 : 1;
    if (!is_chained(owner) && blocks <= WANTED_TILES)
        return may_cut_blocks && tiles < 2 * (product_threads(owner, BLAS_THREADS) - least) ? blocks : least;
    return larger(1, smaller(smaller(blocks, WANTED_TILES / tiles), size * self->depth / SMALLEST_TILE));
}

static bool wants_more_tiles(const product *self, const plan *owner)
{
    int64_t threads = product_threads(owner, BLAS_THREADS);
    int64_t tiles = self->tiles * owner->groups;
    int64_t columns = self->columns / self->column_tiles;
    int64_t depth = self->depth / self->depth_tiles;
    int64_t effort = larger(self->rows / self->row_tiles, 16) * round_up(columns, 16) * depth;
    bool repeats_reading = self->packing == PACKING_OWN || self->is_transposed;
    if (threads == 1 || tiles >= (repeats_reading ? 1 : 2) * TILES_PER_THREAD * threads)
        return false;
    if (tiles % threads)
        return effort >= 2 * SMALLEST_TILE;
    return depth * columns < CACHED_VALUES && effort >= (repeats_reading ? 32 : 2) * (int64_t)EFFICIENT_TILE;
}

/* Twice as many, or fewer if that leads to the same number of tiles for each thread. */
static int64_t more_row_tiles(const product *self, const plan *owner)
{
    int64_t threads = product_threads(owner, BLAS_THREADS);
    int64_t others = owner->groups * self->tiles / self->row_tiles;
    for (int64_t count = self->row_tiles; count < 2 * self->row_tiles; count++)
        if (count * others % threads == 0 || threads % (count * others) == 0)
            return count > self->row_tiles ? count : 2 * count;
    return 2 * self->row_tiles;
}

/* Halves the side whose halving repeats the least work. */
static bool halve_tiles(product *self, const plan *owner)
{
    int64_t rows = self->rows / self->row_tiles;
    int64_t columns = divide_up(self->columns, self->column_tiles);
    bool may_cut_rows = rows > larger(4 * PRODUCT_ROWS, 2 * self->row_unit);
    bool b_is_cached = self->depth / self->depth_tiles * columns <= CACHED_VALUES;
    int64_t weight = self->packing == PACKING_OWN ? 2 * columns : b_is_cached ? columns / 4 : columns;
    if (columns > self->column_unit && (!may_cut_rows || weight > rows))
        self->column_tiles = smaller(2 * self->column_tiles, divide_up(self->columns, self->column_unit));
    else if (may_cut_rows)
        self->row_tiles = more_row_tiles(self, owner);
    else
        return false;
    return true;
}

static void count_tiles(product *self, const plan *owner, int64_t widest)
{
    const plan *epilogue = epilogue_of(owner);
    self->row_unit = epilogue && epilogue->source->op == OP_REDUCE ? EPILOGUE_SUMMED_ROWS
                     : self->is_inner                              ? INNER_ROWS
                                                                   : PRODUCT_ROWS;
    self->column_unit =
        epilogue ? larger(owner->kernels->panel, owner->kernels->block) : owner->kernels->panel;
    self->row_tiles = larger(1, divide_up(self->rows, MOST_BLOCK_ROWS));
    self->row_tiles += self->row_tiles > 1 && self->row_tiles < FEW_TILES && self->row_tiles % 2;
    self->column_tiles = larger(1, divide_up(self->columns, widest));
    do
        self->tiles = self->batches * self->row_tiles * self->column_tiles * self->depth_tiles;
    while (wants_more_tiles(self, owner) && halve_tiles(self, owner));
    if (self->row_unit == PRODUCT_ROWS && self->rows < self->row_tiles * EFFICIENT_ROWS)
        self->row_unit = 2; /* or some tiles would be much taller than others */
}

/* Whether all of b is worth packing beforehand. */
static bool is_worth_sharing(const product *self, const plan *owner)
{
    return self->depth && self->rows * owner->groups * owner->turns > MOST_BLOCK_ROWS &&
           self->batches * self->depth * round_up(self->columns, owner->kernels->panel) <= MOST_EXTRA_VALUES;
}

/* It changes the last bits, so this follows shapes alone. */
static bool suits_inner_kernels(const product *self, const plan *owner)
{
    return owner->kernels->inner && !self->is_paired && self->a_depth.strides[2] == 1 &&
           self->a_depth.counts[2] == self->depth &&
           smaller(self->depth, self->columns) >= LEAST_INNER_SIDE &&
           self->depth * self->columns >= LEAST_INNER_WEIGHTS && self->rows >= 4 * INNER_ROWS &&
           is_worth_sharing(self, owner);
}

/* Lines that lie far apart compete for the same few cache sets, so those that are read often are packed. */
static void choose_packing(product *self, const plan *owner, bool may_share)
{
    int64_t panel = owner->kernels->panel;
    int64_t distance = self->b_depth.strides[2];
    bool is_usable = !self->zips_b && self->b_dtype == MR_FLOAT32 && self->b_column == 1 &&
                     self->b_depth.counts[2] == self->depth && self->columns % owner->kernels->lanes == 0 &&
                     distance >= self->columns;
    bool shares = may_share && is_worth_sharing(self, owner);
    if (is_usable && !self->is_inner &&
        (distance <= 4 * panel || (self->rows <= 4 * PRODUCT_ROWS && !shares)))
        self->packing = PACKING_NONE;
    else
        self->packing = shares ? PACKING_SHARED : PACKING_OWN;
    self->copies_b = is_usable && self->packing == PACKING_OWN && !owner->kernels->needs_blas;
}

static void reserve_scratch(product *self, plan *owner)
{
    int64_t panel = self->panel;
    int64_t width = round_up(self->columns, panel);
    int64_t tile_width =
        divide_up(divide_up(width, self->column_unit), self->column_tiles) * self->column_unit;
    self->packed_a = self->packing == PACKING_OWN ? self->block_depth * tile_width : 0;
    self->own_result = self->packed_a + self->zips_a * (self->block_depth + 1) * STRIP_ROWS;
    self->own_columns = epilogue_of(owner) && owner->operands[2].space == SPACE_PART ? tile_width : 0;
    owner->own_size = larger(owner->own_size, self->own_result + MOST_BLOCK_ROWS * self->own_columns);
    if (self->packing != PACKING_SHARED)
        return;
    int64_t size = self->batches * self->depth * width;
    int64_t pieces = self->batches * divide_up(self->depth, self->block_depth) * (width / panel);
    bool is_in_rows = self->b_column == 1; /* which are quickest to read whole */
    self->packing_slices = self->is_inner ? 1
                                          : divide_up(whole_tiles(owner, size, 2 * size),
                                                      is_in_rows ? pieces / (width / panel) : pieces);
    self->packed_b = owner->shared_size;
    self->packing_tiles = whole_tiles(owner, pieces * self->packing_slices, 2 * size);
    self->surveys = self->packed_b + size;
    int64_t surveys_size = self->is_inner ? pieces * (int64_t)(sizeof(panel_survey) / sizeof(float)) : 0;
    owner->shared_size += size + round_up(surveys_size, LINE_FLOATS);
}

static void plan_product(product *self, plan *owner, bool may_cut_depth, bool may_share)
{
    walk *walks[] = {&self->a_rows, &self->a_depth, &self->b_depth, &self->c_rows};
    for (size_t i = 0; i < COUNT_OF(walks); i++)
        walk_simplify(walks[i]);
    owner->multiplies = true;
    self->rows = walk_size(&self->a_rows);
    self->depth = walk_size(&self->a_depth);
    if (owner->operands[0].dtype == MR_BFLOAT16)
        pairs_plan(self, owner);

    self->is_transposed = self->a_depth.strides[2] > 1;
    int64_t blocks = divide_up(self->depth, MOST_DEPTH);
    self->block_depth =
        blocks > 1 ? round_up(divide_up(self->depth, blocks), MOST_LANES) : larger(1, self->depth);
    self->is_inner = may_share && suits_inner_kernels(self, owner);
    self->panel = self->is_inner ? INNER_PANEL : owner->kernels->panel;
    may_cut_depth &= !self->is_inner || is_needed_at_once(owner); /* or the sums would lie on the packed b */
    self->depth_tiles = may_cut_depth ? count_depth_tiles(self, owner) : 1;
    choose_packing(self, owner, may_share && (self->depth_tiles == 1 || is_needed_at_once(owner)));
    count_tiles(self, owner, PACKED_COLUMNS);
    reserve_scratch(self, owner);

    int64_t values = (self->rows + self->columns) * self->depth + self->rows * self->columns;
    self->is_large = self->batches * values > CACHED_VALUES;
    self->fetches_a = !self->is_transposed && !self->zips_a && self->a_depth.counts[2] == self->depth &&
                      (self->is_large || self->depth > MOST_DEPTH);
    self->strip_rows = self->zips_a || self->is_large || epilogue_of(owner) ? STRIP_ROWS : MOST_BLOCK_ROWS;
}

void product_plan_with_weights(product *self, plan *owner)
{
    plan_product(self, owner, false, true);
}

static void pack_whole_tile(const work *at, int64_t tile)
{
    product_pack_tile(at->plan->details, at, tile, work_floats(at, 1));
}

static void add_part_tile(const work *at, int64_t tile)
{
    const product *self = at->plan->details;
    work_add_up(at, (partial_sums){at->staging + self->partials, .count = self->depth_tiles},
                at->plan->passes[MOST_PASSES - 1].tiles, tile);
}

static void add_halves_tile(const work *at, int64_t tile)
{
    const product *self = at->plan->details;
    partial_sums sums = {at->shared, self->depth_tiles, divide_up(self->depth_tiles, 2)};
    work_add_up(at, sums, at->plan->after.tiles, tile);
}

static void plan_sums_of_part(product *self, plan *owner)
{
    int64_t size = mr_shape_size(owner->operands[2].shape);
    self->partials = round_up(owner->staging_size, LINE_FLOATS);
    owner->staging_size = self->partials + self->depth_tiles * size;
    owner->passes[MOST_PASSES - 1] =
        (pass){add_part_tile, independent_tiles(owner, size, self->depth_tiles * size)};
}

void product_plan_whole(product *self, plan *owner)
{
    bool may_share =
        !operand_is_cut(&owner->operands[1]) && (is_chained(owner) || self->a_depth.strides[2] == 1);
    plan_product(self, owner, !epilogue_of(owner), may_share);
    owner->before = (pass){pack_whole_tile, self->packing_tiles};
    if (self->depth_tiles > 1 && is_needed_at_once(owner))
        plan_sums_of_part(self, owner);
    else if (self->depth_tiles > 1 || (owner->groups > 1 && !operand_is_cut(&owner->operands[2])))
        plan_partial_sums(owner, owner->groups * self->depth_tiles);
    if (sums_in_halves(self, owner))
        owner->after.run = add_halves_tile;
}

void product_run_whole(const work *at, int64_t tile, float *a, float *b)
{
    const product *self = at->plan->details;
    const operand *result = &at->plan->operands[2];
    bool accumulates = at->turn > 0 && !operand_is_cut(result);
    if (self->depth_tiles == 1 && !at->plan->after.tiles) {
        product_run_tile(self, at, tile, (float *[]){a, b, work_floats(at, 2)}, 0, accumulates);
        return;
    }
    int64_t size = mr_shape_size(result->shape);
    float *partials = is_needed_at_once(at->plan) ? at->staging + self->partials
                                                  : at->shared + at->group * self->depth_tiles * size;
    product_run_tile(self, at, tile, (float *[]){a, b, partials}, size, accumulates);
}
