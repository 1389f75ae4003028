/* The three kinds of product that a block of scores enters. */
#include "devices/cpu/tiling/attention/attention.h"

/* How many floats hold `count` values along a product's depth. */
static int64_t depth_of(const attention_block *block, int64_t count)
{
    return block->sizes->kernels->is_paired ? (count + 1) / 2 : count;
}

/* A packed panel, for a product whose depth runs along its positions. */
static matrix by_positions(const attention_block *block, panel packed)
{
    int64_t skipped = block->sizes->kernels->is_paired ? ATTENTION_BLOCK / 2 * packed.pitch : 0;
    return (matrix){packed.values + skipped, packed.pitch, 1};
}

static void multiply(attention_block *block, panel_product *product)
{
    product->ahead = block->parts_fetched < block->parts_ahead ? &block->ahead[block->parts_fetched++] : NULL;
    block->sizes->kernels->multiply(product, block->at->kernels->blas);
}

void multiply_into_scores(attention_block *block, float *scores, panel keys, float *columns)
{
    panel_product product = {as_block(scores),
                             {keys.values, depth_of(block, keys.pitch), 1},
                             as_block(columns),
                             block->keys,
                             depth_of(block, keys.width),
                             .columns = block->queries};
    multiply(block, &product);
}

void sum_over_keys(attention_block *block, panel sums, float *scores, panel keys, bool accumulates,
                   const float *shrinkage)
{
    scores = block->sizes->kernels->is_paired ? block->scratch->key_pairs : scores;
    panel_product product = {{sums.values, sums.pitch, 1},
                             {scores, 1, ATTENTION_BLOCK},
                             by_positions(block, keys),
                             block->queries,
                             depth_of(block, block->keys),
                             sums.width,
                             accumulates,
                             .shrinkage = shrinkage};
    multiply(block, &product);
}

void sum_over_queries(attention_block *block, panel sums, float *scores, panel queries)
{
    panel_product product = {
        {sums.values, sums.pitch, 1},    as_block(scores), by_positions(block, queries), block->keys,
        depth_of(block, block->queries), sums.width,       .accumulates = true};
    multiply(block, &product);
}
