/* A block's scores: which of them the masks allow, and which blocks can be skipped. */
#include "devices/cpu/tiling/attention/attention.h"

#include <math.h>

static const attention_settings *settings_of(const attention_block *block)
{
    return &block->at->plan->source->attributes.attention;
}

static int64_t count_unpadded(const float *mask, int64_t length)
{
    int64_t count = 0;
    for (int64_t i = 0; i < length; i++)
        count += mask[i] != 0;
    return count;
}

/* Moves to a block of keys, and returns how many of the scores are allowed. It fills in the allowed block and
 * the counts, but perhaps not if all are allowed, or if none is and the block may be skipped. */
static int64_t count_allowed(attention_block *block, int64_t key_block, bool may_skip)
{
    attention_scratch *scratch = block->scratch;
    block_move_to_keys(block, key_block);
    int64_t reach = block->sizes->reach + block->first_query - block->first_key;
    if (!block->sizes->has_masks && reach >= block->keys - 1)
        return block->keys * block->queries;
    if (may_skip && reach <= -block->queries)
        return 0;
    mask_block masks = {block->keys, block->queries, scratch->key_mask, scratch->query_mask, .reach = reach};
    block_load_rows(block, part_by_score(block, ATTENTION_KEY_MASK), scratch->key_mask);
    int64_t unpadded = count_unpadded(scratch->key_mask, block->keys) * block->unpadded_queries;
    if (may_skip && !unpadded)
        return 0;
    if (unpadded == block->keys * block->queries && reach >= block->keys - 1 &&
        !plan_has_input(block->at->plan, ATTENTION_MASK))
        return unpadded;
    if (plan_has_input(block->at->plan, ATTENTION_MASK)) {
        block_load_columns(block, part_by_score(block, ATTENTION_MASK), scratch->allowed);
        masks.mask = scratch->allowed;
    }
    block->sizes->kernels->allow(&masks, scratch->allowed, scratch->counts);
    int64_t count = 0;
    for (int64_t j = 0; j < block->queries; j++)
        count += (int64_t)scratch->counts[j];
    return count;
}

/* Sets the fills, which tell the queries that see a key from the others. Returns whether all see one. */
static bool find_fills(attention_block *block)
{
    attention_scratch *scratch = block->scratch;
    if (!block->sizes->has_masks && block->sizes->reach + block->first_query >= 0) {
        work_fill(block->at, scratch->fills, -INFINITY, ATTENTION_BLOCK);
        return true;
    }
    int64_t seeing = 0;
    work_fill(block->at, scratch->fills, settings_of(block)->penalty, ATTENTION_BLOCK);
    for (int64_t i = 0; i < block->sizes->key_blocks && seeing < block->unpadded_queries; i++) {
        int64_t count = count_allowed(block, i, true);
        bool sees_all = count == block->keys * block->queries;
        for (int64_t j = 0; count && j < block->queries; j++)
            if (isfinite(scratch->fills[j]) && (sees_all || scratch->counts[j] > 0)) {
                scratch->fills[j] = -INFINITY;
                seeing++;
            }
    }
    return seeing == block->queries;
}

void block_take_queries(attention_block *block, int64_t query_block)
{
    block_move_to_queries(block, query_block);
    block->has_finite_queries =
        block_pack_queries(block, ATTENTION_QUERIES, block->panels.queries, block->panels.query_columns);
    block_load_columns(block, part_by_score(block, ATTENTION_QUERY_MASK), block->scratch->query_mask);
    block->unpadded_queries = count_unpadded(block->scratch->query_mask, block->queries);
    block->ignores_unseen = find_fills(block) || settings_of(block)->empty == EMPTY_ZEROS;
}

static score_block describe_scores(const attention_block *block, bool is_masked)
{
    const work *at = block->at;
    const attention *sizes = block->sizes;
    uint64_t row =
        (uint64_t)((block->example * sizes->heads + block->head) * sizes->queries + block->first_query);
    return (score_block){
        block->keys,
        block->queries,
        block->is_triangular,
        settings_of(block),
        block->scratch->products,
        block->scratch->key_pairs,
        plan_has_input(at->plan, ATTENTION_BIAS) ? block->scratch->bias : NULL,
        is_masked ? block->scratch->allowed : NULL,
        block->scratch->fills,
        plan_has_input(at->plan, ATTENTION_RANDOM_KEY) ? work_floats(at, ATTENTION_RANDOM_KEY) : NULL,
        at->plan->source->attributes.stream,
        (uint32_t)(row * (uint64_t)sizes->keys + (uint64_t)block->first_key),
        (uint32_t)sizes->keys,
    };
}

bool block_take_keys(attention_block *block, int64_t key_block, const key_slot *slot, score_block *scores)
{
    bool is_finite = block->has_finite_queries && *slot->is_finite != 0;
    bool may_skip = is_finite && block->ignores_unseen;
    int64_t count = count_allowed(block, key_block, may_skip);
    if (!count && may_skip)
        return false;
    block->has_scores = count || !is_finite || settings_of(block)->empty == EMPTY_PENALIZED;
    block->is_triangular = may_skip && block->sizes->reach + block->first_query == block->first_key &&
                           block->at->plan->source->op != OP_ATTENTION_BIAS_GRADIENT;
    *scores = describe_scores(block, count < block->keys * block->queries);
    if (!block->has_scores)
        return true;
    if (scores->bias)
        block_load_columns(block, part_by_score(block, ATTENTION_BIAS), block->scratch->bias);
    multiply_into_scores(block, scores->products, slot->keys, block->panels.query_columns);
    return true;
}
