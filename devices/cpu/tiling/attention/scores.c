/* A block's scores: which of them the masks allow, and which blocks can be skipped. */
#include "devices/cpu/tiling/attention/attention.h"

#include <math.h>

static const attention_settings *settings_of(const attention_block *block)
{
    return &block->at->plan->source->attributes.attention;
}

static void add_rows(const attention_block *block, operand_part part, float *sums)
{
    matrix rows = panel_rows(block, PANEL_KEYS);
    block_load_rows(block, part, rows);
    block->at->kernels->copy(&(matrix){sums, 0, 1}, &rows, part.rows, part.columns, COMBINE_SUM);
}

/* A weight of 0 does not hide a NaN or an infinity, so a group that has one skips nothing. */
static void sum_operands(const work *at, int64_t group)
{
    const attention *sizes = at->plan->details;
    int64_t members = sizes->heads / sizes->groups;
    attention_block block = block_at(at, group * members);
    float *sums = panel_rows(&block, PANEL_SUMS).values;
    work_fill(at, sums, 0, sizes->pitch);
    for (; block.first_key < sizes->keys; block.first_key += ATTENTION_BLOCK) {
        add_rows(&block, part_by_key(&block, ATTENTION_KEYS), sums);
        add_rows(&block, part_by_key(&block, ATTENTION_VALUES), sums);
    }
    for (int64_t i = 0; at->plan->source->op != OP_ATTENTION && i < members; i++, block.head++)
        for (block.first_query = 0; block.first_query < sizes->queries;
             block.first_query += ATTENTION_BLOCK) {
            add_rows(&block, part_by_query(&block, ATTENTION_QUERIES), sums);
            add_rows(&block, part_by_query(&block, ATTENTION_OF_RESULT), sums);
        }
    work_fold(at, sums, 1, sizes->pitch, 1, COMBINE_SUM);
    at->staging[group] = *sums;
}

attention attention_plan(plan *owner)
{
    const int64_t *queries = owner->operands[ATTENTION_QUERIES].shape.dims;
    const int64_t *values = owner->operands[ATTENTION_VALUES].shape.dims;
    causality causal = owner->source->attributes.attention.causal;
    attention self = {
        queries[0], queries[2], values[2], queries[1], values[1], queries[3], .value_width = values[3]};
    self.query_blocks = divide_up(self.queries, ATTENTION_BLOCK);
    self.key_blocks = divide_up(self.keys, ATTENTION_BLOCK);
    self.pitch = round_up(larger(ATTENTION_BLOCK, larger(self.width, self.value_width)), MOST_LANES);
    self.reach = causal == CAUSAL_NONE ? self.keys : causal == CAUSAL_FROM_END ? self.keys - self.queries : 0;
    for (int index = ATTENTION_QUERY_MASK; index <= ATTENTION_MASK; index++)
        self.has_masks |= plan_has_input(owner, index);
    self.is_paired = owner->kernels->pairs && owner->operands[ATTENTION_QUERIES].dtype == MR_BFLOAT16;

    owner->own_size =
        (int64_t)(sizeof(attention_scratch) / sizeof(float)) + PANEL_COUNT * self.pitch * ATTENTION_BLOCK;
    owner->staging_size = round_up(self.examples * self.groups, MOST_LANES);
    if (self.has_masks || self.reach < self.keys - 1)
        owner->passes[0] = (pass){sum_operands, self.examples * self.groups};
    return self;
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
static int64_t count_allowed(attention_block *block, int64_t key_block)
{
    attention_scratch *scratch = block->scratch;
    block->first_key = key_block * ATTENTION_BLOCK;
    block->keys = smaller(ATTENTION_BLOCK, block->sizes->keys - block->first_key);
    int64_t reach = block->sizes->reach + block->first_query - block->first_key;
    if (!block->sizes->has_masks && reach >= block->keys - 1)
        return block->keys * block->queries;
    if (block->may_skip && reach <= -block->queries)
        return 0;
    mask_block masks = {block->keys, block->queries, scratch->key_mask, scratch->query_mask, .reach = reach};
    block_load_rows(block, part_by_score(block, ATTENTION_KEY_MASK), as_block(scratch->key_mask));
    if (block->may_skip && !count_unpadded(scratch->key_mask, block->keys))
        return 0;
    if (plan_has_input(block->at->plan, ATTENTION_MASK)) {
        block_load_columns(block, part_by_score(block, ATTENTION_MASK), scratch->allowed);
        masks.mask = scratch->allowed;
    }
    block->at->kernels->allow(&masks, scratch->allowed, scratch->counts);
    int64_t count = 0;
    for (int64_t j = 0; j < block->queries; j++)
        count += (int64_t)scratch->counts[j];
    return count;
}

/* Sets the fills, which tell the queries that see a key from the others. Returns whether all see one. */
static bool find_fills(attention_block *block)
{
    attention_scratch *scratch = block->scratch;
    int64_t seeing = 0;
    int64_t unpadded = count_unpadded(scratch->query_mask, block->queries);
    work_fill(block->at, scratch->fills, settings_of(block)->penalty, ATTENTION_BLOCK);
    for (int64_t i = 0; i < block->sizes->key_blocks && seeing < unpadded; i++) {
        int64_t count = count_allowed(block, i);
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
    const work *at = block->at;
    block->first_query = query_block * ATTENTION_BLOCK;
    block->queries = smaller(ATTENTION_BLOCK, block->sizes->queries - block->first_query);
    block_load_columns(block, part_by_query(block, ATTENTION_QUERIES),
                       panel_columns(block, PANEL_QUERY_COLUMNS).values);
    block_load_columns(block, part_by_score(block, ATTENTION_QUERY_MASK), block->scratch->query_mask);
    block->is_finite = at->plan->passes[0].tiles &&
                       isfinite(at->staging[block->example * block->sizes->groups + block->group]);
    block->may_skip = true;
    bool all_see = find_fills(block);
    block->may_skip = block->is_finite && (all_see || settings_of(block)->empty == EMPTY_ZEROS);
}

static score_block describe_scores(const attention_block *block)
{
    const work *at = block->at;
    const attention *sizes = block->sizes;
    uint64_t row =
        (uint64_t)((block->example * sizes->heads + block->head) * sizes->queries + block->first_query);
    return (score_block){
        block->keys,
        block->queries,
        settings_of(block),
        block->scratch->products,
        plan_has_input(at->plan, ATTENTION_BIAS) ? block->scratch->bias : NULL,
        block->is_masked ? block->scratch->allowed : NULL,
        block->scratch->fills,
        plan_has_input(at->plan, ATTENTION_RANDOM_KEY) ? work_floats(at, ATTENTION_RANDOM_KEY) : NULL,
        at->plan->source->attributes.stream,
        (uint32_t)(row * (uint64_t)sizes->keys + (uint64_t)block->first_key),
        (uint32_t)sizes->keys,
    };
}

bool block_take_keys(attention_block *block, int64_t key_block, score_block *scores)
{
    int64_t count = count_allowed(block, key_block);
    if (!count && block->may_skip)
        return false;
    block->is_masked = count < block->keys * block->queries;
    block->has_scores = count || !block->is_finite || settings_of(block)->empty == EMPTY_PENALIZED;
    *scores = describe_scores(block);
    if (!block->has_scores)
        return true;
    if (scores->bias)
        block_load_columns(block, part_by_score(block, ATTENTION_BIAS), block->scratch->bias);
    block->key_rows = block_rows(block, ATTENTION_KEYS);
    block_multiply(block, (matrix_product){as_block(scores->products), block->key_rows,
                                           panel_columns(block, PANEL_QUERY_COLUMNS), block->keys,
                                           block->sizes->width, block->queries, false});
    return true;
}
