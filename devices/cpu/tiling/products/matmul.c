/* OP_MATMUL as a product. */
#include "devices/cpu/tiling/products/product.h"

static void run_matmul_tile(const work *at, int64_t tile)
{
    product_run_whole(at, tile, work_floats(at, 0), work_floats(at, 1));
}

static operand transposed(operand x)
{
    x.shape = MR_SHAPE(1, x.shape.dims[2], x.shape.dims[1]);
    int64_t stride = x.strides[1];
    x.strides[1] = x.strides[2];
    x.strides[2] = stride;
    return x;
}

/* A weight's gradient with few columns leaves lanes idle, which its transpose would fill. */
static bool is_better_transposed(const plan *owner)
{
    const operand *all = owner->operands;
    int64_t lanes = owner->kernels->lanes;
    int64_t columns = all[2].shape.dims[2];
    return owner->groups > 1 && !operand_is_cut(&all[2]) && all[0].dtype == MR_FLOAT32 &&
           all[1].dtype == MR_FLOAT32 && all[0].strides[1] == 1 && all[0].shape.dims[1] > columns &&
           (columns <= lanes || 4 * columns <= 3 * round_up(columns, lanes));
}

static void add_and_transpose_tile(const work *at, int64_t tile)
{
    const product *self = at->plan->details;
    range mine = tile_range(self->rows, at->plan->after.tiles, tile);
    float *sums = at->shared + mine.first * self->columns;
    work_fold(at, sums, self->rows * self->columns, at->plan->groups * self->depth_tiles,
              range_size(mine) * self->columns, COMBINE_SUM);
    at->kernels->copy(&(matrix){work_floats(at, 2) + mine.first, 1, self->rows},
                      &(matrix){sums, self->columns, 1}, range_size(mine), self->columns, COMBINE_NONE);
}

static bool plan_as_given(plan *owner)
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
        .b_dtype = a->dtype == MR_FLOAT32 ? b->dtype : MR_FLOAT32, /* else both are pairs */
    };
    product_plan_whole(&self, owner);
    owner->passes[0] = (pass){run_matmul_tile, self.tiles};
    return plan_keep(owner, &self, sizeof self);
}

bool plan_matmul(plan *owner)
{
    if (thin_suits(owner)) {
        thin_plan(owner);
        return true;
    }
    if (!is_better_transposed(owner))
        return plan_as_given(owner);
    const operand *given = owner->operands;
    const operand turned[] = {transposed(given[1]), transposed(given[0]), transposed(given[2])};
    owner->operands = arena_copy(owner->memory, turned, COUNT_OF(turned), sizeof *turned);
    if (!owner->operands || !plan_as_given(owner))
        return false;
    owner->after.run = add_and_transpose_tile;
    return true;
}
