/* Tiles of a product of a few rows, whose time goes into reading b. Each takes some whole columns, so the cut
 * changes no sum. */
#include "devices/cpu/tiling/products/product.h"

enum {
    LEAST_COLUMN = 32,         /* values of a contiguous column, to repay adding up its lanes */
    LEAST_ROW = 256,           /* of a tile's share of a contiguous row, to be read as a stream */
    UNCACHED_VALUES = 1 << 19, /* the usual product reads fewer in place too, if they are rows of float32 */
    MOST_SUMS = 1 << 12,       /* of a tile that adds rows, so that they stay in the first-level cache */
};

static bool has_contiguous_columns(const operand *b)
{
    return b->strides[2] != 1;
}

bool thin_suits(const plan *owner)
{
    const operand *a = &owner->operands[0];
    const operand *b = &owner->operands[1];
    int64_t depth = b->shape.dims[1];
    int64_t columns = b->shape.dims[2];
    if (a->shape.dims[1] > THIN_ROWS || a->dtype != MR_FLOAT32 || a->strides[2] != 1 ||
        owner->groups * owner->turns > 1 || owner->is_read_at_once)
        return false;
    if (has_contiguous_columns(b))
        return depth >= LEAST_COLUMN && columns >= MOST_LANES;
    return depth >= LEAST_ROW && columns >= 2 * LEAST_ROW &&
           (dtype_is_narrow(b->dtype) || depth * columns >= UNCACHED_VALUES);
}

static void run_thin_tile(const work *at, int64_t tile)
{
    const operand *a = &at->plan->operands[0];
    const operand *b = &at->plan->operands[1];
    int64_t rows = a->shape.dims[1];
    int64_t columns = b->shape.dims[2];
    int64_t column_tiles = at->plan->passes[0].tiles / a->shape.dims[0];
    int64_t batch = tile / column_tiles;
    range mine = tile_range_in_units(columns, MOST_LANES, column_tiles, tile % column_tiles);
    at->kernels->multiply_thin(&(thin_product){
        .rows = rows,
        .columns = range_size(mine),
        .depth = a->shape.dims[2],
        .a = work_floats(at, 0) + batch * a->strides[0],
        .b = work_address(at, 1, batch * b->strides[0] + mine.first * b->strides[2]),
        .c = work_floats(at, 2) + batch * rows * columns + mine.first,
        .a_stride = a->strides[1],
        .b_stride = b->strides[has_contiguous_columns(b) ? 2 : 1],
        .c_stride = columns,
        .b_dtype = b->dtype,
        .has_contiguous_columns = has_contiguous_columns(b),
    });
}

/* Rows are cut no more than they must be, since longer streams are faster. */
static int64_t count_column_tiles(const plan *owner)
{
    const operand *b = &owner->operands[1];
    int64_t batches = b->shape.dims[0];
    int64_t columns = b->shape.dims[2];
    if (has_contiguous_columns(b))
        return divide_up(independent_tiles(owner, batches * (columns / MOST_LANES), mr_shape_size(b->shape)),
                         batches);
    int64_t least = divide_up(owner->operands[0].shape.dims[1] * columns, MOST_SUMS);
    return smaller(round_up(least, divide_up(owner->threads, batches)), columns / LEAST_ROW);
}

void thin_plan(plan *owner)
{
    owner->passes[0] = (pass){run_thin_tile, owner->operands[1].shape.dims[0] * count_column_tiles(owner)};
}
