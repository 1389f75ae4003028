/* Which weights are sparse tables: those whose gradient is a list of rows, and of which an update touches
 * only those, if the optimizer allows that. */
#ifndef ESTIMATOR_SPARSE_TABLES_H
#define ESTIMATOR_SPARSE_TABLES_H

#include "core/training/training.h"

bool table_is_sparse(const weight *w, const optimizer_info *optimizer);

/* For a huge table that an update touches all of, as Adam's does: its gradient is rows too, which the update
 * spreads out in memory that the activations have left by then. */
bool table_is_spread(const weight *w, const optimizer_info *optimizer);

/* Fails, with the cause, if the optimizer is lazy and one of the model's tables cannot be sparse. */
bool tables_check(const mr_model *model);

/* The rows of a sparse table's gradient, each index once. The values are NULL after a failure. */
indexed_rows table_gradient_rows(const mr_model *model, size_t weight_index, mr_tensor *gradient);

/* Where some rows lie in a buffer. The offsets count values of four bytes. */
typedef struct row_block {
    int64_t count, width;
    size_t indices, values;
} row_block;

static inline size_t row_block_end(row_block block)
{
    return block.values + (size_t)(block.count * block.width);
}

/* Places one at `end`, which it moves on. */
row_block row_block_place(size_t *end, int64_t count, int64_t width);
indexed_rows row_block_variables(graph *g, space where, row_block block);

#endif
