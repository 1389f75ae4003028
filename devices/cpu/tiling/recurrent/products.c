/* The products of a recurrent layer, whose weights are packed once for all the steps. */
#include "devices/cpu/tiling/recurrent/recurrent.h"

/* Of a block, whose right side stays in the second-level cache. */
enum {
    MOST_ROWS = 32 * PRODUCT_ROWS,
    MOST_COLUMNS = 256,
    MOST_SUMMED_DEPTH = 272,
};

product_shape recurrent_packed_shape(const plan *owner, const layer_product *product)
{
    if (owner->source->op == OP_RECURRENT)
        return (product_shape){0, product->columns, product->rows + product->has_bias};
    bool is_needed = product->kernel == RECURRENT_KERNEL || plan_has_input(owner, RECURRENT_OF_INPUTS);
    return (product_shape){0, is_needed ? product->rows : 0, product->columns};
}

/* Some rows of the packed weights, from a matrix that starts at the first of those. */
static void pack_rows(const work *at, const layer_product *product, range rows, matrix from)
{
    product_shape shape = recurrent_packed_shape(at->plan, product);
    int64_t panel = at->kernels->panel;
    for (int64_t column = 0; column < shape.columns; column += panel) {
        matrix to = {at->staging + product->packed + column * shape.depth + rows.first * panel, panel, 1};
        at->kernels->copy(&to, &from, range_size(rows), smaller(panel, shape.columns - column), COMBINE_NONE);
        from.values += column + panel < shape.columns ? panel * from.column_stride : 0;
    }
}

static void pack_product(const work *at, const layer_product *product, int64_t tile)
{
    bool is_forward = at->plan->source->op == OP_RECURRENT;
    const int64_t *strides = at->plan->operands[product->kernel].strides;
    matrix from = {work_floats(at, product->kernel) + product->first_column * strides[1],
                   strides[!is_forward], strides[is_forward]};
    int64_t depth = is_forward ? product->rows : product->columns;
    range mine = tile_range_in_units(depth, LINE_FLOATS, at->plan->passes[0].tiles, tile);
    from.values += mine.first * from.row_stride;
    pack_rows(at, product, mine, from);
    if (is_forward && product->has_bias && tile == 0) {
        int64_t stride = at->plan->operands[product->bias].strides[0];
        pack_rows(at, product, (range){depth, depth + 1},
                  (matrix){work_floats(at, product->bias) + product->first_column * stride, 0, stride});
    }
}

void recurrent_pack(const work *at, int64_t tile)
{
    const recurrent *layer = at->plan->details;
    for (int i = 0; i < layer->product_count; i++)
        pack_product(at, &layer->products[i], tile);
}

/* Takes a block whose sides start at column 0 through all the columns. */
static void multiply_columns(const kernel_set *kernels, const block_product *whole)
{
    for (int64_t column = 0; column < whole->columns; column += MOST_COLUMNS) {
        block_product block = *whole;
        block.columns = smaller(MOST_COLUMNS, whole->columns - column);
        block.b += column / kernels->panel * block.b_panel;
        block.c += column;
        kernels->multiply(&block, kernels->blas);
    }
}

void sweep_multiply(sweep *self, matrix c, matrix a, panels b, product_shape shape, bool accumulates)
{
    const kernel_set *kernels = self->at->kernels;
    int64_t a_rows[MOST_ROWS];
    int64_t c_rows[MOST_ROWS];
    int64_t a_depth[MOST_SUMMED_DEPTH];
    int64_t piece = shape.depth <= MOST_SUMMED_DEPTH
                        ? shape.depth
                        : divide_up(shape.depth, divide_up(shape.depth, MOST_SUMMED_DEPTH));
    kernels->enumerate(a_depth, 0, a.column_stride, piece);
    for (int64_t row = 0; row < shape.rows; row += MOST_ROWS) {
        int64_t rows = smaller(MOST_ROWS, shape.rows - row);
        kernels->enumerate(a_rows, row * a.row_stride, a.row_stride, rows);
        kernels->enumerate(c_rows, row * c.row_stride, c.row_stride, rows);
        for (int64_t k = 0; k < shape.depth; k += piece) {
            block_product block = {
                .rows = rows,
                .columns = shape.columns,
                .depth = smaller(piece, shape.depth - k),
                .a = a.values + k * a.column_stride,
                .b = b.values + k * b.step,
                .c = c.values,
                .a_rows = a_rows,
                .a_depth = a_depth,
                .c_rows = c_rows,
                .b_step = b.step,
                .b_panel = b.panel_stride,
                .accumulates = accumulates || k > 0,
                .ahead = &self->ahead,
            };
            multiply_columns(kernels, &block);
        }
    }
}

void sweep_multiply_packed(sweep *self, matrix c, matrix a, const layer_product *b, int64_t rows,
                           bool accumulates)
{
    product_shape shape = recurrent_packed_shape(self->at->plan, b);
    shape.rows = rows;
    int64_t panel = self->at->kernels->panel;
    sweep_multiply(self, c, a, (panels){self->at->staging + b->packed, panel, panel * shape.depth}, shape,
                   accumulates);
}
