/* Tiles of OP_LSTM and OP_LSTM_GRADIENT. Examples are independent, so a tile takes a few through all the
 * steps, and threads never wait for each other. */
#include "devices/cpu/tiling/plan.h"

enum {
    SEQUENCE, /* projected, or the record */
    KERNEL,
    OUTPUT, /* the initial output, or the gradient of every step's output and cell */
    CELL,
    MASK,
    DROPOUT,
    RESULT,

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
        from.values = work_floats(at, KERNEL) + column * from.column_stride;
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

/* The output or the cell before a step. */
static float *state_before(const work *at, float *records, int64_t example, int64_t time, lstm_record which)
{
    const lstm *self = at->plan->details;
    return time ? records + ((example * self->steps + time - 1) * RECORD_COUNT + which) * self->units
                : work_floats(at, which == RECORD_CELL ? CELL : OUTPUT) + example * self->units;
}

/* The processor does not foresee the next step's rows: examples lie far apart, and gradients go backward. */
static inline __attribute__((always_inline)) void prefetch_row(const work *at, int index, int64_t row,
                                                               int64_t parts)
{
    const lstm *self = at->plan->details;
    work_prefetch(work_floats(at, index) + row * parts * self->units, parts * self->units);
}

static void forward_tile(const work *at, int64_t tile)
{
    const lstm *self = at->plan->details;
    int64_t units = self->units;
    int64_t stride = self->steps * RECORD_COUNT * units;
    float *records = work_floats(at, RESULT);
    range mine = tile_examples(self, tile);
    for (int64_t time = 0; time < self->steps; time++) {
        float *first = records + mine.first * stride + time * RECORD_COUNT * units;
        for (int64_t i = mine.first; i < mine.end; i++) {
            const float *output = state_before(at, records, i, time, RECORD_OUTPUT);
            float *fed = first + (i - mine.first) * stride + RECORD_FED * units;
            for (int64_t j = 0; j < units; j++)
                fed[j] = output[j] * work_floats(at, DROPOUT)[i * units + j];
        }
        multiply(at, mine.end - mine.first, first + RECORD_FED * units, stride, first, stride);
        for (int64_t i = mine.first; i < mine.end; i++) {
            float *record = first + (i - mine.first) * stride;
            if (time + 1 < self->steps) {
                prefetch_row(at, SEQUENCE, i * self->steps + time + 1, 4);
                prefetch_row(at, RESULT, i * self->steps + time + 1, RECORD_COUNT);
            }
            at->kernels->lstm(record, work_floats(at, SEQUENCE) + (i * self->steps + time) * 4 * units,
                              state_before(at, records, i, time, RECORD_CELL), units);
            for (lstm_record kept = RECORD_OUTPUT;
                 kept <= RECORD_CELL && work_floats(at, MASK)[i * self->steps + time] == 0; kept++)
                work_copy(at, record + kept * units, state_before(at, records, i, time, kept), units,
                          COMBINE_NONE);
        }
    }
}

/* The gradients of the output and the cell are carried back in the place of the initial ones'. */
static void backward_tile(const work *at, int64_t tile)
{
    const lstm *self = at->plan->details;
    int64_t units = self->units;
    float *gates = work_floats(at, RESULT);
    float *carried = gates + self->examples * self->steps * 4 * units;
    range mine = tile_examples(self, tile);
    work_fill(at, carried + mine.first * 2 * units, 0, (mine.end - mine.first) * 2 * units);
    for (int64_t time = self->steps - 1; time >= 0; time--) {
        for (int64_t i = mine.first; i < mine.end; i++) {
            int64_t row = i * self->steps + time;
            work_copy(at, carried + i * 2 * units, work_floats(at, OUTPUT) + row * 2 * units, 2 * units,
                      COMBINE_SUM);
            if (work_floats(at, MASK)[row] == 0)
                work_fill(at, gates + row * 4 * units, 0, 4 * units);
            else
                at->kernels->lstm_gradient(gates + row * 4 * units, carried + i * 2 * units,
                                           work_floats(at, SEQUENCE) + row * RECORD_COUNT * units,
                                           state_before(at, work_floats(at, SEQUENCE), i, time, RECORD_CELL),
                                           units);
        }
        for (int64_t i = mine.first; i < mine.end && time > 1; i++) {
            prefetch_row(at, SEQUENCE, i * self->steps + time - 2, RECORD_COUNT);
            prefetch_row(at, OUTPUT, i * self->steps + time - 1, 2);
            prefetch_row(at, RESULT, i * self->steps + time - 1, 4);
        }
        multiply(at, mine.end - mine.first, gates + (mine.first * self->steps + time) * 4 * units,
                 self->steps * 4 * units, at->own, units);
        for (int64_t i = mine.first; i < mine.end; i++) {
            const float *fed = at->own + (i - mine.first) * units;
            if (work_floats(at, MASK)[i * self->steps + time] != 0)
                for (int64_t j = 0; j < units; j++)
                    carried[i * 2 * units + j] = fed[j] * work_floats(at, DROPOUT)[i * units + j];
        }
    }
}

bool plan_lstm(plan *owner)
{
    bool is_forward = owner->source->op == OP_LSTM;
    const int64_t *sequence = owner->operands[SEQUENCE].shape.dims;
    const int64_t *kernel = owner->operands[KERNEL].shape.dims;
    lstm self = {sequence[0], sequence[1], kernel[0], .depth = kernel[!is_forward],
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
    owner->before = (pass){pack_panel, whole_tiles(panels, owner->shared_size)};
    owner->passes[0] =
        (pass){is_forward ? forward_tile : backward_tile, divide_up(self.examples, self.tile_examples)};
    return plan_keep(owner, &self, sizeof self);
}
