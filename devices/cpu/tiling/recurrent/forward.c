/* Tiles of OP_RECURRENT. */
#include "devices/cpu/tiling/recurrent/recurrent.h"

/* Takes a product for some steps of the block. The input's comes first, and the others add to its sums. */
static void multiply(sweep *self, int index, int64_t first_step, int64_t steps)
{
    const layer_product *product = &self->layer->products[index];
    sweep_multiply_packed(self, sweep_records(self, first_step, product->sums),
                          sweep_records(self, first_step, product->factors), product, steps * self->count,
                          index != INPUT_PRODUCT && product->sums < self->layer->width);
}

static void take_step(sweep *self, int64_t step, int64_t time)
{
    const recurrent *layer = self->layer;
    const kernel_set *kernels = self->at->kernels;
    sweep_fetch(self, RECURRENT_SAVED, time + 1);
    sweep_fetch(self, RECURRENT_OUTPUTS, time + 1);
    sweep_fetch(self, RECURRENT_INPUTS, time + layer->block_steps);

    cell_step cell = sweep_cell_step(self, step, time);
    cell.saved = sweep_has(self, RECURRENT_SAVED) ? sweep_step_rows(self, RECURRENT_SAVED, time) : cell.sums;
    sweep_drop_out(self, RECURRENT_PRODUCT, cell.fed, cell.output, COMBINE_NONE);
    multiply(self, RECURRENT_PRODUCT, step, 1);
    if (layer->cell == CELL_GRU_RESET_BEFORE)
        kernels->reset(&cell);
    if (layer->product_count > CANDIDATE_PRODUCT)
        multiply(self, CANDIDATE_PRODUCT, step, 1);
    kernels->cell(&cell);

    matrix output = sweep_step_rows(self, RECURRENT_OUTPUTS, time);
    kernels->copy(&output, &cell.output, self->count, layer->units, COMBINE_NONE);
    sweep_forget_fetches(self);
}

static void sweep_forward(sweep *self, bool is_first)
{
    (void)is_first;
    const recurrent *layer = self->layer;
    sweep_load_state(self, STATE_OUTPUT, RECURRENT_INITIAL_OUTPUT);
    sweep_load_state(self, STATE_CELL, RECURRENT_INITIAL_CELL);
    for (int64_t start = 0; start < layer->steps; start += layer->block_steps) {
        int64_t steps = smaller(layer->block_steps, layer->steps - start);
        for (int64_t step = 0; step < steps; step++)
            sweep_load_inputs(self, step, start + step);
        multiply(self, INPUT_PRODUCT, 0, steps);
        for (int64_t step = 0; step < steps; step++)
            take_step(self, step, start + step);
    }
    sweep_store_state(self, RECURRENT_FINAL_OUTPUT, STATE_OUTPUT);
    sweep_store_state(self, RECURRENT_FINAL_CELL, STATE_CELL);
}

static void run_tile(const work *at, int64_t tile)
{
    sweep_tile(at, tile, sweep_forward);
}

bool plan_recurrent(plan *self)
{
    return recurrent_plan(self, run_tile);
}
