/* A sparse table's gradient on the host, added up over the batches of an update. */
#ifndef ESTIMATOR_SPARSE_ROW_SUMS_H
#define ESTIMATOR_SPARSE_ROW_SUMS_H

#include "core/base/memory.h"

#include <stdint.h>

/* The rows are in the order in which their indices first came. Start one with only its table's sizes. */
typedef struct row_sums {
    int64_t table_rows;
    size_t width;
    size_t count, capacity;
    int32_t *indices;
    float *values;
    uint32_t *places; /* a hash table, twice the capacity: 1 + the place of an index, or 0 */
} row_sums;

/* Adds `factor` times each row whose index lies in the table. */
bool row_sums_add(error_state *error, row_sums *sums, const int32_t *indices, const float *values,
                  size_t count, float factor);

/* Empties the sums, but leaves their rows where they are until the next addition, followed by zeros without
 * an index up to `length`. */
bool row_sums_finish(error_state *error, row_sums *sums, size_t length);

void row_sums_clear(row_sums *sums);
void row_sums_free(row_sums *sums); /* it keeps its table's sizes */

#endif
