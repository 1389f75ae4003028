/* What the tiles of attention and its gradients share.
 *
 * A tile takes a block of one head's queries through the keys, a block at a time. Operands are packed into
 * panels first, so their strides and types do not matter to the products, and the keys and values of a group
 * are packed once for all its queries. */
#ifndef DEVICES_CPU_TILING_ATTENTION_ATTENTION_H
#define DEVICES_CPU_TILING_ATTENTION_ATTENTION_H

#include "devices/cpu/kernels/attention.h"
#include "devices/cpu/tiling/plan.h"

enum {
    MOST_PARTS_AHEAD = 7
};

typedef struct attention {
    int64_t examples, heads, groups, queries, keys, width, value_width;
    int64_t members; /* the heads of a group */
    int64_t query_blocks, key_blocks;
    int64_t pitch, value_pitch; /* of the panels */
    int64_t slot_size;          /* see key_slot */
    int64_t reach;              /* query i sees the keys up to i + reach */
    bool has_masks;             /* besides the causal one */
    int64_t shares; /* among which a head's blocks of queries are dealt, or for the gradient of keys */
    const attention_kernels *kernels;
} attention;

/* A tile's scratch memory starts with these, and goes on with the query_panels and any key slots. */
typedef struct attention_scratch {
    float products[ATTENTION_BLOCK * ATTENTION_BLOCK], gradients[ATTENTION_BLOCK * ATTENTION_BLOCK];
    float key_pairs[ATTENTION_BLOCK * ATTENTION_BLOCK / 2];
    float bias[ATTENTION_BLOCK * ATTENTION_BLOCK], allowed[ATTENTION_BLOCK * ATTENTION_BLOCK];
    float widened[ATTENTION_BLOCK * ATTENTION_BLOCK];
    float query_mask[ATTENTION_BLOCK], key_mask[ATTENTION_BLOCK], counts[ATTENTION_BLOCK],
        fills[ATTENTION_BLOCK];
    float maxima[ATTENTION_BLOCK], factors[ATTENTION_BLOCK], deltas[ATTENTION_BLOCK];
} attention_scratch;

/* Positions x width. */
typedef struct panel {
    float *values;
    int64_t pitch, width;
} panel;

typedef struct query_panels {
    panel queries, upstream; /* the latter is the result's gradient */
    float *query_columns, *upstream_columns;
    panel result, of_queries, share_of_queries;
} query_panels;

/* A block of keys in scratch memory. Only the gradient's slots have the last two panels. */
typedef struct key_slot {
    float *is_finite;
    panel keys, values, of_keys, of_values;
} key_slot;

/* Where a tile is. */
typedef struct attention_block {
    const work *at;
    const attention *sizes;
    attention_scratch *scratch;
    query_panels panels;
    int64_t example, head, group;
    int64_t first_query, queries, first_key, keys;
    int64_t unpadded_queries;
    bool has_finite_queries; /* a weight of 0 does not hide a NaN or an infinity */
    bool ignores_unseen;     /* keys: each of these queries sees some other key, or else gives zeros */
    bool has_scores;         /* that matter: else the masks replace them all */
    bool is_triangular;      /* see score_block */
    stretch coming[MOST_PARTS_AHEAD]; /* what later blocks will need, filled from the end */
    lookahead ahead;
} attention_block;

static inline matrix as_block(float *values)
{
    return (matrix){values, ATTENTION_BLOCK, 1};
}

/* A share's block in a round. Dealing back and forth evens out the work under a causal mask. */
static inline int64_t dealt_block(const attention *sizes, int64_t share, int64_t round)
{
    return round * sizes->shares + (round % 2 ? sizes->shares - 1 - share : share);
}

static inline int64_t most_even_shares(const attention *sizes, int64_t blocks)
{
    return sizes->reach < sizes->keys - 1 ? divide_up(blocks, 2) : blocks;
}

/* sizes.c */

/* Also plans each tile's scratch memory, but for its key slots. */
attention attention_plan(plan *owner);

/* Whether the threads are kept busy if each group makes so many equal tiles. */
bool keeps_threads_busy(const plan *owner, const attention *sizes, int64_t tiles_of_group);

int64_t tiles_of_whole_groups(const plan *owner, const attention *sizes);

/* Without its queries and keys. `head` counts through all the examples. */
attention_block attention_block_at(const work *at, int64_t head);

/* One of the slots that start at `slots`, which may be the tile's own. */
key_slot attention_slot_at(const attention *sizes, float *slots, int64_t index);
float *own_slots(const attention_block *block);

/* operands.c */

/* The block's part of an operand: queries x keys for one that is shaped like the scores, and else positions x
 * width. */
operand_part part_by_query(const attention_block *block, int index);
operand_part part_by_key(const attention_block *block, int index);
operand_part part_by_score(const attention_block *block, int index);

static inline matrix part_floats(operand_part part)
{
    return (matrix){part.where.values, part.where.row_stride, part.where.column_stride};
}

/* Copy a part of at most a block's size to a block, where its rows stay rows or become columns. */
void block_load_rows(const attention_block *block, operand_part part, float *to);
void block_load_columns(const attention_block *block, operand_part part, float *to);

/* Packs the block's queries or their result's gradient, and transposes that. Returns whether all is finite.
 */
bool block_pack_queries(const attention_block *block, int index, panel to, float *columns);

void block_move_to_queries(attention_block *block, int64_t query_block);
void block_move_to_keys(attention_block *block, int64_t key_block);
void block_pack_keys(const attention_block *block, const key_slot *to);
void block_unpack(const attention_block *block, operand_part part, panel from, const float *factors);

/* What the products are to fetch meanwhile. A tile that has whole groups takes what this block of queries
 * will write, what the next will read, and as many keys of the next group. Any other takes only the next
 * queries. */
void block_look_ahead(attention_block *block, bool has_whole_groups);

/* Adds scratch memory to that, to be fetched first. */
void block_fetch_floats(attention_block *block, const float *start, int64_t count);

/* products.c: `scores` is a block. */

/* scores = keys columns */
void multiply_into_scores(attention_block *block, float *scores, panel keys, float *columns);

/* Each query's row of `sums` gets the keys' rows times its scores. With `accumulates` it grows by that, after
 * it has taken its `shrinkage`, if that is not NULL. If the kernels are paired, the scores are the key pairs.
 */
void sum_over_keys(attention_block *block, panel sums, float *scores, panel keys, bool accumulates,
                   const float *shrinkage);

/* Each key's row of `sums` grows by the queries' rows times its scores. */
void sum_over_queries(attention_block *block, panel sums, float *scores, panel queries);

/* scores.c */

void block_take_queries(attention_block *block, int64_t query_block);

/* Returns whether these keys matter to the block's queries. If so, the result is ready for a softmax. */
bool block_take_keys(attention_block *block, int64_t key_block, const key_slot *slot, score_block *scores);

#endif
