/* Tiles of attention's gradients, which compute each block's weights again. */
#include "devices/cpu/tiling/attention/attention.h"

#include <math.h>

enum {
    USUAL_SHARES = 8 /* each may need a partial sum as large as the queries */
};

static void take_queries(attention_block *block, int64_t query_block)
{
    attention_scratch *scratch = block->scratch;
    block_take_queries(block, query_block);
    bool is_finite = block_pack_queries(block, ATTENTION_OF_RESULT, block->panels.upstream,
                                        block->panels.upstream_columns);
    block_load_columns(block, part_by_query(block, ATTENTION_MAXIMA), scratch->maxima);
    block_load_columns(block, part_by_query(block, ATTENTION_FACTORS), scratch->factors);
    block_load_columns(block, part_by_query(block, ATTENTION_DELTAS), scratch->deltas);
    for (int64_t j = 0; j < block->queries; j++)
        is_finite &= isfinite(scratch->factors[j] + scratch->deltas[j]) != 0;
    block->has_finite_queries &= is_finite;
}

/* Leaves the weights in the scratch products, and `scale` times the scores' gradients in the gradients. */
static bool take_keys(attention_block *block, int64_t key_block, const key_slot *slot,
                      softmax_gradient_kernel *softmax_gradient, float scale)
{
    attention_scratch *scratch = block->scratch;
    score_block scores;
    if (!block_take_keys(block, key_block, slot, &scores))
        return false;
    if (block->has_scores)
        multiply_into_scores(block, scratch->gradients, slot->values, block->panels.upstream_columns);
    softmax_summary known = {scratch->maxima, scratch->factors, scratch->deltas};
    softmax_gradient(&scores, &known, scratch->gradients, scale);
    return true;
}

/* The queries, keys and values. A group's blocks of keys are dealt to shares, by shapes alone. A share has
 * the whole gradients of its keys and values, and a partial sum of the queries'. A tile that has whole groups
 * adds those up as it goes. If that would leave threads idle, a tile has one share, and a second pass adds
 * them in the same order. */

static void open_keys(attention_block *block, int64_t key_block, int64_t index)
{
    key_slot slot = slot_at(block->sizes, own_slots(block), index);
    block_move_to_keys(block, key_block);
    block_pack_keys(block, &slot);
    work_fill(block->at, slot.of_keys.values, 0, block->keys * slot.of_keys.pitch);
    work_fill(block->at, slot.of_values.values, 0, block->keys * slot.of_values.pitch);
}

static void close_keys(attention_block *block, int64_t key_block, int64_t index)
{
    key_slot slot = slot_at(block->sizes, own_slots(block), index);
    block_move_to_keys(block, key_block);
    block_unpack(block, part_by_key(block, ATTENTION_OF_KEYS), slot.of_keys, NULL);
    block_unpack(block, part_by_key(block, ATTENTION_OF_VALUES), slot.of_values, NULL);
}

/* Takes the block's queries through a share's keys, which are the tile's only ones unless it `has_all`.
 * Returns whether it has set their partial sum. */
static bool pull_back(attention_block *block, int64_t share, bool has_all, panel of_queries)
{
    const attention *sizes = block->sizes;
    attention_scratch *scratch = block->scratch;
    float scale = block->at->plan->source->attributes.attention.scale;
    bool has_sum = false;
    for (int64_t round = 0, i; (i = dealt_block(sizes, share, round)) < sizes->key_blocks; round++) {
        key_slot slot = slot_at(sizes, own_slots(block), has_all ? i : round);
        if (!take_keys(block, i, &slot, sizes->kernels->softmax_gradient, scale))
            continue;
        sum_over_queries(block, slot.of_values, scratch->products, block->panels.upstream);
        if (!block->has_scores)
            continue;
        sum_over_queries(block, slot.of_keys, scratch->gradients, block->panels.queries);
        sum_over_keys(block, of_queries, scratch->gradients, slot.keys, has_sum, NULL);
        has_sum = true;
    }
    return has_sum;
}

static void add_to_queries(const attention_block *block, float *partial, combine how)
{
    panel total = block->panels.of_queries;
    work_copy(block->at, total.values, partial, block->queries * total.pitch, how);
}

static void store_queries(const attention_block *block, bool has_sum)
{
    panel total = block->panels.of_queries;
    if (!has_sum)
        work_fill(block->at, total.values, 0, block->queries * total.pitch);
    block_unpack(block, part_by_query(block, ATTENTION_OF_QUERIES), total, NULL);
}

static void pull_back_all_shares(attention_block *block, int64_t query_block)
{
    const query_panels *panels = &block->panels;
    take_queries(block, query_block);
    block_look_ahead(block);
    bool has_sum = false;
    for (int64_t share = 0; share < block->sizes->shares; share++)
        if (!has_sum)
            has_sum = pull_back(block, share, true, panels->of_queries);
        else if (pull_back(block, share, true, panels->share_of_queries))
            add_to_queries(block, panels->share_of_queries.values, COMBINE_SUM);
    store_queries(block, has_sum);
}

static void pull_back_groups(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    range groups = tile_range(sizes->examples * sizes->groups, at->plan->passes[0].tiles, tile);
    for (int64_t head = groups.first * sizes->members; head < groups.end * sizes->members; head++) {
        attention_block block = block_at(at, head);
        for (int64_t i = 0; head % sizes->members == 0 && i < sizes->key_blocks; i++)
            open_keys(&block, i, i);
        for (int64_t i = 0; i < sizes->query_blocks; i++)
            pull_back_all_shares(&block, i);
        for (int64_t i = 0; (head + 1) % sizes->members == 0 && i < sizes->key_blocks; i++)
            close_keys(&block, i, i);
    }
}

/* In staging: whether there is a sum, and then its panel. */
static int64_t partial_size(const attention *sizes)
{
    return CACHE_LINE + ATTENTION_BLOCK * sizes->pitch;
}

static float *partial_at(const work *at, int64_t head, int64_t query_block, int64_t share)
{
    const attention *sizes = at->plan->details;
    return at->staging +
           ((head * sizes->query_blocks + query_block) * sizes->shares + share) * partial_size(sizes);
}

static void pull_back_share(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    int64_t first_head = tile / sizes->shares * sizes->members;
    int64_t share = tile % sizes->shares;
    attention_block block = block_at(at, first_head);
    for (int64_t round = 0, i; (i = dealt_block(sizes, share, round)) < sizes->key_blocks; round++)
        open_keys(&block, i, round);
    for (int64_t head = first_head; head < first_head + sizes->members; head++) {
        block = block_at(at, head);
        for (int64_t i = 0; i < sizes->query_blocks; i++) {
            float *partial = partial_at(at, head, i, share);
            take_queries(&block, i);
            block_look_ahead(&block);
            *partial =
                pull_back(&block, share, false, (panel){partial + CACHE_LINE, sizes->pitch, sizes->width});
        }
    }
    for (int64_t round = 0, i; (i = dealt_block(sizes, share, round)) < sizes->key_blocks; round++)
        close_keys(&block, i, round);
}

static void add_shares(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    attention_block block = block_at(at, tile / sizes->query_blocks);
    block_move_to_queries(&block, tile % sizes->query_blocks);
    bool has_sum = false;
    for (int64_t share = 0; share < sizes->shares; share++) {
        float *partial = partial_at(at, tile / sizes->query_blocks, tile % sizes->query_blocks, share);
        if (*partial != 0)
            add_to_queries(&block, partial + CACHE_LINE, has_sum ? COMBINE_SUM : COMBINE_NONE);
        has_sum |= *partial != 0;
    }
    store_queries(&block, has_sum);
}

bool plan_attention_gradient(plan *owner)
{
    attention self = attention_plan(owner);
    int64_t heads = self.examples * self.heads;
    int64_t groups = self.examples * self.groups;
    int64_t affordable = larger(USUAL_SHARES, WANTED_TILES / heads);
    int64_t wanted = divide_up(WANTED_TILES, owner->groups * groups);
    self.shares = smaller(most_even_shares(&self, self.key_blocks), smaller(wanted, affordable));
    if (self.shares == 1 || whole_groups_suffice(owner, &self)) {
        owner->own_size += self.key_blocks * self.slot_size;
        owner->passes[0] = (pass){pull_back_groups, tiles_of_whole_groups(owner, &self)};
    } else {
        owner->own_size += divide_up(self.key_blocks, self.shares) * self.slot_size;
        owner->staging_size = heads * self.query_blocks * self.shares * partial_size(&self);
        owner->passes[0] = (pass){pull_back_share, groups * self.shares};
        owner->passes[1] = (pass){add_shares, heads * self.query_blocks};
    }
    return plan_keep(owner, &self, sizeof self);
}

/* The bias. A tile has its own part of the output, and walks the axes along which that is broadcast. */

typedef struct bias_share {
    range of[4]; /* examples, heads, blocks of queries and blocks of keys */
    int64_t tiles;
} bias_share;

static bias_share share_of(const plan *owner, const attention *sizes, int64_t tile)
{
    const int64_t *bias = owner->operands[ATTENTION_BIAS].shape.dims;
    const int64_t counts[] = {sizes->examples, sizes->heads, sizes->query_blocks, sizes->key_blocks};
    bias_share share = {.tiles = 1};
    for (int axis = 0; axis < 4; axis++) {
        bool is_divided = bias[axis] > 1 && (axis < 3 || bias[2] == 1);
        int64_t parts = is_divided ? counts[axis] : 1;
        share.of[axis] = tile_range(counts[axis], parts, tile / share.tiles % parts);
        share.tiles *= parts;
    }
    return share;
}

static void clear_bias(const work *at, int64_t tile)
{
    int64_t size = mr_shape_size(at->plan->operands[ATTENTION_OF_BIAS].shape);
    range mine = tile_range(size, at->plan->before.tiles, tile);
    work_fill(at, work_floats(at, ATTENTION_OF_BIAS) + mine.first, 0, mine.end - mine.first);
}

static void add_to_bias(attention_block *block, range query_blocks, range key_blocks)
{
    softmax_gradient_kernel *unpaired = block->at->kernels->attention->softmax_gradient;
    key_slot slot = slot_at(block->sizes, own_slots(block), 0);
    matrix of_scores = {block->scratch->gradients, 1, ATTENTION_BLOCK};
    for (int64_t i = query_blocks.first; i < query_blocks.end; i++) {
        take_queries(block, i);
        for (int64_t j = key_blocks.first; j < key_blocks.end; j++) {
            block_move_to_keys(block, j);
            block_pack_keys(block, &slot);
            if (!take_keys(block, j, &slot, unpaired, 1))
                continue;
            matrix sums = part_floats(part_by_score(block, ATTENTION_OF_BIAS));
            matrix turned = as_block(block->scratch->bias);
            block->at->kernels->copy(&turned, &of_scores, block->queries, block->keys, COMBINE_NONE);
            block->at->kernels->copy(&sums, &turned, block->queries, block->keys, COMBINE_SUM);
        }
    }
}

static void pull_back_to_bias(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    bias_share share = share_of(at->plan, sizes, tile);
    for (int64_t example = share.of[0].first; example < share.of[0].end; example++)
        for (int64_t head = share.of[1].first; head < share.of[1].end; head++) {
            attention_block block = block_at(at, example * sizes->heads + head);
            add_to_bias(&block, share.of[2], share.of[3]);
        }
}

bool plan_attention_bias_gradient(plan *owner)
{
    attention self = attention_plan(owner);
    int64_t size = mr_shape_size(owner->operands[ATTENTION_OF_BIAS].shape);
    owner->before = (pass){clear_bias, whole_tiles(owner, size, size)};
    owner->own_size += self.slot_size;
    owner->passes[0] = (pass){pull_back_to_bias, share_of(owner, &self, 0).tiles};
    return plan_keep(owner, &self, sizeof self);
}
