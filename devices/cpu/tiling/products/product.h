/* Products of matrices whose rows and depth each run over up to three axes of a tensor. A convolution and
 * its gradients are such products, so no window is ever copied out. */
#ifndef DEVICES_CPU_TILING_PRODUCTS_PRODUCT_H
#define DEVICES_CPU_TILING_PRODUCTS_PRODUCT_H

#include "devices/cpu/tiling/plan.h"
#include "devices/cpu/tiling/products/walk.h"

enum {
    MOST_DEPTH = 256, /* of a block */
};

/* For each batch, c(i, j) is the sum over k of a(i, k) * b(k, j). The columns of c are contiguous. */
typedef struct product {
    int64_t batches, columns;
    int64_t a_batch, b_batch, c_batch, b_column; /* strides */
    walk a_rows, a_depth, b_depth, c_rows;

    /* Set by product_plan. */
    int64_t rows, depth;
    int64_t tile_rows, tile_columns, tile_depth, block_depth;
    int64_t row_tiles, column_tiles, depth_tiles, tiles;
    bool packs, packs_a; /* whether blocks of b, and of a, are copied before use */
    bool is_large;       /* enough to be worth prefetching */
    bool is_paired;      /* the operands are bfloat16, and the depth counts pairs: see pairs.c */
    bool zips_a, zips_b; /* an operand's pairs are made while it is packed */
} product;

/* Chooses the tiles and asks for their scratch memory. The depth is cut only if `may_cut_depth`. */
void product_plan(product *self, plan *owner, bool may_cut_depth);

/* Cuts of the depth write their results `cut_stride` apart. */
void product_run_tile(const product *self, const work *at, int64_t tile, float *const operands[3],
                      int64_t cut_stride, bool accumulates);

/* A product into a plan's whole output, through partial sums where its depth is cut or goes on through the
 * parts of a chain. The plan's details must start with the product. */
void product_plan_whole(product *self, plan *owner, bool sums_parts);
void product_run_whole(const work *at, int64_t tile, float *a, float *b);

/* pairs.c */

/* For operands of bfloat16: restates the product in pairs. */
void pairs_plan(product *self, const plan *owner);

/* An operand whose pairs have to be made. Its depth runs down, and its rows or columns across. */
typedef struct unpaired {
    const uint16_t *values;
    const walk *depth, *across;
} unpaired;

/* Packs the pairs of a range of the depth, `to_step` floats apart. */
void pairs_zip(const work *at, float *to, int64_t to_step, unpaired from, range pairs, range across);

#endif
