/* Cuts a recurrent layer into tiles, and lays out their memory. */
#include "devices/cpu/tiling/recurrent/recurrent.h"

enum {
    MOST_EXAMPLES = 4 * PRODUCT_ROWS,
    USUAL_EXAMPLES = 16,
    LEAST_EXAMPLES = 4,                /* with fewer rows a product waits for its weights */
    USUAL_RECORDS = 16 * PRODUCT_ROWS, /* of a block */
    SMALL_KERNEL = 1 << 14,            /* takes twice as many examples, to repay the start of each step */
    MOST_PARTIAL_SUMS = 1 << 18,       /* of a tile, which keeps them in the second-level cache or near it */
};

/* Takes whole cache lines from the end of some memory. */
static int64_t take(int64_t *size, int64_t count)
{
    int64_t start = *size;
    *size += round_up(count, LINE_FLOATS);
    return start;
}

static layer_product whole_product(const plan *owner, int kernel, int bias, int64_t *record_size)
{
    const int64_t *dims = owner->operands[kernel].shape.dims;
    bool has_bias = plan_has_input(owner, bias);
    int64_t factors = take(record_size, dims[0] + has_bias);
    return (layer_product){kernel, bias, dims[0], has_bias, .columns = dims[1], .factors = factors};
}

/* The reset gate multiplies either the factors of the candidate's product, or its result. */
static void split_off_candidate(recurrent *self)
{
    layer_product *gates = &self->products[RECURRENT_PRODUCT];
    layer_product *candidate = &self->products[self->product_count++];
    *candidate = *gates;
    candidate->first_column = gates->columns = 2 * self->units;
    candidate->columns = self->units;
    candidate->sums = self->cell == CELL_GRU_RESET_AFTER ? self->width : candidate->first_column;
    if (self->cell == CELL_GRU_RESET_BEFORE)
        candidate->factors = take(&self->record_size, self->units);
}

/* A record starts with the sums, and has room to save a step there. Then come the products' factors. */
static void lay_out_records(recurrent *self, const plan *owner)
{
    take(&self->record_size, self->width + self->units);
    self->products[self->product_count++] =
        whole_product(owner, RECURRENT_INPUT_KERNEL, RECURRENT_INPUT_BIAS, &self->record_size);
    self->products[self->product_count++] =
        whole_product(owner, RECURRENT_KERNEL, RECURRENT_BIAS, &self->record_size);
    if (self->cell == CELL_GRU_RESET_BEFORE || self->cell == CELL_GRU_RESET_AFTER)
        split_off_candidate(self);
    self->of_inputs = self->defers && plan_has_input(owner, RECURRENT_OF_INPUTS)
                          ? take(&self->record_size, self->features)
                          : self->products[INPUT_PRODUCT].factors;
    self->record_size = round_to_odd_lines(self->record_size);
}

static int64_t count_independent_tiles(const recurrent *self, const plan *owner)
{
    int64_t usual = round_up(divide_up(self->examples, USUAL_EXAMPLES), product_threads(owner, FEW_TILES));
    return smaller(usual, larger(divide_up(self->examples, LEAST_EXAMPLES), smaller(self->examples, 2)));
}

/* Follows shapes alone. It is 0 if partial sums would be large, outweigh the records, or serve one tile. */
static int64_t count_summing_tiles(const recurrent *self)
{
    int64_t depth = self->features + self->units;
    int64_t least = (self->units * self->width <= SMALL_KERNEL ? 2 : 1) * LEAST_EXAMPLES;
    least = larger(least, round_up(divide_up(depth, self->steps), LEAST_EXAMPLES));
    int64_t tiles = smaller(self->examples / least, WANTED_TILES);
    return depth * self->width > MOST_PARTIAL_SUMS ? 0 : tiles - tiles % 2;
}

static void lay_out_memory(recurrent *self, plan *owner)
{
    self->state_size = round_up(self->units, LINE_FLOATS);
    int64_t records = self->block_steps * self->record_size; /* of an example */
    owner->own_size = self->most_examples * (STATE_COUNT * self->state_size + (self->defers ? 0 : records));
    owner->staging_size = self->defers ? self->examples * records : 0;
    for (layer_product *next = self->products; next < self->products + self->product_count; next++) {
        product_shape packed = recurrent_packed_shape(owner, next);
        next->packed =
            take(&owner->staging_size, round_up(packed.columns, owner->kernels->panel) * packed.depth);
    }
}

bool recurrent_plan(plan *owner, void (*run)(const work *at, int64_t tile))
{
    const int64_t *inputs = owner->operands[RECURRENT_INPUTS].shape.dims;
    const int64_t *kernel = owner->operands[RECURRENT_KERNEL].shape.dims;
    cell_kind cell = owner->source->attributes.cell;
    recurrent self = {cell, inputs[0], inputs[1], inputs[2], .units = kernel[0], .width = kernel[1]};
    bool is_gradient = owner->source->op == OP_RECURRENT_GRADIENT;
    int64_t tiles = is_gradient ? count_summing_tiles(&self) : 0;
    self.defers = is_gradient && !tiles;
    tiles = tiles ? tiles : count_independent_tiles(&self, owner);
    self.most_examples = smaller(divide_up(self.examples, tiles), MOST_EXAMPLES);
    self.block_steps = self.defers ? self.steps : smaller(self.steps, USUAL_RECORDS / self.most_examples);
    lay_out_records(&self, owner);
    lay_out_memory(&self, owner);
    owner->passes[0] = (pass){recurrent_pack, whole_tiles(owner, WANTED_TILES, owner->staging_size)};
    owner->passes[1] = (pass){run, tiles};
    return plan_keep(owner, &self, sizeof self);
}
