/* What the tiles of OP_RECURRENT and of its gradient share.
 *
 * Examples are independent, so a tile takes a few through all the steps, and threads never wait for each
 * other. The steps go in blocks. The products that need no step before, which are the input's and the
 * gradients of the weights and the inputs, are taken for a whole block while it is in cache. Then each tile
 * has partial sums for the weights. Where those would cost too much, the gradient defers these products to a
 * pass of their own, and all the steps are one block. */
#ifndef DEVICES_CPU_TILING_RECURRENT_RECURRENT_H
#define DEVICES_CPU_TILING_RECURRENT_RECURRENT_H

#include "devices/cpu/tiling/plan.h"

enum {
    INPUT_PRODUCT,
    RECURRENT_PRODUCT,
    CANDIDATE_PRODUCT, /* a GRU's, which is not part of the one before */
    MOST_PRODUCTS,
    MOST_FETCHED = 4, /* operands of a step */
};

/* A product with some columns of a kernel. A bias is one more row of that, whose factor is 1. */
typedef struct layer_product {
    int kernel, bias; /* operands */
    int64_t rows;     /* without the bias */
    bool has_bias;
    int64_t first_column, columns;
    int64_t factors, sums; /* where its left side and its result lie in a record */
    int64_t packed;        /* and the weights in the staging memory */
} layer_product;

typedef struct recurrent {
    cell_kind cell;
    int64_t steps, examples, features, units;
    int64_t width; /* of the kernels */
    bool defers;
    int64_t most_examples; /* that go through the steps together */
    int64_t block_steps;
    /* A tile's own memory has STATE_COUNT vectors for each example, and then a record for each step of a
     * block and each example. If the layer defers, the records start the staging memory instead. */
    int64_t state_size, record_size;
    int64_t of_inputs; /* where their gradient lies in a record */
    layer_product products[MOST_PRODUCTS];
    int product_count;
} recurrent;

typedef enum state {
    STATE_OUTPUT,
    STATE_CELL,
    STATE_INITIAL_OUTPUT, /* these two only for the gradient */
    STATE_OF_FED,
    STATE_COUNT,
} state;

/* Some examples on their way through the steps. */
typedef struct sweep {
    const work *at;
    const recurrent *layer;
    int64_t tile, first, count;
    float *records;
    int64_t step_records; /* how many lie between those of one example */
    stretch wanted[MOST_FETCHED];
    lookahead ahead; /* within `wanted` */
} sweep;

/* plan.c */

/* Plans the packing of the weights as the first pass, and `run` as the second. */
bool recurrent_plan(plan *owner, void (*run)(const work *at, int64_t tile));

/* products.c */

/* A right side, as block_product takes it. */
typedef struct panels {
    const float *values;
    int64_t step, panel_stride;
} panels;

typedef struct product_shape {
    int64_t rows, columns, depth;
} product_shape;

/* The first pass. For the gradient it transposes the weights, and leaves out the biases. */
void recurrent_pack(const work *at, int64_t tile);

/* The shape of the packed weights, with no rows. */
product_shape recurrent_packed_shape(const plan *owner, const layer_product *product);

/* c gets, or grows by, a times b. */
void sweep_multiply(sweep *self, matrix c, matrix a, panels b, product_shape shape, bool accumulates);
void sweep_multiply_packed(sweep *self, matrix c, matrix a, const layer_product *b, int64_t rows,
                           bool accumulates);

/* sweep.c */

/* Calls `run` for the examples of a tile, a few at a time. It is told whether others came before. */
void sweep_tile(const work *at, int64_t tile, void (*run)(sweep *self, bool is_first));

/* Starts a sweep of a range of examples. */
void sweep_begin(sweep *self, const work *at, int64_t tile, range examples);

static inline bool sweep_has(const sweep *self, int index)
{
    return plan_has_input(self->at->plan, index);
}

/* The examples' rows in an operand that has some for each step, and in one that has not. */
matrix sweep_step_rows(const sweep *self, int index, int64_t time);
matrix sweep_rows(const sweep *self, int index);

/* Their states, and a part of their records from a step of the block on. */
matrix sweep_state(const sweep *self, state which);
matrix sweep_records(const sweep *self, int64_t step, int64_t part);

/* Copy between an operand and a state. An absent operand gives zeros, and takes nothing. */
void sweep_load_state(const sweep *self, state to, int index);
void sweep_store_state(const sweep *self, int index, state from);

/* Stores or adds the left side of a product, or its gradient, times that product's dropout. */
void sweep_drop_out(const sweep *self, int product, matrix to, matrix from, combine how);

/* Puts the inputs at a time into the records of a step. */
void sweep_load_inputs(const sweep *self, int64_t step, int64_t time);

/* All but `saved` and `before`. */
cell_step sweep_cell_step(const sweep *self, int64_t step, int64_t time);

/* Has the next products fetch an operand's rows, if it has any at that time. The processor does not foresee
 * them: steps lie far apart, and gradients go backward. */
void sweep_fetch(sweep *self, int index, int64_t time);

/* Drops what the products have left. */
void sweep_forget_fetches(sweep *self);

#endif
