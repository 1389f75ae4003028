/* What the tiles of attention and its gradients share.
 *
 * A tile takes a block of one head's queries through the keys, a block at a time. Scratch matrices have a
 * column for each query, like the scores, so keys and values enter the products as they lie. */
#ifndef DEVICES_CPU_TILING_ATTENTION_ATTENTION_H
#define DEVICES_CPU_TILING_ATTENTION_ATTENTION_H

#include "devices/cpu/tiling/plan.h"

typedef struct attention {
    int64_t examples, heads, groups, queries, keys, width, value_width;
    int64_t query_blocks, key_blocks;
    int64_t pitch;  /* the length of a scratch row that holds either width, or a block's row */
    int64_t reach;  /* query i sees the keys up to i + reach */
    bool has_masks; /* besides the causal one */
    bool is_paired; /* products take bfloat16 */
    int64_t splits; /* of the gradient: how many tiles share a group's keys */
} attention;

/* A tile's scratch memory starts with these, and goes on with the panels. */
typedef struct attention_scratch {
    float products[ATTENTION_BLOCK * ATTENTION_BLOCK], gradients[ATTENTION_BLOCK * ATTENTION_BLOCK];
    float bias[ATTENTION_BLOCK * ATTENTION_BLOCK], allowed[ATTENTION_BLOCK * ATTENTION_BLOCK];
    float query_mask[ATTENTION_BLOCK], key_mask[ATTENTION_BLOCK], counts[ATTENTION_BLOCK],
        fills[ATTENTION_BLOCK];
    float maxima[ATTENTION_BLOCK], factors[ATTENTION_BLOCK], deltas[ATTENTION_BLOCK];
} attention_scratch;

/* Each has room for ATTENTION_BLOCK x pitch values. */
typedef enum panel {
    PANEL_QUERY_COLUMNS,
    PANEL_QUERY_ROWS,
    PANEL_UPSTREAM_COLUMNS, /* the result's gradient */
    PANEL_UPSTREAM_ROWS,
    PANEL_KEYS,
    PANEL_VALUES,
    PANEL_SUMS, /* the result, or the queries' gradient */
    PANEL_WIDENED,
    PANEL_LEFT_PAIRS,
    PANEL_RIGHT_PAIRS,
    PANEL_OFFSETS,
    PANEL_COUNT,
} panel;

/* Where a tile is. */
typedef struct attention_block {
    const work *at;
    const attention *sizes;
    attention_scratch *scratch;
    int64_t example, head, group;
    int64_t first_query, queries, first_key, keys;
    bool is_finite;  /* the group's operands, so that a weight of 0 adds nothing */
    bool may_skip;   /* keys that none of these queries sees */
    bool has_scores; /* that matter: else the masks replace them all */
    bool is_masked;  /* some of them */
    matrix key_rows;
} attention_block;

static inline matrix transposed(matrix x)
{
    return (matrix){x.values, x.column_stride, x.row_stride};
}

static inline matrix as_block(float *values)
{
    return (matrix){values, ATTENTION_BLOCK, 1};
}

/* operands.c */

/* Without its queries and keys. `head` counts through all the examples. */
attention_block block_at(const work *at, int64_t head);

/* A panel with a row for each position, or with a column for each. */
matrix panel_rows(const attention_block *block, panel which);
matrix panel_columns(const attention_block *block, panel which);

/* The block's part of an operand, in the operand's own type: queries x keys for one that is shaped like the
 * scores, and else positions x width. */
typedef struct operand_part {
    packed_matrix where;
    mr_dtype dtype;
    int64_t rows, columns;
} operand_part;
operand_part part_by_query(const attention_block *block, int index);
operand_part part_by_key(const attention_block *block, int index);
operand_part part_by_score(const attention_block *block, int index);

static inline matrix part_floats(operand_part part)
{
    return (matrix){part.where.values, part.where.row_stride, part.where.column_stride};
}

/* Copy a part to or from floats in scratch memory, where its rows stay rows or become a block's columns. */
void block_load_rows(const attention_block *block, operand_part part, matrix to);
void block_load_columns(const attention_block *block, operand_part part, float *to);
void block_store_columns(const attention_block *block, operand_part part, float *from);

/* The block's keys or values as floats: where they lie, or else in their panel. */
matrix block_rows(const attention_block *block, int index);

/* c = a b, or with `accumulates` c += a b. `b` is scratch memory, and its rows and those of c are contiguous.
 */
typedef struct matrix_product {
    matrix c, a, b;
    int64_t rows, depth, columns;
    bool accumulates;
} matrix_product;
void block_multiply(const attention_block *block, matrix_product product);

/* scores.c */

/* Also plans the first pass, and the scratch memory: staging starts with a float for each group. */
attention attention_plan(plan *owner);

void block_take_queries(attention_block *block, int64_t query_block);

/* Returns whether these keys matter to the block's queries. If so, the result is ready for a softmax. */
bool block_take_keys(attention_block *block, int64_t key_block, score_block *scores);

#endif
