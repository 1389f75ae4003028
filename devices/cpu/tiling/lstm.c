/* Tiles of OP_LSTM and OP_LSTM_GRADIENT. Examples are independent, so a tile takes a few through all the
 * steps, and threads never wait for each other. */
#include "devices/cpu/tiling/plan.h"

enum {
    MOST_EXAMPLES = 4 * PRODUCT_ROWS,
    CACHED_KERNEL = 1 << 17, /* a larger one is slow to read, so more examples share each reading */
};

typedef struct lstm {
    int64_t examples, steps, units, tile_examples;
    int64_t depth, columns; /* of the product at each step */
    const int64_t *depth_offsets;
} lstm;

static void pack_panel(const work *at, int64_t tile)
{
    const lstm *self = at->plan->details;
    int64_t panel = at->kernels->panel;
    bool is_forward = at->plan->source->op == OP_LSTM;
    matrix from = {NULL, is_forward ? self->columns : 1, is_forward ? 1 : self->depth};
    range mine = tile_range(divide_up(self->columns, panel), at->plan->before.tiles, tile);
    for (int64_t column = mine.first * panel; column < mine.end * panel; column += panel) {
        from.values = work_floats(at, GATED_KERNEL) + column * from.column_stride;
        at->kernels->copy(&(matrix){at->shared + column * self->depth, panel, 1}, &from, self->depth,
                          smaller(panel, self->columns - column), COMBINE_NONE);
    }
}

static void multiply(const work *at, int64_t rows, const float *a, int64_t a_stride, float *c,
                     int64_t c_stride)
{
    const lstm *self = at->plan->details;
    int64_t a_rows[MOST_EXAMPLES];
    int64_t c_rows[MOST_EXAMPLES];
    for (int64_t i = 0; i < rows; i++) {
        a_rows[i] = i * a_stride;
        c_rows[i] = i * c_stride;
    }
    int64_t panel = at->kernels->panel;
    block_product block = {rows,   self->columns,       self->depth, a,     at->shared,          c,
                           a_rows, self->depth_offsets, c_rows,      panel, panel * self->depth, false,
                           NULL};
    at->kernels->multiply(&block, at->kernels->blas);
}

static range tile_examples(const lstm *self, int64_t tile)
{
    return (range){tile * self->tile_examples, smaller((tile + 1) * self->tile_examples, self->examples)};
}

/* These two are for the operands that have a vector for each step and example. */
static int64_t width_of(const work *at, int index)
{
    return at->plan->operands[index].shape.dims[2];
}

static float *vector_at(const work *at, int index, int64_t example, int64_t time)
{
    const lstm *self = at->plan->details;
    return work_floats(at, index) + (time * self->examples + example) * width_of(at, index);
}

static float *for_example(const work *at, int index, int64_t example)
{
    const lstm *self = at->plan->details;
    return work_floats(at, index) + example * self->units;
}

static float *state_before(const work *at, int states, int initial, int64_t example, int64_t time)
{
    return time ? vector_at(at, states, example, time - 1) : for_example(at, initial, example);
}

static bool is_padding(const work *at, int64_t example, int64_t time)
{
    const lstm *self = at->plan->details;
    return work_floats(at, GATED_MASK)[time * self->examples + example] == 0;
}

static void drop_out(const work *at, float *to, const float *from, int64_t example)
{
    const lstm *self = at->plan->details;
    const float *factors = for_example(at, GATED_DROPOUT, example);
    for (int64_t j = 0; j < self->units; j++)
        to[j] = from[j] * factors[j];
}

/* The processor does not foresee the next step's rows: steps lie far apart, and gradients go backward. */
static inline __attribute__((always_inline)) void prefetch_step(const work *at, int index, int64_t example,
                                                                int64_t time)
{
    work_prefetch(vector_at(at, index, example, time), width_of(at, index));
}

static void finish_step(const work *at, int64_t example, int64_t time)
{
    const lstm *self = at->plan->details;
    if (time + 1 < self->steps) {
        prefetch_step(at, GATED_PROJECTED, example, time + 1);
        for (int index = LSTM_OUTPUTS; index <= LSTM_FED; index++)
            prefetch_step(at, index, example, time + 1);
    }
    float *cell_before = state_before(at, LSTM_CELLS, LSTM_INITIAL_CELL, example, time);
    lstm_step step = {vector_at(at, LSTM_GATES, example, time), vector_at(at, LSTM_CELLS, example, time),
                      cell_before, self->units};
    float *output = vector_at(at, LSTM_OUTPUTS, example, time);
    at->kernels->lstm(&step, vector_at(at, GATED_PROJECTED, example, time), output);
    if (!is_padding(at, example, time))
        return;
    work_copy(at, step.cell, cell_before, self->units, COMBINE_NONE);
    work_copy(at, output, state_before(at, LSTM_OUTPUTS, GATED_INITIAL_OUTPUT, example, time), self->units,
              COMBINE_NONE);
}

static void forward_tile(const work *at, int64_t tile)
{
    const lstm *self = at->plan->details;
    range mine = tile_examples(self, tile);
    for (int64_t time = 0; time < self->steps; time++) {
        for (int64_t i = mine.first; i < mine.end; i++)
            drop_out(at, vector_at(at, LSTM_FED, i, time),
                     state_before(at, LSTM_OUTPUTS, GATED_INITIAL_OUTPUT, i, time), i);
        multiply(at, mine.end - mine.first, vector_at(at, LSTM_FED, mine.first, time), self->units,
                 vector_at(at, LSTM_GATES, mine.first, time), 4 * self->units);
        for (int64_t i = mine.first; i < mine.end; i++)
            finish_step(at, i, time);
    }
}

/* The gradients of the output and the cell are carried back in the place of the initial ones'. */
static void pull_back_step(const work *at, int64_t example, int64_t time)
{
    const lstm *self = at->plan->details;
    float *of_output = for_example(at, LSTM_OF_INITIAL_OUTPUT, example);
    float *of_cell = for_example(at, LSTM_OF_INITIAL_CELL, example);
    float *of_gates = vector_at(at, LSTM_OF_PROJECTED, example, time);
    work_copy(at, of_output, vector_at(at, LSTM_OF_OUTPUTS, example, time), self->units, COMBINE_SUM);
    if (plan_has_input(at->plan, LSTM_OF_CELLS))
        work_copy(at, of_cell, vector_at(at, LSTM_OF_CELLS, example, time), self->units, COMBINE_SUM);
    lstm_step step = {vector_at(at, LSTM_SAVED_GATES, example, time),
                      vector_at(at, LSTM_SAVED_CELLS, example, time),
                      state_before(at, LSTM_SAVED_CELLS, LSTM_INITIAL_CELL, example, time), self->units};
    if (is_padding(at, example, time))
        work_fill(at, of_gates, 0, 4 * self->units);
    else
        at->kernels->lstm_gradient(&step, of_gates, of_output, of_cell);
    if (time < 2)
        return;
    prefetch_step(at, LSTM_SAVED_GATES, example, time - 1);
    prefetch_step(at, LSTM_SAVED_CELLS, example, time - 2);
    for (int index = LSTM_OF_OUTPUTS; index <= LSTM_OF_PROJECTED; index++)
        if (plan_has_input(at->plan, index))
            prefetch_step(at, index, example, time - 1);
}

static void backward_tile(const work *at, int64_t tile)
{
    const lstm *self = at->plan->details;
    range mine = tile_examples(self, tile);
    int64_t count = mine.end - mine.first;
    work_fill(at, for_example(at, LSTM_OF_INITIAL_OUTPUT, mine.first), 0, count * self->units);
    work_fill(at, for_example(at, LSTM_OF_INITIAL_CELL, mine.first), 0, count * self->units);
    for (int64_t time = self->steps - 1; time >= 0; time--) {
        for (int64_t i = mine.first; i < mine.end; i++)
            pull_back_step(at, i, time);
        multiply(at, count, vector_at(at, LSTM_OF_PROJECTED, mine.first, time), 4 * self->units, at->own,
                 self->units);
        for (int64_t i = mine.first; i < mine.end; i++)
            if (!is_padding(at, i, time))
                drop_out(at, for_example(at, LSTM_OF_INITIAL_OUTPUT, i),
                         at->own + (i - mine.first) * self->units, i);
    }
}

bool plan_lstm(plan *owner)
{
    bool is_forward = owner->source->op == OP_LSTM;
    const int64_t *sequence = owner->operands[0].shape.dims;
    const int64_t *kernel = owner->operands[GATED_KERNEL].shape.dims;
    lstm self = {sequence[1], sequence[0], kernel[0], .depth = kernel[!is_forward],
                 .columns = kernel[is_forward]};
    int64_t most = kernel[0] * kernel[1] > CACHED_KERNEL ? MOST_EXAMPLES
                   : self.examples > 32                  ? PRODUCT_ROWS
                                                         : 4;
    self.tile_examples = divide_up(self.examples, round_up(divide_up(self.examples, most), 2));
    int64_t *offsets = arena_allocate(owner->memory, self.depth, sizeof *offsets);
    if (!offsets)
        return false;
    owner->kernels->enumerate(offsets, 0, 1, self.depth);
    self.depth_offsets = offsets;

    int64_t panels = divide_up(self.columns, owner->kernels->panel);
    owner->shared_size = panels * owner->kernels->panel * self.depth;
    owner->own_size = self.tile_examples * self.units;
    owner->before = (pass){pack_panel, whole_tiles(owner, panels, owner->shared_size)};
    owner->passes[0] =
        (pass){is_forward ? forward_tile : backward_tile, divide_up(self.examples, self.tile_examples)};
    return plan_keep(owner, &self, sizeof self);
}
