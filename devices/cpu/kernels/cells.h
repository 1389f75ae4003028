/* The kernels of the cells of recurrent layers. */
#ifndef DEVICES_CPU_KERNELS_CELLS_H
#define DEVICES_CPU_KERNELS_CELLS_H

#include "devices/cpu/kernels/operands.h"

/* One step of a few examples. Each matrix has a row for each, of one or more blocks of adjoining units. */
typedef struct cell_step {
    cell_kind kind;
    int64_t rows, units;
    uint32_t padding; /* a bit for each row that the kernels leave alone */
    matrix sums;  /* of the products. A GRU that resets after has its candidate's recurrent one apart, last */
    matrix saved; /* for the gradient. It may be `sums`. A SimpleRNN's gradient takes its output here */
    matrix output, cell;
    matrix fed, reset_fed; /* the output before times the dropout, and that times the reset gate */
    matrix before, of_fed; /* only for gradients: the output before, and the gradient of `fed` */
} cell_step;

/* For the two gradients, `sums`, `output` and `cell` hold gradients too. The reset kernels are for a GRU that
 * resets before, and run between its two recurrent products.
 *   reset            sets the two gates in `saved`, and `reset_fed`
 *   cell             sets `saved`, and replaces the states by the next
 *   cell_gradient    sets `sums`, and replaces the states by those before, less what passes through `fed`
 *   reset_gradient   takes `of_fed` back through the reset gate, and sets its `sums` and `reset_fed` */
typedef void cell_kernel(const cell_step *step);

/* Stores `from` times `factors` in `to`, or adds it. The columns of each adjoin. */
typedef void drop_out_kernel(const matrix *to, const matrix *from, const matrix *factors, int64_t rows,
                             int64_t columns, bool adds);

#endif
