/* Tiles of OP_ATTENTION: each takes one block of queries through a running softmax. */
#include "devices/cpu/tiling/attention/attention.h"

#include <float.h>
#include <math.h>

enum {
    FEW_SCORES = 128 /* in a head: they are faster to store than to set up a tile for */
};

/* Turns the sums of the weights into the factors that normalize them. */
static void invert_sums(const attention_block *block)
{
    attention_scratch *scratch = block->scratch;
    bool gives_zeros = block->at->plan->source->attributes.attention.empty == EMPTY_ZEROS;
    for (int64_t j = 0; j < block->queries; j++)
        scratch->factors[j] = gives_zeros && isfinite(scratch->fills[j]) ? 0 : 1 / scratch->factors[j];
}

static void attend(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    attention_block block = block_at(at, tile / sizes->query_blocks);
    attention_scratch *scratch = block.scratch;
    /* The last queries come first, since under a causal mask they take longest. */
    block_take_queries(&block, sizes->query_blocks - 1 - tile % sizes->query_blocks);
    matrix result = panel_columns(&block, PANEL_SUMS);
    work_fill(at, result.values, 0, sizes->value_width * ATTENTION_BLOCK);
    /* A maximum of -infinity would give NaN if the first block had no other score. */
    work_fill(at, scratch->maxima, -FLT_MAX, ATTENTION_BLOCK);
    work_fill(at, scratch->factors, 0, ATTENTION_BLOCK);
    for (int64_t i = 0; i < sizes->key_blocks; i++) {
        score_block scores;
        float shrinkage[ATTENTION_BLOCK];
        if (!block_take_keys(&block, i, &scores))
            continue;
        at->kernels->softmax(&scores, scratch->maxima, scratch->factors, shrinkage);
        at->kernels->scale_columns(result.values, shrinkage, sizes->value_width, block.queries);
        block_multiply(&block, (matrix_product){result, transposed(block_rows(&block, ATTENTION_VALUES)),
                                                as_block(scores.products), sizes->value_width, block.keys,
                                                block.queries, true});
    }
    invert_sums(&block);
    at->kernels->scale_columns(result.values, scratch->factors, sizes->value_width, block.queries);
    block_store_columns(&block, part_by_query(&block, ATTENTION_RESULT), result.values);
    block_store_columns(&block, part_by_query(&block, ATTENTION_MAXIMA), scratch->maxima);
    block_store_columns(&block, part_by_query(&block, ATTENTION_FACTORS), scratch->factors);
}

bool attention_suits(const mr_tensor *composite)
{
    return tensor_dim(composite, 1) > FEW_SCORES / tensor_dim(composite->inputs[ATTENTION_KEYS], 1);
}

bool plan_attention(plan *owner)
{
    attention self = attention_plan(owner);
    owner->passes[1] = (pass){attend, self.examples * self.heads * self.query_blocks};
    return plan_keep(owner, &self, sizeof self);
}
