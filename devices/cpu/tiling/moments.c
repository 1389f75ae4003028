/* Tiles of OP_MOMENTS. Each sums up some rows, and their results are then merged. */
#include "devices/cpu/tiling/plan.h"

static range tile_rows(const plan *self, int64_t tile)
{
    return tile_range(self->operands[0].shape.dims[0], self->passes[0].tiles, tile);
}

static void run_tile(const work *at, int64_t tile)
{
    int64_t columns = at->plan->operands[0].shape.dims[1];
    range mine = tile_rows(at->plan, tile);
    int64_t rows = range_size(mine);
    float *means = at->shared + (at->group * at->plan->passes[0].tiles + tile) * 2 * columns;
    at->kernels->moments(&(moment_sums){means, means + columns, at->turn * rows,
                                        work_address(at, 0, mine.first * columns),
                                        at->plan->operands[0].dtype, rows, columns});
}

static void merge_tile(const work *at, int64_t tile)
{
    const plan *self = at->plan;
    int64_t columns = self->operands[0].shape.dims[1];
    range mine = tile_range(columns, self->after.tiles, tile);
    float *restrict means = work_floats(at, 1);
    float *restrict variances = work_floats(at, 2);
    work_fill(at, means + mine.first, 0, range_size(mine));
    work_fill(at, variances + mine.first, 0, range_size(mine));
    int64_t seen = 0;
    for (int64_t i = 0; i < self->groups * self->passes[0].tiles; i++) {
        range rows = tile_rows(self, i % self->passes[0].tiles);
        int64_t count = range_size(rows) * self->turns;
        seen += count;
        float share = (float)count / (float)seen;
        float each = 1 / (float)seen;
        const float *partial = at->shared + i * 2 * columns;
        for (int64_t j = mine.first; j < mine.end; j++) {
            float distance = partial[j] - means[j];
            means[j] += distance * share;
            variances[j] = (1 - share) * variances[j] + (1 - share) * distance * share * distance +
                           partial[columns + j] * each;
        }
    }
}

bool plan_moments(plan *self)
{
    const int64_t *dims = self->operands[0].shape.dims;
    self->passes[0] = (pass){run_tile, summing_tiles(self, dims[0] / 32, dims[0] * dims[1])};
    self->shared_size = self->groups * self->passes[0].tiles * 2 * dims[1];
    self->after = (pass){merge_tile, whole_tiles(self, dims[1] / MOST_LANES, 2 * self->shared_size)};
    return true;
}
