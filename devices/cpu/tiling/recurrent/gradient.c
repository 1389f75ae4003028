/* Tiles of OP_RECURRENT_GRADIENT. The states and the records' sums hold gradients here. */
#include "devices/cpu/tiling/recurrent/recurrent.h"

/* A masked step passes the states' gradients on, and gives the weights none. */
static void clear_padding(const sweep *self, const cell_step *cell)
{
    for (int64_t i = 0; cell->padding >> i; i++) {
        if (!(cell->padding >> i & 1))
            continue;
        work_fill(self->at, cell->sums.values + i * cell->sums.row_stride, 0,
                  self->layer->width + cell->units);
        if (cell->kind == CELL_GRU_RESET_BEFORE)
            work_fill(self->at, cell->reset_fed.values + i * cell->reset_fed.row_stride, 0, cell->units);
    }
}

static void multiply_back(sweep *self, int index, int64_t step, bool accumulates)
{
    const layer_product *product = &self->layer->products[index];
    sweep_multiply_packed(self, sweep_state(self, STATE_OF_FED), sweep_records(self, step, product->sums),
                          product, self->count, accumulates);
}

static void take_step_back(sweep *self, int64_t step, int64_t time)
{
    const recurrent *layer = self->layer;
    const kernel_set *kernels = self->at->kernels;
    cell_step cell = sweep_cell_step(self, step, time);
    cell.saved = sweep_step_rows(self, RECURRENT_SAVED, time);
    cell.before =
        time ? sweep_step_rows(self, RECURRENT_OUTPUTS, time - 1) : sweep_state(self, STATE_INITIAL_OUTPUT);
    sweep_load_inputs(self, step, time);
    sweep_drop_out(self, RECURRENT_PRODUCT, cell.fed, cell.before, COMBINE_NONE);
    if (sweep_has(self, RECURRENT_OF_OUTPUTS)) {
        matrix of_output = sweep_step_rows(self, RECURRENT_OF_OUTPUTS, time);
        kernels->copy(&cell.output, &of_output, self->count, layer->units, COMBINE_SUM);
    }
    clear_padding(self, &cell);
    kernels->cell_gradient(&cell);

    sweep_fetch(self, RECURRENT_SAVED, time - 1);
    sweep_fetch(self, RECURRENT_OUTPUTS, time - 2);
    sweep_fetch(self, RECURRENT_OF_OUTPUTS, time - 1);
    sweep_fetch(self, RECURRENT_INPUTS, time - 1);
    bool is_gru = layer->product_count > CANDIDATE_PRODUCT;
    if (is_gru)
        multiply_back(self, CANDIDATE_PRODUCT, step, false);
    if (layer->cell == CELL_GRU_RESET_BEFORE)
        kernels->reset_gradient(&cell);
    multiply_back(self, RECURRENT_PRODUCT, step, is_gru);
    sweep_drop_out(self, RECURRENT_PRODUCT, cell.output, cell.of_fed, COMBINE_SUM);
    sweep_forget_fetches(self);
}

static int64_t gradient_size(const plan *owner, int weight)
{
    return mr_shape_size(owner->operands[RECURRENT_OF_INPUTS + weight].shape);
}

/* Where a weight lies in a tile's partial sums. Those end where one after the last would. */
static int64_t partial_offset(const plan *owner, int weight)
{
    int64_t offset = 0;
    for (int i = RECURRENT_INPUT_KERNEL; i < weight; i++)
        offset += round_up(gradient_size(owner, i), LINE_FLOATS);
    return offset;
}

static int64_t partial_size(const plan *owner)
{
    return partial_offset(owner, RECURRENT_BIAS + 1);
}

static float *weight_sums(const sweep *self, int weight)
{
    const work *at = self->at;
    if (self->layer->defers)
        return work_floats(at, RECURRENT_OF_INPUTS + weight);
    return at->shared + self->tile * partial_size(at->plan) + partial_offset(at->plan, weight);
}

/* Sums some columns of a product's kernel and bias over the first steps of the block. */
static void sum_for_weights(sweep *self, const layer_product *product, range columns, int64_t steps,
                            bool accumulates)
{
    const recurrent *layer = self->layer;
    panels of_sums = {self->records + product->sums + columns.first, layer->record_size,
                      self->at->kernels->panel};
    for (int is_bias = 0; is_bias <= 1; is_bias++) {
        int weight = is_bias ? product->bias : product->kernel;
        if (!sweep_has(self, RECURRENT_OF_INPUTS + weight))
            continue;
        matrix sums = {weight_sums(self, weight) + product->first_column + columns.first, layer->width, 1};
        matrix transposed = {self->records + product->factors + is_bias * product->rows, 1,
                             layer->record_size};
        product_shape shape = {is_bias ? 1 : product->rows, range_size(columns), steps * self->count};
        sweep_multiply(self, sums, transposed, of_sums, shape, accumulates);
    }
}

/* For some steps of a block that starts at a time. It may take the inputs' place in the records. */
static void store_inputs_gradient(sweep *self, int64_t time, range steps)
{
    const recurrent *layer = self->layer;
    if (!sweep_has(self, RECURRENT_OF_INPUTS) || steps.first == steps.end)
        return;
    sweep_multiply_packed(self, sweep_records(self, steps.first, layer->of_inputs),
                          sweep_records(self, steps.first, 0), &layer->products[INPUT_PRODUCT],
                          range_size(steps) * self->count, false);
    for (int64_t step = steps.first; step < steps.end; step++)
        sweep_drop_out(self, INPUT_PRODUCT, sweep_step_rows(self, RECURRENT_OF_INPUTS, time + step),
                       sweep_records(self, step, layer->of_inputs), COMBINE_NONE);
}

static void sweep_backward(sweep *self, bool is_first)
{
    const recurrent *layer = self->layer;
    sweep_load_state(self, STATE_OUTPUT, RECURRENT_OF_FINAL_OUTPUT);
    sweep_load_state(self, STATE_CELL, RECURRENT_OF_FINAL_CELL);
    sweep_load_state(self, STATE_INITIAL_OUTPUT, RECURRENT_INITIAL_OUTPUT);
    for (int64_t end = layer->steps; end > 0; end -= layer->block_steps) {
        int64_t steps = smaller(layer->block_steps, end);
        for (int64_t step = steps - 1; step >= 0; step--)
            take_step_back(self, step, end - steps + step);
        if (layer->defers)
            break;
        for (const layer_product *next = layer->products; next < layer->products + layer->product_count;
             next++)
            sum_for_weights(self, next, (range){0, next->columns}, steps, !is_first || end < layer->steps);
        store_inputs_gradient(self, end - steps, (range){0, steps});
    }
    sweep_store_state(self, RECURRENT_OF_INITIAL_OUTPUT, STATE_OUTPUT);
    sweep_store_state(self, RECURRENT_OF_INITIAL_CELL, STATE_CELL);
}

static void run_tile(const work *at, int64_t tile)
{
    sweep_tile(at, tile, sweep_backward);
}

/* A tile takes all the examples, and its share of the weights' columns and of the inputs' steps. */
static void run_deferred_products(const work *at, int64_t tile)
{
    const recurrent *layer = at->plan->details;
    int64_t tiles = at->plan->passes[2].tiles;
    int64_t panel = at->kernels->panel;
    sweep all;
    sweep_begin(&all, at, tile, (range){0, layer->examples});
    for (const layer_product *next = layer->products; next < layer->products + layer->product_count; next++) {
        range mine = tile_range_in_units(next->columns, panel, tiles, tile);
        if (mine.first < mine.end)
            sum_for_weights(&all, next, mine, layer->steps, false);
    }
    store_inputs_gradient(&all, 0, tile_range(layer->steps, tiles, tile));
}

static void add_partial_sums(const work *at, int64_t tile)
{
    for (int weight = RECURRENT_INPUT_KERNEL; weight <= RECURRENT_BIAS; weight++) {
        if (!plan_has_input(at->plan, RECURRENT_OF_INPUTS + weight))
            continue;
        range mine = tile_range(gradient_size(at->plan, weight), at->plan->after.tiles, tile);
        float *sums = at->shared + partial_offset(at->plan, weight) + mine.first;
        work_fold(at, sums, partial_size(at->plan), at->plan->passes[1].tiles, range_size(mine), COMBINE_SUM);
        work_copy(at, work_floats(at, RECURRENT_OF_INPUTS + weight) + mine.first, sums, range_size(mine),
                  COMBINE_NONE);
    }
}

bool plan_recurrent_gradient(plan *self)
{
    if (!recurrent_plan(self, run_tile))
        return false;
    const recurrent *layer = self->details;
    if (layer->defers) {
        int64_t values = layer->steps * layer->examples * layer->record_size + partial_size(self);
        int64_t tiles = smaller(2 * product_threads(self, FEW_TILES), values / LEAST_TILE);
        self->passes[2] = (pass){run_deferred_products, larger(1, tiles)};
        return true;
    }
    self->shared_size = self->passes[1].tiles * partial_size(self);
    self->after = (pass){add_partial_sums, whole_tiles(self, layer->width, self->shared_size)};
    return true;
}
