/* Reading and writing the parts of attention's operands that a block has. */
#include "devices/cpu/tiling/attention/attention.h"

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

static matrix as_floats(const attention_block *block, operand_part part)
{
    if (part.dtype == MR_FLOAT32)
        return part_floats(part);
    float *to = block->scratch->widened;
    block->at->kernels->widen(to, ATTENTION_BLOCK, &part.where, part.dtype, part.rows, part.columns);
    return as_block(to);
}

static void transpose_into_block(const attention_block *block, float *to, matrix from, int64_t rows,
                                 int64_t columns)
{
    block->at->kernels->copy(&(matrix){to, ATTENTION_BLOCK, 1},
                             &(matrix){from.values, from.column_stride, from.row_stride}, columns, rows,
                             COMBINE_NONE);
}

void block_load_rows(const attention_block *block, operand_part part, float *to)
{
    matrix from = as_floats(block, part);
    block->at->kernels->copy(&(matrix){to, ATTENTION_BLOCK, 1}, &from, part.rows, part.columns, COMBINE_NONE);
}

void block_load_columns(const attention_block *block, operand_part part, float *to)
{
    transpose_into_block(block, to, as_floats(block, part), part.rows, part.columns);
}

bool block_pack_queries(const attention_block *block, int index, panel to, float *columns)
{
    operand_part part = part_by_query(block, index);
    bool is_finite = block->sizes->kernels->pack(to.values, to.pitch, &part);
    int64_t in_float = block->sizes->kernels->is_paired ? 2 : 1;
    transpose_into_block(block, columns, (matrix){to.values, to.pitch / in_float, 1}, part.rows,
                         divide_up(part.columns, in_float));
    return is_finite;
}

void block_move_to_queries(attention_block *block, int64_t query_block)
{
    block->first_query = query_block * ATTENTION_BLOCK;
    block->queries = smaller(ATTENTION_BLOCK, block->sizes->queries - block->first_query);
}

void block_move_to_keys(attention_block *block, int64_t key_block)
{
    block->first_key = key_block * ATTENTION_BLOCK;
    block->keys = smaller(ATTENTION_BLOCK, block->sizes->keys - block->first_key);
}

void block_pack_keys(const attention_block *block, const key_slot *to)
{
    operand_part keys = part_by_key(block, ATTENTION_KEYS);
    operand_part values = part_by_key(block, ATTENTION_VALUES);
    bool has_finite_keys = block->sizes->kernels->pack(to->keys.values, to->keys.pitch, &keys);
    *to->is_finite =
        block->sizes->kernels->pack(to->values.values, to->values.pitch, &values) && has_finite_keys;
}

void block_unpack(const attention_block *block, operand_part part, panel from, const float *factors)
{
    block->sizes->kernels->unpack(&part, from.values, from.pitch, factors);
}

static void empty_list(attention_block *block)
{
    block->ahead.next = block->ahead.end = block->coming + MOST_PARTS_AHEAD;
}

/* Products fetch what was listed last first, and from its last row to its first. */
static void list_rows(attention_block *block, const char *start, int64_t stride, int64_t bytes, int64_t count)
{
    *--block->ahead.next = (stretch){start + (count - 1) * stride, bytes, count - 1, -stride};
}

/* Of a head or a group, which counts through all the examples. What lies past the operand is left out. */
static void list_part(attention_block *block, int index, int64_t head, int64_t first)
{
    const operand *given = &block->at->plan->operands[index];
    const int64_t *dims = given->shape.dims;
    const int64_t *strides = given->strides;
    if (head >= dims[0] * dims[2] || first >= dims[1] || strides[3] != 1)
        return;
    int64_t offset = head / dims[2] * strides[0] + first * strides[1] + head % dims[2] * strides[2];
    int64_t size = operand_bytes(given, 1);
    list_rows(block, work_address(block->at, index, offset), strides[1] * size, dims[3] * size,
              smaller(ATTENTION_BLOCK, dims[1] - first));
}

void block_look_ahead(attention_block *block, bool has_whole_groups)
{
    const attention *sizes = block->sizes;
    bool is_forward = block->at->plan->source->op == OP_ATTENTION;
    int64_t head = block->example * sizes->heads + block->head;
    int64_t first = block->first_query;
    bool is_last = first + ATTENTION_BLOCK >= sizes->queries;
    empty_list(block);
    for (int i = 0; has_whole_groups && i < 2 && (head + 1) % sizes->members == 0; i++) {
        list_part(block, ATTENTION_KEYS + i, head / sizes->members + 1, first);
        if (!is_forward)
            list_part(block, ATTENTION_OF_KEYS + i, head / sizes->members, first);
    }
    list_part(block, ATTENTION_QUERIES, head + is_last, is_last ? 0 : first + ATTENTION_BLOCK);
    if (!is_forward)
        list_part(block, ATTENTION_OF_RESULT, head + is_last, is_last ? 0 : first + ATTENTION_BLOCK);
    if (has_whole_groups)
        list_part(block, is_forward ? ATTENTION_RESULT : ATTENTION_OF_QUERIES, head, first);
}

void block_fetch_floats(attention_block *block, const float *start, int64_t count)
{
    const int64_t row = ATTENTION_BLOCK * sizeof *start;
    if (!block->ahead.end) /* a new block has no list */
        empty_list(block);
    if (block->ahead.next > block->coming)
        list_rows(block, (const char *)start, row, row, divide_up(count, ATTENTION_BLOCK));
}
