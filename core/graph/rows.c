/* Taking rows from a table by their indices, and adding or storing rows into one. */
#include "core/graph/graph.h"

#include <inttypes.h>

/* A contiguous list of int32. */
static mr_tensor *index_list(mr_tensor *indices)
{
    return op_contiguous(mr_op_reshape(op_as_integers(indices), MR_SHAPE(MR_UNKNOWN)));
}

static bool check_indices(mr_tensor *indices, int64_t rows)
{
    if (rows > INT32_MAX)
        return tensor_fail(indices, "a table has %" PRId64 " rows; the limit is %d", rows, INT32_MAX);
    if (indices->graph->is_sketch || tensor_expect_indices(indices, rows))
        return true;
    if (rows <= MOST_FLOAT_COUNT || op_exact_integers(indices))
        return tensor_expect_no_rounding(op_as_integers(indices));
    return tensor_fail(indices,
                       "a table has %" PRId64
                       " rows, but its indices are computed in float32, which tells only "
                       "%" PRId64 " apart; give them as integers, and only add, subtract and multiply them",
                       rows, MOST_FLOAT_COUNT);
}

mr_tensor *op_take_rows(mr_tensor *table, mr_tensor *indices)
{
    mr_tensor *rows = op_contiguous(mr_op_reshape(table, MR_SHAPE(tensor_dim(table, 0), MR_UNKNOWN)));
    return tensor_apply(OP_GATHER, (attributes){0}, TENSORS(rows, index_list(indices)));
}

mr_tensor *mr_op_take(mr_tensor *table, mr_tensor *indices)
{
    if (!table || !indices || !check_indices(indices, tensor_dim(table, 0)))
        return NULL;
    mr_shape shape = indices->shape;
    if (shape.rank + table->shape.rank - 1 > MR_MAX_RANK)
        return tensor_fail(table, "taking rows would give more than %d axes", MR_MAX_RANK);
    for (int axis = 1; axis < table->shape.rank; axis++)
        shape.dims[shape.rank++] = table->shape.dims[axis];
    return mr_op_reshape(op_take_rows(table, indices), shape);
}

mr_tensor *op_scatter_add(mr_tensor *rows, mr_tensor *indices, int64_t table_rows)
{
    attributes options = {.shape = MR_SHAPE(table_rows, tensor_dim(rows, 1))};
    rows = op_contiguous(op_as_float(rows));
    return tensor_apply(OP_SCATTER_ADD, options, TENSORS(rows, index_list(indices)));
}

indexed_rows op_merge_rows(indexed_rows rows)
{
    mr_tensor *firsts = tensor_apply(OP_UNIQUE, (attributes){0}, TENSORS(index_list(rows.indices)));
    return (indexed_rows){tensor_output(firsts, 1), op_scatter_add(rows.values, firsts, tensor_size(firsts))};
}

mr_tensor *op_assign_rows(mr_tensor *variable, indexed_rows rows)
{
    if (!variable)
        return NULL;
    mr_tensor *values = rows.values;
    if (mr_tensor_dtype(values) != variable->dtype)
        values = mr_op_cast(values, variable->dtype);
    values = op_contiguous(values);
    mr_tensor *self = tensor_apply(OP_STORE_ROWS, (attributes){.shape = variable->shape},
                                   TENSORS(values, index_list(rows.indices)));
    if (self)
        self->destination = variable;
    return self;
}

bool graph_assign_rows(mr_tensor *variable, indexed_rows rows)
{
    return op_assign_rows(variable, rows);
}
