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
 * adds those up as it goes. If that would leave threads idle, a tile has some shares, and a second pass adds
 * them in the same order. */

/* Of a tile that has these shares. */
static key_slot slot_of(const attention_block *block, range shares, int64_t share, int64_t round)
{
    return attention_slot_at(block->sizes, own_slots(block),
                             round * range_size(shares) + share - shares.first);
}

static void open_slot(const attention_block *block, const key_slot *slot)
{
    block_pack_keys(block, slot);
    work_fill(block->at, slot->of_keys.values, 0, block->keys * slot->of_keys.pitch);
    work_fill(block->at, slot->of_values.values, 0, block->keys * slot->of_values.pitch);
}

static void close_slot(const attention_block *block, const key_slot *slot)
{
    block_unpack(block, part_by_key(block, ATTENTION_OF_KEYS), slot->of_keys, NULL);
    block_unpack(block, part_by_key(block, ATTENTION_OF_VALUES), slot->of_values, NULL);
}

static void visit_slots(attention_block *block, range shares,
                        void (*visit)(const attention_block *, const key_slot *))
{
    for (int64_t share = shares.first; share < shares.end; share++)
        for (int64_t round = 0, i; (i = dealt_block(block->sizes, share, round)) < block->sizes->key_blocks;
             round++) {
            key_slot slot = slot_of(block, shares, share, round);
            block_move_to_keys(block, i);
            visit(block, &slot);
        }
}

/* Takes the block's queries through one of the tile's shares. Returns whether it has set their partial sum.
 */
static bool pull_back(attention_block *block, range shares, int64_t share, panel of_queries)
{
    const attention *sizes = block->sizes;
    attention_scratch *scratch = block->scratch;
    float scale = block->at->plan->source->attributes.attention.scale;
    bool has_sum = false;
    for (int64_t round = 0, i; (i = dealt_block(sizes, share, round)) < sizes->key_blocks; round++) {
        key_slot slot = slot_of(block, shares, share, round);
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

static void pull_back_at_once(attention_block *block, range shares)
{
    const query_panels *panels = &block->panels;
    block_look_ahead(block, true);
    bool has_sum = false;
    for (int64_t share = shares.first; share < shares.end; share++)
        if (!has_sum)
            has_sum = pull_back(block, shares, share, panels->of_queries);
        else if (pull_back(block, shares, share, panels->share_of_queries))
            add_to_queries(block, panels->share_of_queries.values, COMBINE_SUM);
    store_queries(block, has_sum);
}

/* In staging: whether there is a sum, and then its panel. */
static int64_t partial_size(const attention *sizes)
{
    return LINE_FLOATS + ATTENTION_BLOCK * sizes->pitch;
}

static float *partial_of(const attention_block *block, int64_t share)
{
    const attention *sizes = block->sizes;
    int64_t head = block->example * sizes->heads + block->head;
    int64_t query_block = head * sizes->query_blocks + block->first_query / ATTENTION_BLOCK;
    return block->at->staging + (query_block * sizes->shares + share) * partial_size(sizes);
}

static void pull_back_to_staging(attention_block *block, range shares)
{
    const attention *sizes = block->sizes;
    block_look_ahead(block, false);
    for (int64_t share = shares.first; share < shares.end; share++) {
        float *partial = partial_of(block, share);
        if (share * ATTENTION_BLOCK <= sizes->reach + block->first_query)
            block_fetch_floats(block, partial, partial_size(sizes));
        *partial =
            pull_back(block, shares, share, (panel){partial + LINE_FLOATS, sizes->pitch, sizes->width});
    }
}

static void pull_back_group(const work *at, int64_t group, range shares)
{
    const attention *sizes = at->plan->details;
    bool has_all = range_size(shares) == sizes->shares;
    for (int64_t member = 0; member < sizes->members; member++) {
        attention_block block = attention_block_at(at, group * sizes->members + member);
        if (!member)
            visit_slots(&block, shares, open_slot);
        for (int64_t i = 0; i < sizes->query_blocks; i++) {
            take_queries(&block, i);
            (has_all ? pull_back_at_once : pull_back_to_staging)(&block, shares);
        }
        if (member == sizes->members - 1)
            visit_slots(&block, shares, close_slot);
    }
}

static void pull_back_groups(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    range groups = tile_range(sizes->examples * sizes->groups, at->plan->passes[0].tiles, tile);
    for (int64_t group = groups.first; group < groups.end; group++)
        pull_back_group(at, group, (range){0, sizes->shares});
}

static void pull_back_shares(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    int64_t cuts = at->plan->passes[0].tiles / (sizes->examples * sizes->groups);
    pull_back_group(at, tile / cuts, tile_range(sizes->shares, cuts, tile % cuts));
}

static void add_shares(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    attention_block block = attention_block_at(at, tile / sizes->query_blocks);
    block_move_to_queries(&block, tile % sizes->query_blocks);
    bool has_sum = false;
    for (int64_t share = 0; share < sizes->shares; share++) {
        float *partial = partial_of(&block, share);
        if (*partial != 0)
            add_to_queries(&block, partial + LINE_FLOATS, has_sum ? COMBINE_SUM : COMBINE_NONE);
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
    int64_t cuts = 1; /* of a group. Each packs the queries again */
    while (cuts < self.shares && (self.shares % cuts || !keeps_threads_busy(owner, &self, cuts)))
        cuts++;
    owner->own_size += divide_up(self.key_blocks, self.shares) * (self.shares / cuts) * self.slot_size;
    if (cuts == 1) {
        owner->passes[0] = (pass){pull_back_groups, tiles_of_whole_groups(owner, &self)};
    } else {
        owner->staging_size = heads * self.query_blocks * self.shares * partial_size(&self);
        owner->passes[0] = (pass){pull_back_shares, groups * cuts};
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
    work_fill(at, work_floats(at, ATTENTION_OF_BIAS) + mine.first, 0, range_size(mine));
}

static void add_to_bias(attention_block *block, range query_blocks, range key_blocks)
{
    softmax_gradient_kernel *unpaired = block->at->kernels->attention->softmax_gradient;
    key_slot slot = attention_slot_at(block->sizes, own_slots(block), 0);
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
            attention_block block = attention_block_at(at, example * sizes->heads + head);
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
