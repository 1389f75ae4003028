/* The plan of an OP_MAP or an OP_REDUCE, which runs in spans, row by row or by channels. */
#ifndef DEVICES_CPU_TILING_EXPRESSIONS_EXPRESSION_H
#define DEVICES_CPU_TILING_EXPRESSIONS_EXPRESSION_H

#include "devices/cpu/tiling/expressions/actions.h"

#include <math.h>

enum {
    MOST_ADDRESSES = MOST_OPERANDS + 2 * MOST_STEPS,
    MOST_SUMMED = 256, /* blocks that are added one by one, which bounds the rounding error */
};

typedef struct route {
    access access;
    int64_t buffer; /* where it is copied, repeated or summed, in the tile's scratch memory */
    int64_t
        partials; /* of a combined output: in the shared scratch memory if tiles overlap, else the staging */
} route;

typedef struct channel_match channel_match;

typedef struct expression {
    script script;
    route *routes;
    mr_shape shape;
    int operand_count;
    int64_t size, width, tile_size;
    bool is_by_rows;
    const channel_match *channels; /* if it needs no machine; it is then cut by rows too */
    int result;                    /* in an epilogue, the input that the product gives */

    /* In spans. */
    int64_t period, repeated_size;
    bool copies_inputs, copies_outputs;

    /* Combined outputs are first gathered in contiguous partial results. */
    mr_shape kept;
    int64_t kept_size, kept_strides[MR_MAX_RANK];
    int64_t partial_count; /* of each group */
    bool tiles_overlap;    /* whether each tile needs a partial result of its own */
} expression;

static inline float identity_of(combine how)
{
    return how == COMBINE_SUM ? 0 : -INFINITY;
}

static inline float *partial_result(const work *at, int index, int64_t number)
{
    const expression *self = at->plan->details;
    int64_t start = self->routes[index].partials;
    return self->tiles_overlap
               ? at->shared + start + (at->group * self->partial_count + number) * self->kept_size
               : at->staging + start;
}

/* Sets the addresses that follow the operands'. */
static inline void address_constants_and_temporaries(const work *at, void **addresses)
{
    const expression *self = at->plan->details;
    void **next = addresses + self->operand_count;
    for (size_t i = 0; i < self->script.constants.count; i++)
        *next++ = &self->script.constants.items[i];
    for (int i = 0; i < self->script.temporaries; i++)
        *next++ = at->own + i * at->kernels->block;
}

/* expression.c */

expression expression_describe(const plan *owner);

/* Writes the script, if it needs the machine, and gives each operand its scratch memory. */
bool expression_plan_routes(expression *self, plan *owner);

void expression_clear_partials(const work *at, int64_t partial, range kept);

/* spans.c */

/* Values that are not contiguous. */
typedef struct scattered {
    void *values;
    const mr_shape *shape;
    const int64_t *strides;
    int64_t bytes; /* of each */
} scattered;

/* Copies some of their positions to a contiguous buffer, or back. */
void expression_transfer(const work *at, scattered far, void *buffer, range positions, bool stores,
                         combine how);

void spans_plan(expression *self, const plan *owner);
access spans_access(const expression *self, const operand *given, bool is_input);
int64_t spans_buffer_size(const expression *self, access way);
void spans_run(const work *at, range positions, int64_t partial);

/* by_channels.c */

/* Sets `channels` if it can. Fails only if memory runs out. */
bool channels_plan(expression *self, plan *owner);
void channels_run(const work *at, range rows, int64_t partial);

/* From a row on. Its sums and products are the outputs themselves. */
channel_formula channels_formula(const work *at, int64_t row);

/* Whether `activation` is only a normalization and a ReLU, and `gradient` only takes `upstream` back through
 * that ReLU, and sums what the normalization needs. All their matrices are then contiguous, and what
 * both read lies outside the part, whose places change hands. */
bool channels_pull_back(const plan *activation, const plan *gradient, const operand *upstream);

/* by_rows.c */

bool rows_are_possible(const expression *self, const plan *owner);
access rows_access(const operand *given);
int64_t rows_buffer_size(const operand *given);

/* Rows count through all the axes but the last. */
typedef struct row_part {
    range rows, columns;
    int64_t partial;
    const matrix *result; /* of an epilogue's product, from this part on. Such a part has few rows */
} row_part;

void rows_run(const work *at, row_part part);

#endif
