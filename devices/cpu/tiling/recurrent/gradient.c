/* Tiles of OP_RECURRENT_GRADIENT. The states and the records' sums hold gradients here. Each tile has partial
 * sums of its own for the weights. */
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

static void sum_for_weights(sweep *self, float *partial_sums, int64_t steps, bool accumulates)
{
    const recurrent *layer = self->layer;
    int64_t input_rows = layer->features + layer->products[INPUT_PRODUCT].has_bias;
    for (int i = 0; i < layer->product_count; i++) {
        const layer_product *product = &layer->products[i];
        float *start = partial_sums + (i == INPUT_PRODUCT ? 0 : input_rows) * layer->width;
        matrix transposed = {sweep_records(self, 0, product->factors).values, 1, layer->record_size};
        panels of_sums = {sweep_records(self, 0, product->sums).values, layer->record_size,
                          self->at->kernels->panel};
        product_shape shape = {product->rows + product->has_bias, product->columns, steps * self->count};
        sweep_multiply(self, (matrix){start + product->first_column, layer->width, 1}, transposed, of_sums,
                       shape, accumulates);
    }
}

/* It passes through the records, in the place of the inputs. */
static void store_inputs_gradient(sweep *self, int64_t start, int64_t steps)
{
    const layer_product *product = &self->layer->products[INPUT_PRODUCT];
    sweep_multiply_packed(self, sweep_records(self, 0, product->factors),
                          sweep_records(self, 0, product->sums), product, steps * self->count, false);
    for (int64_t step = 0; step < steps; step++)
        sweep_drop_out(self, INPUT_PRODUCT, sweep_step_rows(self, RECURRENT_OF_INPUTS, start + step),
                       sweep_records(self, step, product->factors), COMBINE_NONE);
}

static void sweep_backward(sweep *self, bool is_first)
{
    const recurrent *layer = self->layer;
    int64_t size = mr_shape_size(self->at->plan->operands[RECURRENT_OF_WEIGHTS].shape);
    sweep_load_state(self, STATE_OUTPUT, RECURRENT_OF_FINAL_OUTPUT);
    sweep_load_state(self, STATE_CELL, RECURRENT_OF_FINAL_CELL);
    sweep_load_state(self, STATE_INITIAL_OUTPUT, RECURRENT_INITIAL_OUTPUT);
    for (int64_t end = layer->steps; end > 0; end -= layer->block_steps) {
        int64_t steps = smaller(layer->block_steps, end);
        for (int64_t step = steps - 1; step >= 0; step--)
            take_step_back(self, step, end - steps + step);
        if (sweep_has(self, RECURRENT_OF_WEIGHTS))
            sum_for_weights(self, self->at->shared + self->tile * size, steps,
                            !is_first || end < layer->steps);
        if (sweep_has(self, RECURRENT_OF_INPUTS))
            store_inputs_gradient(self, end - steps, steps);
    }
    sweep_store_state(self, RECURRENT_OF_INITIAL_OUTPUT, STATE_OUTPUT);
    sweep_store_state(self, RECURRENT_OF_INITIAL_CELL, STATE_CELL);
}

static void run_tile(const work *at, int64_t tile)
{
    recurrent_run_tile(at, tile, sweep_backward);
}

bool plan_recurrent_gradient(plan *self)
{
    if (!recurrent_plan(self, run_tile))
        return false;
    if (plan_has_input(self, RECURRENT_OF_WEIGHTS))
        plan_partial_sums(self, self->passes[1].tiles);
    return true;
}
