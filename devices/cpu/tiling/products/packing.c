/* Copies a product's operands into the order in which the kernel reads them. A strip of a or a block of b
 * becomes narrow panels, each of which has all its depth in one stretch. */
#include "devices/cpu/tiling/products/product.h"

#include <stdalign.h>

/* An operand's depth runs down, and its rows or columns across. */
typedef struct source {
    const float *values;
    int64_t start;
    bool is_zipped;
    const walk *down, *across;
} source;

static void pack_rows(const work *at, panel_request request, source from, range depth, range across)
{
    int64_t offsets[2 * MOST_DEPTH];
    if (from.is_zipped)
        depth = (range){2 * depth.first, smaller(2 * depth.end, walk_size(from.down))};
    walk_offsets(at->kernels, from.down, depth.first, range_size(depth), offsets);
    request.offsets = offsets;
    request.rows = range_size(depth);
    request.stride = from.across->strides[2];
    for (int64_t length; request.end < range_size(across);) {
        int64_t start = from.start + walk_run(from.across, across.first + request.end, &length);
        request.from = (const char *)from.values + start * (from.is_zipped ? 2 : 4);
        request.first = request.end;
        request.end = smaller(request.first + length, range_size(across));
        (from.is_zipped ? at->kernels->pairs->make_panels : at->kernels->make_panels)(&request);
    }
}

static void pack_transposed(const work *at, panel_request request, source from, range depth, range across)
{
    int64_t stride = from.across->strides[2];
    for (int64_t k = depth.first, length; k < depth.end; k += length) {
        float *first = (float *)from.values + from.start + walk_run(from.down, k, &length);
        length = smaller(length, depth.end - k);
        float *to = request.to + (k - depth.first) * request.step;
        for (int64_t j = across.first; j < across.end; j += request.panel, to += request.panel_stride)
            at->kernels->copy(&(matrix){to, request.step, 1},
                              &(matrix){first + j * stride, from.down->strides[2], stride}, length,
                              smaller(request.panel, across.end - j), COMBINE_NONE);
    }
}

/* Contiguous columns are widened a few at a time, and then transposed. */
static void widen_panel(const work *at, matrix to, packed_matrix from, mr_dtype dtype, int64_t depth,
                        int64_t columns)
{
    if (from.column_stride == 1) {
        at->kernels->widen(to.values, to.row_stride, &from, dtype, depth, columns);
        return;
    }
    alignas(CACHE_LINE_BYTES) float widened[MOST_LANES * MOST_DEPTH];
    for (int64_t j = 0; j < columns; j += MOST_LANES) {
        int64_t count = smaller(MOST_LANES, columns - j);
        packed_matrix lines = {(uint16_t *)from.values + j * from.column_stride, from.column_stride,
                               from.row_stride};
        at->kernels->widen(widened, MOST_DEPTH, &lines, dtype, count, depth);
        at->kernels->copy(&(matrix){to.values + j, to.row_stride, 1}, &(matrix){widened, 1, MOST_DEPTH},
                          depth, count, COMBINE_NONE);
    }
}

static void pack_narrow(const product *self, const work *at, panel_request request, source from, range depth,
                        range across)
{
    int64_t stride = from.down->strides[2];
    uint16_t *first = (uint16_t *)from.values + from.start + depth.first * stride;
    for (int64_t j = across.first; j < across.end; j += request.panel, request.to += request.panel_stride)
        widen_panel(at, (matrix){request.to, request.step, 1},
                    (packed_matrix){first + j * self->b_column, stride, self->b_column}, self->b_dtype,
                    range_size(depth), smaller(request.panel, across.end - j));
}

void product_pack_a(const product *self, const work *at, float *to, const float *a, product_region strip)
{
    panel_request layout = {to, STRIP_PANEL, STRIP_PANEL,
                            .panel_stride = STRIP_PANEL * (range_size(strip.depth) + 1)};
    source from = {a, strip.batch * self->a_batch, true, &self->a_depth, &self->a_rows};
    pack_rows(at, layout, from, strip.depth, strip.rows);
}

/* Packs only some of the block's depth. */
static void pack_slice(const product *self, const work *at, float *to, const float *b, product_region block,
                       range depth)
{
    int64_t panel = self->panel;
    panel_request layout = {to, smaller(panel, round_up(self->columns, at->kernels->lanes)), panel,
                            .panel_stride = panel * range_size(block.depth)};
    layout.to += (depth.first - block.depth.first) * layout.step;
    walk columns = walk_line(self->columns, self->b_column);
    source from = {b, block.batch * self->b_batch, self->zips_b, &self->b_depth, &columns};
    if (dtype_is_narrow(self->b_dtype))
        pack_narrow(self, at, layout, from, depth, block.columns);
    else
        (self->zips_b || self->b_column == 1 ? pack_rows : pack_transposed)(at, layout, from, depth,
                                                                            block.columns);
}

void product_pack_b(const product *self, const work *at, float *to, const float *b, product_region block)
{
    pack_slice(self, at, to, b, block, block.depth);
}

float *product_shared_block(const product *self, const work *at, product_region block)
{
    int64_t width = round_up(self->columns, self->panel);
    return at->shared + self->packed_b + (block.batch * self->depth + block.depth.first) * width +
           block.columns.first * range_size(block.depth);
}

panel_survey *product_survey(const product *self, const work *at, product_region block)
{
    int64_t number =
        block.batch * divide_up(self->depth, self->block_depth) + block.depth.first / self->block_depth;
    return (panel_survey *)(at->shared + self->surveys) + number * divide_up(self->columns, self->panel) +
           block.columns.first / self->panel;
}

float product_typical_size(const product *self, const work *at, product_region block)
{
    block.columns.first = 0;
    const panel_survey *all = product_survey(self, at, block);
    for (int64_t i = 0; i < self->columns / self->panel; i++)
        if (all[i].is_even)
            return all[i].typical;
    return 0;
}

static void survey_panels(const product *self, const work *at, product_region block)
{
    for (; range_size(block.columns) >= self->panel; block.columns.first += self->panel)
        at->kernels->inner->survey(product_shared_block(self, at, block), range_size(block.depth),
                                   product_survey(self, at, block));
}

void product_pack_tile(const product *self, const work *at, int64_t tile, const float *b)
{
    int64_t panel = self->panel;
    int64_t panels = divide_up(self->columns, panel);
    int64_t blocks = divide_up(self->depth, self->block_depth);
    int64_t slices = self->packing_slices;
    range mine = tile_range(self->batches * blocks * slices * panels, self->packing_tiles, tile);
    for (int64_t i = mine.first, count; i < mine.end; i += count) {
        count = smaller(smaller(mine.end - i, panels - i % panels), PACKED_COLUMNS / panel);
        int64_t column = i % panels * panel;
        int64_t number = i / panels / slices;
        int64_t k = number % blocks * self->block_depth;
        product_region block = {number / blocks,
                                .columns = {column, smaller(column + count * panel, self->columns)},
                                .depth = {k, smaller(k + self->block_depth, self->depth)}};
        range slice = tile_range(range_size(block.depth), slices, i / panels % slices);
        if (range_size(slice))
            pack_slice(self, at, product_shared_block(self, at, block), b, block,
                       (range){k + slice.first, k + slice.end});
        if (self->is_inner)
            survey_panels(self, at, block);
    }
}
