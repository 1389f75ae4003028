/* The inner loops of attention, which takes its queries and keys a block at a time. Each instruction set has
 * a table of them. That for bfloat16 instructions is paired: its products take two values in each float. */
#ifndef DEVICES_CPU_KERNELS_ATTENTION_H
#define DEVICES_CPU_KERNELS_ATTENTION_H

#include "devices/cpu/kernels/kernels.h"

enum {
    ATTENTION_BLOCK = 64,
    TRIANGLE_STEP = MOST_LANES,
};

/* attention/panels.c: a panel is scratch memory with ATTENTION_BLOCK rows of `pitch` floats, which is a
 * multiple of MOST_LANES. */

/* At most ATTENTION_BLOCK rows of an operand, in the operand's own type. */
typedef struct operand_part {
    packed_matrix where;
    mr_dtype dtype;
    int64_t rows, columns;
} operand_part;

/* Copies a part to a panel, and returns whether all of it is finite. A paired panel has it twice: its first
 * half pairs neighbouring columns, in rows of pitch / 2, and its second half pairs neighbouring rows. */
typedef bool pack_kernel(float *panel, int64_t pitch, const operand_part *part);

/* Copies floats back to a part whose rows are contiguous, times a factor for each row unless that is NULL. */
typedef void unpack_kernel(const operand_part *part, const float *panel, int64_t pitch, const float *factors);

/* c = a b, or with `accumulates` c += a b. All are scratch memory, since rows and columns are rounded up to
 * whole tiles. The rows of b and c are contiguous, and so are a's rows or its columns. */
typedef struct panel_product {
    matrix c, a, b;
    int64_t rows, depth, columns;
    bool accumulates;
    const float *shrinkage; /* NULL, or a factor for each row of c, which it takes before it grows */
    lookahead *ahead;       /* of which it fetches whole rows, and never `then` */
} panel_product;

typedef void panel_product_kernel(const panel_product *product, blas_product *blas);

/* attention/scores.c: a block of scores has a row for each key and a column for each query, so that a softmax
 * never sums across a vector. All rows are ATTENTION_BLOCK long, and what lies past the queries means
 * nothing. */

typedef struct mask_block {
    int64_t keys, queries;
    const float *key_mask, *query_mask;
    const float *mask; /* a block, or NULL */
    int64_t reach;     /* query j sees the keys up to j + reach */
} mask_block;

/* Sets a block to what all the masks allow, and counts that for each query. */
typedef void allow_kernel(const mask_block *masks, float *allowed, float *counts);

typedef struct score_block {
    int64_t keys, queries;
    bool is_triangular; /* each TRIANGLE_STEP queries leave alone the keys after their last */
    const attention_settings *settings;
    float *products;             /* of keys and queries */
    float *key_pairs;            /* a block for the paired kernels, with a row for every two keys */
    const float *bias, *allowed; /* blocks, or NULL */
    const float *fills;          /* for each query: replaces a score that is not allowed, or is its penalty */
    const float *random_key;     /* NULL for no dropout */
    uint32_t stream, first_position, query_step;
} score_block;

/* A step of a running softmax, whose weights are not yet divided by their sums. The weights, after dropout,
 * replace the products or go to the key pairs. It updates each query's maximum and sum, and gives the factor
 * by which its earlier weights shrink. */
typedef void softmax_kernel(const score_block *block, float *maxima, float *sums, float *shrinkage);

/* What is known of each query once its softmax is whole. See ATTENTION_MAXIMA and ATTENTION_DELTAS. */
typedef struct softmax_summary {
    const float *maxima, *factors, *deltas;
} softmax_summary;

/* Replaces the products by the weights, and a block of the weights' gradients by those of the scores, times
 * `scale`. The paired kernel leaves both in pairs of queries, and the gradients in the key pairs too. */
typedef void softmax_gradient_kernel(const score_block *block, const softmax_summary *known, float *gradients,
                                     float scale);

typedef struct attention_kernels {
    bool is_paired;
    pack_kernel *pack;
    unpack_kernel *unpack;
    panel_product_kernel *multiply;
    allow_kernel *allow;
    softmax_kernel *softmax;
    softmax_gradient_kernel *softmax_gradient;
} attention_kernels;

#endif
