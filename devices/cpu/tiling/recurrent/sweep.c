/* Sweeps: the few examples that go through a recurrent layer together, and the rows that are theirs. */
#include "devices/cpu/tiling/recurrent/recurrent.h"

matrix sweep_step_rows(const sweep *self, int index, int64_t time)
{
    const int64_t *strides = self->at->plan->operands[index].strides;
    return (matrix){work_floats(self->at, index) + time * strides[0] + self->first * strides[1], strides[1],
                    strides[2]};
}

matrix sweep_rows(const sweep *self, int index)
{
    const int64_t *strides = self->at->plan->operands[index].strides;
    return (matrix){work_floats(self->at, index) + self->first * strides[0], strides[0], strides[1]};
}

matrix sweep_state(const sweep *self, state which)
{
    const recurrent *layer = self->layer;
    return (matrix){self->at->own + which * layer->most_examples * layer->state_size, layer->state_size, 1};
}

matrix sweep_records(const sweep *self, int64_t step, int64_t part)
{
    int64_t size = self->layer->record_size;
    return (matrix){self->records + step * self->step_records * size + part, size, 1};
}

static void copy_units(const sweep *self, matrix to, matrix from)
{
    self->at->kernels->copy(&to, &from, self->count, self->layer->units, COMBINE_NONE);
}

void sweep_load_state(const sweep *self, state to, int index)
{
    if (sweep_has(self, index))
        copy_units(self, sweep_state(self, to), sweep_rows(self, index));
    else
        work_clear(self->at, sweep_state(self, to), self->count, self->layer->units);
}

void sweep_store_state(const sweep *self, int index, state from)
{
    if (sweep_has(self, index))
        copy_units(self, sweep_rows(self, index), sweep_state(self, from));
}

void sweep_drop_out(const sweep *self, int product, matrix to, matrix from, combine how)
{
    int dropout = product == INPUT_PRODUCT ? RECURRENT_INPUT_DROPOUT : RECURRENT_DROPOUT;
    int64_t columns = self->layer->products[product].rows;
    if (!sweep_has(self, dropout)) {
        self->at->kernels->copy(&to, &from, self->count, columns, how);
        return;
    }
    matrix factors = sweep_rows(self, dropout);
    self->at->kernels->drop_out(&to, &from, &factors, self->count, columns, how == COMBINE_SUM);
}

void sweep_load_inputs(const sweep *self, int64_t step, int64_t time)
{
    matrix to = sweep_records(self, step, self->layer->products[INPUT_PRODUCT].factors);
    matrix from = sweep_step_rows(self, RECURRENT_INPUTS, time);
    if (from.column_stride != 1) {
        self->at->kernels->copy(&to, &from, self->count, self->layer->features, COMBINE_NONE);
        from = to;
    }
    sweep_drop_out(self, INPUT_PRODUCT, to, from, COMBINE_NONE);
}

static uint32_t padding_at(const sweep *self, int64_t time)
{
    if (!sweep_has(self, RECURRENT_MASK))
        return 0;
    matrix mask = sweep_step_rows(self, RECURRENT_MASK, time);
    uint32_t padding = 0;
    for (int64_t i = 0; i < self->count; i++)
        padding |= (uint32_t)(mask.values[i * mask.row_stride] == 0) << i;
    return padding;
}

cell_step sweep_cell_step(const sweep *self, int64_t step, int64_t time)
{
    const recurrent *layer = self->layer;
    return (cell_step){
        .kind = layer->cell,
        .rows = self->count,
        .units = layer->units,
        .padding = padding_at(self, time),
        .sums = sweep_records(self, step, 0),
        .output = sweep_state(self, STATE_OUTPUT),
        .cell = sweep_state(self, STATE_CELL),
        .fed = sweep_records(self, step, layer->products[RECURRENT_PRODUCT].factors),
        .reset_fed = sweep_records(self, step, layer->products[layer->product_count - 1].factors),
        .of_fed = sweep_state(self, STATE_OF_FED),
    };
}

void sweep_fetch(sweep *self, int index, int64_t time)
{
    if (!sweep_has(self, index) || time < 0 || time >= self->layer->steps)
        return;
    matrix rows = sweep_step_rows(self, index, time);
    if (rows.column_stride != 1)
        return;
    int64_t bytes = self->at->plan->operands[index].shape.dims[2] * (int64_t)sizeof(float);
    int64_t stride = rows.row_stride * (int64_t)sizeof(float);
    const char *start = (const char *)rows.values;
    *self->ahead.end++ = stride == bytes ? (stretch){start, .bytes = self->count * bytes}
                                         : (stretch){start, bytes, self->count - 1, stride};
}

void sweep_forget_fetches(sweep *self)
{
    self->ahead = (lookahead){self->wanted, .end = self->wanted};
}

void sweep_begin(sweep *self, const work *at, int64_t tile, range examples)
{
    const recurrent *layer = at->plan->details;
    *self = (sweep){at, layer, tile, examples.first, .count = range_size(examples)};
    self->records = layer->defers ? at->staging + self->first * layer->record_size
                                  : sweep_state(self, STATE_COUNT).values;
    self->step_records = layer->defers ? layer->examples : self->count;
    sweep_forget_fetches(self);
}

/* The factors of a bias. Nothing else writes there. */
static void write_ones(const sweep *self, const layer_product *product)
{
    for (int64_t step = 0; product->has_bias && step < self->layer->block_steps; step++) {
        matrix ones = sweep_records(self, step, product->factors + product->rows);
        for (int64_t i = 0; i < self->count; i++)
            ones.values[i * ones.row_stride] = 1;
    }
}

void sweep_tile(const work *at, int64_t tile, void (*run)(sweep *self, bool is_first))
{
    const recurrent *layer = at->plan->details;
    range mine = tile_range(layer->examples, at->plan->passes[1].tiles, tile);
    for (int64_t first = mine.first; first < mine.end; first += layer->most_examples) {
        sweep next;
        sweep_begin(&next, at, tile, (range){first, smaller(first + layer->most_examples, mine.end)});
        write_ones(&next, &layer->products[INPUT_PRODUCT]);
        write_ones(&next, &layer->products[RECURRENT_PRODUCT]);
        run(&next, first == mine.first);
    }
}
