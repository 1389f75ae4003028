/* Products of matrices whose rows and depth each run over up to three axes of a tensor. A convolution and
 * its gradients are such products, so no window is ever copied out. */
#ifndef DEVICES_CPU_TILING_PRODUCTS_PRODUCT_H
#define DEVICES_CPU_TILING_PRODUCTS_PRODUCT_H

#include "devices/cpu/tiling/plan.h"
#include "devices/cpu/tiling/products/walk.h"

typedef enum packing {
    PACKING_NONE,   /* b is read where it lies */
    PACKING_OWN,    /* each tile packs its blocks of b */
    PACKING_SHARED, /* all of b is packed beforehand */
} packing;

/* For each batch, c(i, j) is the sum over k of a(i, k) * b(k, j). The columns of c are contiguous. */
typedef struct product {
    int64_t batches, columns;
    int64_t a_batch, b_batch, c_batch, b_column; /* strides */
    walk a_rows, a_depth, b_depth, c_rows;
    mr_dtype b_dtype; /* if it is narrow, b is a plain matrix that is widened while it is packed */

    /* Set by planning. */
    int64_t rows, depth;
    int64_t block_depth, strip_rows, panel;
    int64_t row_unit, column_unit; /* at which tiles may start */
    int64_t row_tiles, column_tiles, depth_tiles, tiles;
    packing packing;
    bool is_transposed;              /* a's depth is not contiguous */
    bool copies_b;                   /* the kernel packs it as it multiplies */
    int64_t packed_a, packed_b;      /* where, in the tile's own scratch memory or in the shared */
    int64_t surveys;                 /* where those of the panels lie in the shared scratch memory */
    int64_t own_result, own_columns; /* where a result lies that only an epilogue reads; 0 columns for none */
    int64_t partials;                /* where those of one part lie in the staging memory */
    int64_t packing_tiles;           /* for PACKING_SHARED */
    int64_t packing_slices;          /* of a block's depth, where blocks are too few for those tiles */
    bool is_large;                   /* enough to be worth prefetching */
    bool fetches_a;                  /* the kernel does, a few rows ahead */
    bool is_inner;                   /* it takes the inner_kernels */
    bool is_paired;                  /* the operands are bfloat16, and the depth counts pairs: see pairs.c */
    bool zips_a, zips_b;             /* an operand's pairs are made while it is packed */
} product;

/* product.c */

/* Chooses the tiles and asks for their scratch memory, for a product whose b is the same in all parts of a
 * chain, and whose depth is not cut. The plan's `before` must then call product_pack_tile for each of the
 * `packing_tiles`, if there are any. */
void product_plan_with_weights(product *self, plan *owner);

/* A product of a plan's first two operands into its whole output, through partial sums where the depth is cut
 * or goes on through the parts of a chain. The plan's details must start with the product. */
void product_plan_whole(product *self, plan *owner);
void product_run_whole(const work *at, int64_t tile, float *a, float *b);

/* blocks.c */

/* Cuts of the depth write their results `cut_stride` apart. */
void product_run_tile(const product *self, const work *at, int64_t tile, float *const operands[3],
                      int64_t cut_stride, bool accumulates);

/* packing.c */

/* Some of a product's multiplications. */
typedef struct product_region {
    int64_t batch;
    range rows, columns, depth;
} product_region;

enum {
    STRIP_ROWS = 16 * PRODUCT_ROWS, /* the most of a that are packed at once */
    STRIP_PANEL = LINE_FLOATS,      /* the rows in each of their panels */
    PACKED_COLUMNS = 256,           /* the most of a tile */
};

/* These take the whole operand. */
void product_pack_a(const product *self, const work *at, float *to, const float *a, product_region strip);
void product_pack_b(const product *self, const work *at, float *to, const float *b, product_region block);

/* Where a block lies under PACKING_SHARED. */
float *product_shared_block(const product *self, const work *at, product_region block);

/* That of the block's first panel, which the others' follow. */
panel_survey *product_survey(const product *self, const work *at, product_region block);

/* Of a column at the block's depth: that of the first even panel among all of b's, or 0. */
float product_typical_size(const product *self, const work *at, product_region block);

void product_pack_tile(const product *self, const work *at, int64_t tile, const float *b);

/* thin.c: OP_MATMUL with a few rows, for which packing would not pay. */

bool thin_suits(const plan *owner);
void thin_plan(plan *owner);

/* pairs.c */

/* For operands of bfloat16: restates the product in pairs. */
void pairs_plan(product *self, const plan *owner);

#endif
