/* The three kinds of product that a block of scores enters. A triangular block takes them step by step. */
#include "devices/cpu/tiling/attention/attention.h"

/* How many floats hold `count` values along a product's depth. */
static int64_t depth_of(const attention_block *block, int64_t count)
{
    return block->sizes->kernels->is_paired ? (count + 1) / 2 : count;
}

static int64_t step_of(const attention_block *block)
{
    return block->is_triangular ? TRIANGLE_STEP : ATTENTION_BLOCK;
}

static matrix rows_from(panel x, int64_t first)
{
    return (matrix){x.values + first * x.pitch, x.pitch, 1};
}

/* A packed panel, for a product whose depth runs along its positions. */
static matrix positions_from(const attention_block *block, panel packed, int64_t first)
{
    return rows_from(packed, block->sizes->kernels->is_paired ? (ATTENTION_BLOCK + first) / 2 : first);
}

static void multiply(attention_block *block, panel_product *product)
{
    product->ahead = &block->ahead;
    block->sizes->kernels->multiply(product, block->at->kernels->blas);
}

void multiply_into_scores(attention_block *block, float *scores, panel keys, float *columns)
{
    keys.pitch = depth_of(block, keys.pitch);
    for (int64_t first = 0; first < smaller(block->keys, block->queries); first += step_of(block))
        multiply(block, &(panel_product){.c = as_block(scores + first * ATTENTION_BLOCK + first),
                                         .a = rows_from(keys, first),
                                         .b = as_block(columns + first),
                                         .rows = smaller(step_of(block), block->keys - first),
                                         .depth = depth_of(block, keys.width),
                                         .columns = block->queries - first});
}

void sum_over_keys(attention_block *block, panel sums, float *scores, panel keys, bool accumulates,
                   const float *shrinkage)
{
    scores = block->sizes->kernels->is_paired ? block->scratch->key_pairs : scores;
    for (int64_t first = 0; first < block->queries; first += step_of(block))
        multiply(block,
                 &(panel_product){.c = rows_from(sums, first),
                                  .a = {scores + first, 1, ATTENTION_BLOCK},
                                  .b = positions_from(block, keys, 0),
                                  .rows = smaller(step_of(block), block->queries - first),
                                  .depth = depth_of(block, smaller(first + step_of(block), block->keys)),
                                  .columns = sums.width,
                                  .accumulates = accumulates,
                                  .shrinkage = shrinkage ? shrinkage + first : NULL});
}

void sum_over_queries(attention_block *block, panel sums, float *scores, panel queries)
{
    for (int64_t first = 0; first < smaller(block->keys, block->queries); first += step_of(block))
        multiply(block,
                 &(panel_product){.c = rows_from(sums, first),
                                  .a = as_block(scores + first * ATTENTION_BLOCK + depth_of(block, first)),
                                  .b = positions_from(block, queries, first),
                                  .rows = smaller(step_of(block), block->keys - first),
                                  .depth = depth_of(block, block->queries - first),
                                  .columns = sums.width,
                                  .accumulates = true});
}
