/* Tiles of OP_ATTENTION: each block of queries goes through a running softmax.
 *
 * A tile has whole groups, and packs their keys for itself. If those are too few for the threads, a first
 * pass packs all the keys, and a tile has a share of one head's queries. The bits are the same. */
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

static void store_column(const attention_block *block, int index, float *values)
{
    matrix to = part_floats(part_by_query(block, index));
    for (int64_t j = 0; j < block->queries; j++)
        to.values[j * to.row_stride] = values[j];
}

static void attend(attention_block *block, int64_t query_block, float *slots)
{
    const attention *sizes = block->sizes;
    attention_scratch *scratch = block->scratch;
    panel result = block->panels.result;
    block_take_queries(block, query_block);
    bool is_staged = slots != own_slots(block);
    if (!is_staged)
        block_look_ahead(block, true);
    /* A maximum of -infinity would give NaN if the first block had no other score. */
    work_fill(block->at, scratch->maxima, -FLT_MAX, ATTENTION_BLOCK);
    work_fill(block->at, scratch->factors, 0, ATTENTION_BLOCK);
    bool has_sums = false;
    for (int64_t i = 0; i < sizes->key_blocks; i++) {
        key_slot slot = attention_slot_at(sizes, slots, i);
        if (is_staged && i + 1 < sizes->key_blocks && i * ATTENTION_BLOCK < sizes->reach + block->first_query)
            block_fetch_floats(block, slots + (i + 1) * sizes->slot_size, sizes->slot_size);
        score_block scores;
        float shrinkage[ATTENTION_BLOCK];
        if (!block_take_keys(block, i, &slot, &scores))
            continue;
        sizes->kernels->softmax(&scores, scratch->maxima, scratch->factors, shrinkage);
        sum_over_keys(block, result, scores.products, slot.values, has_sums, has_sums ? shrinkage : NULL);
        has_sums = true;
    }
    if (!has_sums)
        work_fill(block->at, result.values, 0, block->queries * result.pitch);
    invert_sums(block);
    block_unpack(block, part_by_query(block, ATTENTION_RESULT), result, scratch->factors);
    store_column(block, ATTENTION_MAXIMA, scratch->maxima);
    store_column(block, ATTENTION_FACTORS, scratch->factors);
}

static void pack_keys(attention_block *block, int64_t key_block, float *slots)
{
    key_slot slot = attention_slot_at(block->sizes, slots, key_block);
    block_move_to_keys(block, key_block);
    block_pack_keys(block, &slot);
}

static void attend_in_groups(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    range groups = tile_range(sizes->examples * sizes->groups, at->plan->passes[0].tiles, tile);
    for (int64_t head = groups.first * sizes->members; head < groups.end * sizes->members; head++) {
        attention_block block = attention_block_at(at, head);
        for (int64_t i = 0; head % sizes->members == 0 && i < sizes->key_blocks; i++)
            pack_keys(&block, i, own_slots(&block));
        for (int64_t i = 0; i < sizes->query_blocks; i++)
            attend(&block, i, own_slots(&block));
    }
}

static float *staged_slots(const work *at, int64_t group)
{
    const attention *sizes = at->plan->details;
    return at->staging + group * sizes->key_blocks * sizes->slot_size;
}

static void stage_keys(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    int64_t group = tile / sizes->key_blocks;
    attention_block block = attention_block_at(at, group * sizes->members);
    pack_keys(&block, tile % sizes->key_blocks, staged_slots(at, group));
}

static void attend_in_share(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    int64_t head = tile / sizes->shares;
    attention_block block = attention_block_at(at, head);
    for (int64_t round = 0, i; (i = dealt_block(sizes, tile % sizes->shares, round)) < sizes->query_blocks;
         round++)
        attend(&block, i, staged_slots(at, head / sizes->members));
}

bool attention_suits(const mr_tensor *composite)
{
    return tensor_dim(composite, 1) > FEW_SCORES / tensor_dim(composite->inputs[ATTENTION_KEYS], 1);
}

bool plan_attention(plan *owner)
{
    attention self = attention_plan(owner);
    int64_t heads = self.examples * self.heads;
    int64_t groups = self.examples * self.groups;
    if (self.members * self.query_blocks == 1 || keeps_threads_busy(owner, &self, 1)) {
        owner->own_size += self.key_blocks * self.slot_size;
        owner->passes[0] = (pass){attend_in_groups, tiles_of_whole_groups(owner, &self)};
    } else {
        self.shares =
            smaller(most_even_shares(&self, self.query_blocks), divide_up(tiles_for_threads(owner), heads));
        owner->staging_size = groups * self.key_blocks * self.slot_size;
        owner->passes[0] = (pass){stage_keys, groups * self.key_blocks};
        owner->passes[1] = (pass){attend_in_share, heads * self.shares};
    }
    return plan_keep(owner, &self, sizeof self);
}
