/* Cuts a recurrent layer into tiles, and lays out their memory. */
#include "devices/cpu/tiling/recurrent/recurrent.h"

enum {
    MOST_EXAMPLES = 4 * PRODUCT_ROWS,
    USUAL_EXAMPLES = 16,
    LEAST_EXAMPLES = 4,                /* with fewer rows a product waits for its weights */
    USUAL_RECORDS = 16 * PRODUCT_ROWS, /* of a block */
    /* Twice as many examples repay the start of each step with a small recurrent kernel, and share the
     * reading of a large one. */
    SMALL_KERNEL = 1 << 14,
    LARGE_KERNEL = 1 << 17,
};

/* Takes whole cache lines from the end of some memory. */
static int64_t take(int64_t *size, int64_t count)
{
    int64_t start = *size;
    *size += round_up(count, CACHE_LINE);
    return start;
}

static layer_product whole_product(const plan *owner, int kernel, int bias, int64_t *record_size)
{
    const int64_t *dims = owner->operands[kernel].shape.dims;
    bool has_bias = plan_has_input(owner, bias);
    return (layer_product){kernel,
                           bias,
                           dims[0],
                           has_bias,
                           .columns = dims[1],
                           .factors = take(record_size, dims[0] + has_bias)};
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
    self->record_size |= CACHE_LINE; /* an odd number of lines spreads the records over a cache's sets */
}

/* A tile of the gradient has partial sums, so it follows shapes alone. They must not outweigh its records. */
static int64_t count_tiles_by_shape(const recurrent *self, bool sums_weights)
{
    int64_t weights = self->units * self->width;
    int64_t least = (weights <= SMALL_KERNEL || weights > LARGE_KERNEL ? 2 : 1) * LEAST_EXAMPLES;
    if (sums_weights)
        least = larger(least, round_up(divide_up(self->features + self->units, self->steps), LEAST_EXAMPLES));
    int64_t tiles = smaller(self->examples / least, WANTED_TILES);
    return smaller(self->examples, larger(2, tiles - tiles % 2));
}

/* OpenBLAS may sum a row in another order among other rows. */
static int64_t count_tiles(const recurrent *self, const plan *owner, bool is_gradient)
{
    if (is_gradient || owner->kernels->needs_blas)
        return count_tiles_by_shape(self, is_gradient);
    int64_t usual = round_up(divide_up(self->examples, USUAL_EXAMPLES), owner->threads);
    return smaller(usual, larger(divide_up(self->examples, LEAST_EXAMPLES), smaller(self->examples, 2)));
}

bool recurrent_plan(plan *owner, void (*run)(const work *at, int64_t tile))
{
    const int64_t *inputs = owner->operands[RECURRENT_INPUTS].shape.dims;
    const int64_t *kernel = owner->operands[RECURRENT_KERNEL].shape.dims;
    recurrent self = {owner->source->attributes.cell,
                      inputs[0],
                      inputs[1],
                      inputs[2],
                      kernel[0],
                      kernel[1],
                      .state_size = round_up(kernel[0], CACHE_LINE)};
    lay_out_records(&self, owner);
    int64_t tiles = count_tiles(&self, owner, owner->source->op == OP_RECURRENT_GRADIENT);
    self.most_examples = smaller(divide_up(self.examples, tiles), MOST_EXAMPLES);
    int64_t records = (self.units * self.width > LARGE_KERNEL ? 2 : 1) * USUAL_RECORDS;
    self.block_steps = smaller(self.steps, records / self.most_examples);
    owner->own_size =
        self.most_examples * (STATE_COUNT * self.state_size + self.block_steps * self.record_size);

    int64_t panel = owner->kernels->panel;
    for (layer_product *next = self.products; next < self.products + self.product_count; next++) {
        product_shape packed = recurrent_packed_shape(owner, next);
        next->packed = take(&owner->staging_size, round_up(packed.columns, panel) * packed.depth);
    }
    owner->passes[0] = (pass){recurrent_pack, whole_tiles(owner, WANTED_TILES, owner->staging_size)};
    owner->passes[1] = (pass){run, tiles};
    return plan_keep(owner, &self, sizeof self);
}

/* The factors of the biases. Nothing else writes there. */
static void write_ones(const sweep *self)
{
    const recurrent *layer = self->layer;
    for (const layer_product *next = layer->products; next < layer->products + layer->product_count; next++) {
        matrix ones = sweep_records(self, 0, next->factors + next->rows);
        for (int64_t i = 0; next->has_bias && i < layer->block_steps * self->count; i++)
            ones.values[i * ones.row_stride] = 1;
    }
}

void recurrent_run_tile(const work *at, int64_t tile, void (*run)(sweep *self, bool is_first))
{
    const recurrent *layer = at->plan->details;
    range mine = tile_range(layer->examples, at->plan->passes[1].tiles, tile);
    for (int64_t first = mine.first; first < mine.end; first += layer->most_examples) {
        sweep next = {at, layer, tile, first, .count = smaller(layer->most_examples, mine.end - first)};
        sweep_forget_fetches(&next);
        write_ones(&next);
        run(&next, first == mine.first);
    }
}
