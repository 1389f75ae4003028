/* The portable product: gathers pieces of a block, and gives them to OpenBLAS. */
#include "devices/cpu/kernels/set.h"

#include <stdalign.h>

enum {
    PIECE_ROWS = 64,
    PIECE_DEPTH = 128,
    PANEL = PANEL_VECTORS * LANES,
};

static void multiply_piece(const block_product *block, blas_product *blas, int64_t row, int64_t column)
{
    alignas(64) float a[PIECE_ROWS][PIECE_DEPTH];
    alignas(64) float c[PIECE_ROWS][PANEL];
    int rows = (int)smaller(block->rows - row, PIECE_ROWS);
    int columns = (int)smaller(block->columns - column, PANEL);
    memset(c, 0, rows * sizeof c[0]);
    for (int64_t first = 0; first < block->depth; first += PIECE_DEPTH) {
        int depth = (int)smaller(block->depth - first, PIECE_DEPTH);
        for (int i = 0; i < rows; i++)
            for (int k = 0; k < depth; k++)
                a[i][k] = block->a[block->a_rows[row + i] + block->a_depth[first + k]];
        const float *b = block->b + column / PANEL * block->b_panel + first * block->b_step;
        blas(BLAS_ROW_MAJOR, BLAS_AS_IT_IS, BLAS_AS_IT_IS, rows, columns, depth, 1, a[0], PIECE_DEPTH, b,
             (int)block->b_step, 1, c[0], PANEL);
    }
    for (int i = 0; i < rows; i++) {
        matrix to = {block->c + block->c_rows[row + i] + column, 0, 1};
        kernels_portable.copy(&to, &(matrix){c[i], 0, 1}, 1, columns,
                              block->accumulates ? COMBINE_SUM : COMBINE_NONE);
    }
}

void KERNEL(multiply)(const block_product *block, blas_product *blas)
{
    for (int64_t row = 0; row < block->rows; row += PIECE_ROWS)
        for (int64_t column = 0; column < block->columns; column += PANEL)
            multiply_piece(block, blas, row, column);
}
