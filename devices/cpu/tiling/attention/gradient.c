/* Tiles of attention's gradients, which compute each block's weights again. */
#include "devices/cpu/tiling/attention/attention.h"

enum {
    GRADIENT_TILES = 32, /* more would need more partial sums, each as large as a group's keys and values */
    LEAST_QUERY_BLOCKS = 2, /* in a tile, to repay its partial sums */
};

static void take_queries(attention_block *block, int64_t query_block)
{
    attention_scratch *scratch = block->scratch;
    block_take_queries(block, query_block);
    block_load_columns(block, part_by_query(block, ATTENTION_OF_RESULT),
                       panel_columns(block, PANEL_UPSTREAM_COLUMNS).values);
    block_load_columns(block, part_by_query(block, ATTENTION_MAXIMA), scratch->maxima);
    block_load_columns(block, part_by_query(block, ATTENTION_FACTORS), scratch->factors);
    block_load_columns(block, part_by_query(block, ATTENTION_DELTAS), scratch->deltas);
}

/* Leaves the weights in the scratch products, and `scale` times the scores' gradients in the gradients. */
static bool take_keys(attention_block *block, int64_t key_block, float scale)
{
    attention_scratch *scratch = block->scratch;
    score_block scores;
    if (!block_take_keys(block, key_block, &scores))
        return false;
    if (block->has_scores)
        block_multiply(block,
                       (matrix_product){as_block(scratch->gradients), block_rows(block, ATTENTION_VALUES),
                                        panel_columns(block, PANEL_UPSTREAM_COLUMNS), block->keys,
                                        block->sizes->value_width, block->queries, false});
    softmax_summary known = {scratch->maxima, scratch->factors, scratch->deltas};
    block->at->kernels->softmax_gradient(&scores, &known, scratch->gradients, scale);
    return true;
}

/* The queries, keys and values. A group's blocks of queries are dealt to its splits. The first split sums the
 * gradients of the keys and values in the outputs, and each other one in staging. */

static int64_t partial_size(const attention *sizes)
{
    return sizes->keys * (sizes->width + sizes->value_width);
}

/* A split's sums for the block's keys. */
static matrix partial_sums(const attention_block *block, int64_t split, int output)
{
    const attention *sizes = block->sizes;
    if (!split)
        return part_floats(part_by_key(block, output));
    int64_t partial = (block->example * sizes->groups + block->group) * (sizes->splits - 1) + split - 1;
    float *start = block->at->staging + round_up(sizes->examples * sizes->groups, MOST_LANES) +
                   partial * partial_size(sizes);
    if (output == ATTENTION_OF_KEYS)
        return (matrix){start + block->first_key * sizes->width, sizes->width, 1};
    return (matrix){start + sizes->keys * sizes->width + block->first_key * sizes->value_width,
                    sizes->value_width, 1};
}

static void clear(const work *at, matrix x, int64_t rows, int64_t columns)
{
    at->kernels->copy(&x, &(matrix){&(float){0}, 0, 0}, rows, columns, COMBINE_NONE);
}

static void pull_back_queries(attention_block *block, int64_t query_block, int64_t split)
{
    const attention *sizes = block->sizes;
    take_queries(block, query_block);
    matrix queries = panel_rows(block, PANEL_QUERY_ROWS);
    block_load_rows(block, part_by_query(block, ATTENTION_QUERIES), queries);
    matrix upstream = panel_rows(block, PANEL_UPSTREAM_ROWS);
    block_load_rows(block, part_by_query(block, ATTENTION_OF_RESULT), upstream);
    matrix weights = as_block(block->scratch->products);
    matrix of_products = as_block(block->scratch->gradients);
    matrix of_queries = panel_columns(block, PANEL_SUMS);
    clear(block->at, of_queries, sizes->width, ATTENTION_BLOCK);
    for (int64_t i = 0; i < sizes->key_blocks; i++) {
        if (!take_keys(block, i, block->at->plan->source->attributes.attention.scale))
            continue;
        block_multiply(block,
                       (matrix_product){partial_sums(block, split, ATTENTION_OF_VALUES), weights, upstream,
                                        block->keys, block->queries, sizes->value_width, true});
        if (!block->has_scores)
            continue;
        block_multiply(block, (matrix_product){partial_sums(block, split, ATTENTION_OF_KEYS), of_products,
                                               queries, block->keys, block->queries, sizes->width, true});
        block_multiply(block, (matrix_product){of_queries, transposed(block->key_rows), of_products,
                                               sizes->width, block->keys, block->queries, true});
    }
    block_store_columns(block, part_by_query(block, ATTENTION_OF_QUERIES), of_queries.values);
}

static void pull_back(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    int64_t members = sizes->heads / sizes->groups;
    int64_t first_head = tile / sizes->splits * members;
    int64_t split = tile % sizes->splits;
    attention_block block = block_at(at, first_head);
    clear(at, partial_sums(&block, split, ATTENTION_OF_KEYS), sizes->keys, sizes->width);
    clear(at, partial_sums(&block, split, ATTENTION_OF_VALUES), sizes->keys, sizes->value_width);
    /* Dealing back and forth evens out the work under a causal mask. */
    for (int64_t round = 0; round * sizes->splits < members * sizes->query_blocks; round++) {
        int64_t item = round * sizes->splits + (round % 2 ? sizes->splits - 1 - split : split);
        if (item >= members * sizes->query_blocks)
            break;
        block = block_at(at, first_head + item / sizes->query_blocks);
        pull_back_queries(&block, item % sizes->query_blocks, split);
    }
}

static void add_splits(const work *at, int64_t tile)
{
    const attention *sizes = at->plan->details;
    attention_block block = block_at(at, tile / sizes->key_blocks * (sizes->heads / sizes->groups));
    block.first_key = tile % sizes->key_blocks * ATTENTION_BLOCK;
    for (int output = ATTENTION_OF_KEYS; output <= ATTENTION_OF_VALUES; output++)
        for (int64_t split = 1; split < sizes->splits; split++) {
            operand_part total = part_by_key(&block, output);
            matrix sums[] = {part_floats(total), partial_sums(&block, split, output)};
            at->kernels->copy(&sums[0], &sums[1], total.rows, total.columns, COMBINE_SUM);
        }
}

bool plan_attention_gradient(plan *owner)
{
    attention self = attention_plan(owner);
    int64_t groups = self.examples * self.groups;
    int64_t blocks = self.heads / self.groups * self.query_blocks;
    self.splits = larger(1, smaller(GRADIENT_TILES / groups, blocks / LEAST_QUERY_BLOCKS));
    owner->staging_size += groups * (self.splits - 1) * partial_size(&self);
    owner->passes[1] = (pass){pull_back, groups * self.splits};
    owner->passes[2] = (pass){add_splits, self.splits > 1 ? groups * self.key_blocks : 0};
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
    matrix of_scores = transposed(as_block(block->scratch->gradients));
    for (int64_t i = query_blocks.first; i < query_blocks.end; i++) {
        take_queries(block, i);
        for (int64_t j = key_blocks.first; j < key_blocks.end; j++) {
            if (!take_keys(block, j, 1))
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
    owner->passes[1] = (pass){pull_back_to_bias, share_of(owner, &self, 0).tiles};
    return plan_keep(owner, &self, sizeof self);
}
