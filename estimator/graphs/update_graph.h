/* The graph of one update: the optimizer's step, the commit of the moving weights, and the finite checks. */
#ifndef ESTIMATOR_GRAPHS_UPDATE_GRAPH_H
#define ESTIMATOR_GRAPHS_UPDATE_GRAPH_H

#include "estimator/graphs/setup.h"
#include "estimator/sparse/tables.h"

typedef struct update_controls {
    float iterations, rate; /* as in struct update */
    float scale;            /* with accumulation: what to multiply the gradients by */
    float row_scale;        /* the same for the rows that the host has added up */
    float squares;          /* with stages: the sum of what each device's `measure` gave */
} update_controls;

/* An update's result. The two checks are 0 if all is finite, else NaN. */
enum {
    UPDATE_WEIGHTS_CHECK,
    UPDATE_MOVING_CHECK,
    UPDATE_RATE,
    UPDATE_SKIPPED, /* 1 after an overflow under loss scaling, else 0 */
    UPDATE_RESULT_SIZE
};

/* Each takes update_controls as its feed. `rows` has the place in SPACE_ROWS of each sparse table's gradient.
 * The result of the second is one number. */
bool update_graph_build(const graph_setup *setup, const state_layout *layout, const row_block *rows,
                        graph *g);
bool measure_graph_build(const graph_setup *setup, const state_layout *layout, const row_block *rows,
                         graph *g);

#endif
