/* Runs a tile of a product. A block of b stays in the second-level cache while a passes over it, a strip of
 * rows at a time. Meanwhile the kernel fetches what the next strip and the next block will need. */
#include "devices/cpu/tiling/expressions/epilogue.h"
#include "devices/cpu/tiling/products/product.h"

enum {
    FETCHING_STRIPS = 2, /* the last of a block. What came earlier would be pushed out again */
};

typedef struct tile_job {
    const product *product;
    const work *at;
    float *const *operands;
    int64_t cut_stride;
    bool accumulates; /* to what was there before the tile */
} tile_job;

/* A tile, with the depth of one of its blocks. */
typedef struct position {
    product_region region;
    int64_t cut;
    range whole_depth;
} position;

/* Avoids dividing where it can, which small products would feel. */
static int64_t take_digit(int64_t *number, int64_t base)
{
    if (base == 1)
        return 0;
    int64_t digit = *number % base;
    *number /= base;
    return digit;
}

static position first_block(const product *self, int64_t tile)
{
    position found;
    found.region.columns = tile_range_in_units(self->columns, self->column_unit, self->column_tiles,
                                               take_digit(&tile, self->column_tiles));
    found.region.rows =
        tile_range_in_units(self->rows, self->row_unit, self->row_tiles, take_digit(&tile, self->row_tiles));
    found.cut = take_digit(&tile, self->depth_tiles);
    found.region.batch = tile;
    range depth = tile_range_in_units(self->depth, self->block_depth, self->depth_tiles, found.cut);
    found.region.depth = (range){depth.first, smaller(depth.first + self->block_depth, depth.end)};
    found.whole_depth = depth;
    return found;
}

static position next_block(const product *self, position here)
{
    int64_t first = here.region.depth.end;
    here.region.depth = (range){first, smaller(first + self->block_depth, here.whole_depth.end)};
    return here;
}

static position strip_from(const product *self, position block, int64_t row)
{
    block.region.rows = (range){row, smaller(row + self->strip_rows, block.region.rows.end)};
    return block;
}

static float *result_of(const tile_job *job, position here)
{
    return job->operands[2] + here.region.batch * job->product->c_batch + here.cut * job->cut_stride +
           here.region.columns.first;
}

/* Some positions of a walk. */
typedef struct side {
    const walk *axes;
    range positions;
} side;

static side depth_side(const walk *axes, range depth, bool is_zipped)
{
    return (side){axes, is_zipped ? (range){2 * depth.first, 2 * depth.end} : depth};
}

/* Adds a matrix to what is fetched, if it lies in evenly spaced rows. */
static void fetch_matrix(lookahead *ahead, const void *values, int64_t start, bool is_narrow, side a, side b)
{
    side along = b.axes->strides[2] == 1 ? b : a;
    side down = b.axes->strides[2] == 1 ? a : b;
    if (along.axes->strides[2] != 1 || a.axes->counts[1] > 1 || b.axes->counts[1] > 1 ||
        range_size(a.positions) <= 0 || range_size(b.positions) <= 0)
        return;
    int64_t bytes = is_narrow ? 2 : 4;
    int64_t stride = down.axes->strides[2];
    stretch found = {(const char *)values +
                         (start + down.positions.first * stride + along.positions.first) * bytes,
                     range_size(along.positions) * bytes, range_size(down.positions) - 1, stride * bytes};
    if (found.stride == found.bytes)
        found = (stretch){found.start, .bytes = found.bytes * (found.more_rows + 1)};
    *ahead->end++ = found;
}

/* The kernel itself fetches an a that it reads along the rows. */
static void fetch_strip(const tile_job *job, lookahead *ahead, position strip)
{
    const product *self = job->product;
    product_region part = strip.region;
    if (self->is_transposed)
        fetch_matrix(ahead, job->operands[0], part.batch * self->a_batch, self->zips_a,
                     (side){&self->a_rows, part.rows}, depth_side(&self->a_depth, part.depth, self->zips_a));
    walk columns = walk_line(self->columns, 1);
    if (job->accumulates && part.depth.first == strip.whole_depth.first)
        fetch_matrix(ahead, result_of(job, strip), 0, false, (side){&self->c_rows, part.rows},
                     (side){&columns, {0, range_size(part.columns)}});
}

/* Of `count` strips, each fetches its share of the next block. */
static void fetch_b(const tile_job *job, lookahead *ahead, product_region block, int64_t count, int64_t index)
{
    const product *self = job->product;
    if (self->packing == PACKING_SHARED) {
        range mine = tile_range(range_size(block.depth) * range_size(block.columns), count, index);
        *ahead->end++ = (stretch){(const char *)(product_shared_block(self, job->at, block) + mine.first),
                                  .bytes = range_size(mine) * (int64_t)sizeof(float)};
        return;
    }
    range mine = tile_range(range_size(block.depth), count, index);
    range depth = {block.depth.first + mine.first, block.depth.first + mine.end};
    walk columns = walk_line(self->columns, self->b_column);
    fetch_matrix(ahead, job->operands[1], block.batch * self->b_batch,
                 self->zips_b || dtype_is_narrow(self->b_dtype),
                 depth_side(&self->b_depth, depth, self->zips_b), (side){&columns, block.columns});
}

static void fetch_for_later(const tile_job *job, lookahead *ahead, position block, position upcoming,
                            range rows)
{
    const product *self = job->product;
    range all = block.region.rows;
    bool has_upcoming = upcoming.region.batch < self->batches;
    if (rows.end < all.end)
        fetch_strip(job, ahead, strip_from(self, block, rows.end));
    else if (has_upcoming)
        fetch_strip(job, ahead, strip_from(self, upcoming, upcoming.region.rows.first));
    int64_t count = smaller(FETCHING_STRIPS, divide_up(range_size(all), self->strip_rows));
    int64_t later = divide_up(all.end - rows.end, self->strip_rows);
    if (has_upcoming && later < count)
        fetch_b(job, ahead, upcoming.region, count, count - 1 - later);
}

/* For a b that lies in evenly spaced rows. */
static const float *unpacked_block(const tile_job *job, product_region block)
{
    const product *self = job->product;
    return job->operands[1] + block.batch * self->b_batch + block.depth.first * self->b_depth.strides[2] +
           block.columns.first;
}

static void locate_b(const tile_job *job, product_region block, block_product *call)
{
    const product *self = job->product;
    const work *at = job->at;
    int64_t panel = self->panel;
    if (self->packing == PACKING_NONE) {
        call->b_step = self->b_depth.strides[2];
        call->b_panel = panel;
        call->b = unpacked_block(job, block);
        return;
    }
    if (self->copies_b && call->columns % panel == 0) {
        call->unpacked_b = unpacked_block(job, block);
        call->unpacked_step = self->b_depth.strides[2];
    } else if (self->packing == PACKING_OWN) {
        product_pack_b(self, at, at->own, job->operands[1], block);
    }
    call->b_step = smaller(panel, round_up(self->columns, at->kernels->lanes));
    call->b_panel = call->depth * panel;
    call->b = self->packing == PACKING_OWN ? at->own : product_shared_block(self, at, block);
    if (self->is_inner) {
        call->surveys = product_survey(self, at, block);
        call->typical = product_typical_size(self, at, block);
    }
}

static multiply_kernel *kernel_of(const product *self, const kernel_set *kernels)
{
    return self->is_paired  ? kernels->pairs->multiply
           : self->is_inner ? kernels->inner->multiply
                            : kernels->multiply;
}

/* Also sets where its rows start. A result that lasts for one block of the depth takes the same place each
 * time. */
static float *locate_c(const tile_job *job, position block, range rows, int64_t *c_rows)
{
    const product *self = job->product;
    if (!self->own_columns) {
        walk_offsets(job->at->kernels, &self->c_rows, rows.first, range_size(rows), c_rows);
        return result_of(job, block);
    }
    int64_t first = self->depth > self->block_depth ? rows.first - block.region.rows.first : 0;
    job->at->kernels->enumerate(c_rows, first * self->own_columns, self->own_columns, range_size(rows));
    return job->at->own + self->own_result;
}

static void multiply_strip(const tile_job *job, position block, position upcoming, range rows,
                           block_product *call)
{
    const product *self = job->product;
    const work *at = job->at;
    bool ends_sums = at->follower && block.region.depth.end == block.whole_depth.end;
    stretch needed[3 + MOST_EPILOGUE_FETCHES];
    lookahead ahead = {needed, needed, .then = at->ahead, .takes_a = self->fetches_a};
    if (ends_sums)
        epilogue_fetch(at->follower, rows, block.region.columns, &ahead);
    if (self->is_large)
        fetch_for_later(job, &ahead, block, upcoming, rows);
    call->ahead = &ahead;
    kernel_of(self, at->kernels)(call, at->kernels->blas);
    call->ahead = NULL;
    matrix result = {call->c + call->c_rows[0], self->own_columns ? self->own_columns : self->columns, 1};
    if (ends_sums)
        epilogue_run(at->follower, result, rows, block.region.columns);
}

static void multiply_block(const tile_job *job, position block, position upcoming)
{
    const product *self = job->product;
    const work *at = job->at;
    int64_t a_rows[MOST_BLOCK_ROWS];
    int64_t c_rows[MOST_BLOCK_ROWS];
    int64_t a_depth[MOST_DEPTH];
    block_product call = {
        .columns = range_size(block.region.columns),
        .depth = range_size(block.region.depth),
        .a = self->zips_a ? at->own + self->packed_a : job->operands[0] + block.region.batch * self->a_batch,
        .a_rows = a_rows,
        .a_depth = a_depth,
        .c_rows = c_rows,
        .accumulates = job->accumulates || block.region.depth.first > block.whole_depth.first,
    };
    call.copies_a = self->is_transposed && !self->zips_a && call.columns > at->kernels->panel;
    locate_b(job, block.region, &call);
    if (self->zips_a) {
        for (int64_t i = 0; i < STRIP_ROWS; i += STRIP_PANEL)
            at->kernels->enumerate(a_rows + i, i * (call.depth + 1), 1, STRIP_PANEL);
        at->kernels->enumerate(a_depth, 0, STRIP_PANEL, call.depth);
    } else {
        walk_offsets(at->kernels, &self->a_depth, block.region.depth.first, call.depth, a_depth);
    }
    for (int64_t row = block.region.rows.first; row < block.region.rows.end; row += self->strip_rows) {
        product_region strip = strip_from(self, block, row).region;
        call.rows = range_size(strip.rows);
        if (self->zips_a)
            product_pack_a(self, at, at->own + self->packed_a, job->operands[0], strip);
        else
            walk_offsets(at->kernels, &self->a_rows, row, call.rows, a_rows);
        call.c = locate_c(job, block, strip.rows, c_rows);
        multiply_strip(job, block, upcoming, strip.rows, &call);
        call.unpacked_b = NULL;
    }
}

void product_run_tile(const product *self, const work *at, int64_t tile, float *const operands[3],
                      int64_t cut_stride, bool accumulates)
{
    const tile_job job = {self, at, operands, cut_stride, accumulates};
    position block = first_block(self, tile);
    for (; block.region.depth.end < block.whole_depth.end; block = next_block(self, block))
        multiply_block(&job, block, next_block(self, block));
    multiply_block(&job, block, self->is_large ? first_block(self, tile + 1) : block);
}
