/* Reading and multiplying the parts of attention's operands that a block has. */
#include "devices/cpu/tiling/attention/attention.h"

attention_block block_at(const work *at, int64_t head)
{
    const attention *sizes = at->plan->details;
    attention_block block = {at, sizes, (attention_scratch *)at->own, head / sizes->heads,
                             .head = head % sizes->heads};
    block.group = block.head / (sizes->heads / sizes->groups);
    return block;
}

static float *panel_start(const attention_block *block, panel which)
{
    return (float *)(block->scratch + 1) + which * block->sizes->pitch * ATTENTION_BLOCK;
}

matrix panel_rows(const attention_block *block, panel which)
{
    return (matrix){panel_start(block, which), block->sizes->pitch, 1};
}

matrix panel_columns(const attention_block *block, panel which)
{
    return as_block(panel_start(block, which));
}

/* The part that starts at `position`, and whose rows and columns run along two axes. */
static operand_part part_at(const work *at, int index, const int64_t position[4], int row_axis,
                            int column_axis)
{
    const operand *given = &at->plan->operands[index];
    int64_t strides[4];
    int64_t offset = 0;
    for (int axis = 0; axis < 4; axis++) {
        strides[axis] = given->shape.dims[axis] > 1 ? given->strides[axis] : 0;
        offset += position[axis] * strides[axis];
    }
    return (operand_part){{work_address(at, index, offset), strides[row_axis], strides[column_axis]},
                          given->dtype,
                          smaller(ATTENTION_BLOCK, given->shape.dims[row_axis] - position[row_axis]),
                          given->shape.dims[column_axis]};
}

operand_part part_by_query(const attention_block *block, int index)
{
    return part_at(block->at, index, (int64_t[]){block->example, block->first_query, block->head, 0}, 1, 3);
}

operand_part part_by_key(const attention_block *block, int index)
{
    return part_at(block->at, index, (int64_t[]){block->example, block->first_key, block->group, 0}, 1, 3);
}

operand_part part_by_score(const attention_block *block, int index)
{
    const int64_t position[] = {block->example, block->head, block->first_query, block->first_key};
    operand_part part = part_at(block->at, index, position, 2, 3);
    part.rows = index == ATTENTION_KEY_MASK ? 1 : block->queries;
    part.columns = index == ATTENTION_QUERY_MASK ? 1 : block->keys;
    return part;
}

static matrix as_floats(const attention_block *block, operand_part part, panel room)
{
    if (part.dtype == MR_FLOAT32)
        return part_floats(part);
    matrix to = panel_rows(block, room);
    block->at->kernels->widen(to.values, to.row_stride, &part.where, part.dtype, part.rows, part.columns);
    return to;
}

void block_load_rows(const attention_block *block, operand_part part, matrix to)
{
    matrix from = as_floats(block, part, PANEL_WIDENED);
    block->at->kernels->copy(&to, &from, part.rows, part.columns, COMBINE_NONE);
}

void block_load_columns(const attention_block *block, operand_part part, float *to)
{
    matrix from = transposed(as_floats(block, part, PANEL_WIDENED));
    block->at->kernels->copy(&(matrix){to, ATTENTION_BLOCK, 1}, &from, part.columns, part.rows, COMBINE_NONE);
}

void block_store_columns(const attention_block *block, operand_part part, float *from)
{
    matrix to = part_floats(part);
    block->at->kernels->copy(&to, &(matrix){from, 1, ATTENTION_BLOCK}, part.rows, part.columns, COMBINE_NONE);
}

matrix block_rows(const attention_block *block, int index)
{
    return as_floats(block, part_by_key(block, index), index == ATTENTION_KEYS ? PANEL_KEYS : PANEL_VALUES);
}

/* A scratch matrix of rows x depth, in pairs along the depth. */
static matrix paired(const attention_block *block, matrix x, int64_t rows, int64_t depth, panel room)
{
    matrix pairs = {panel_start(block, room), x.row_stride, x.column_stride};
    block->at->kernels->pair_up(&pairs, &x, rows, depth);
    return pairs;
}

void block_multiply(const attention_block *block, matrix_product product)
{
    const kernel_set *kernels = block->at->kernels;
    if (block->sizes->is_paired) {
        product.a = paired(block, product.a, product.rows, product.depth, PANEL_LEFT_PAIRS);
        product.b = transposed(
            paired(block, transposed(product.b), product.columns, product.depth, PANEL_RIGHT_PAIRS));
        product.depth = divide_up(product.depth, 2);
    }
    int64_t *a_rows = (int64_t *)panel_start(block, PANEL_OFFSETS);
    int64_t *c_rows = a_rows + product.rows;
    int64_t *a_depth = c_rows + product.rows;
    kernels->enumerate(a_rows, 0, product.a.row_stride, product.rows);
    kernels->enumerate(c_rows, 0, product.c.row_stride, product.rows);
    kernels->enumerate(a_depth, 0, product.a.column_stride, product.depth);
    block_product whole = {product.rows,
                           product.columns,
                           product.depth,
                           product.a.values,
                           product.b.values,
                           product.c.values,
                           a_rows,
                           a_depth,
                           c_rows,
                           product.b.row_stride,
                           kernels->panel,
                           product.accumulates,
                           NULL};
    (block->sizes->is_paired ? kernels->pairs->multiply : kernels->multiply)(&whole, kernels->blas);
}
