/* Convolutions whose vectors run across the pixels of one channel, for filters too few to fill a vector. */
#include "devices/cpu/kernels/lookahead.h"
#include "devices/cpu/kernels/set.h"

enum {
    MOST_FILTERS = 4,                     /* of a tile */
    TILE_WIDTH = REGISTERS == 32 ? 4 : 3, /* in vectors of pixels, or for the kernel's gradient in taps */
};

_Static_assert(TILE_WIDTH *LANES <= MAP_MARGIN, "a tile may start at the last pixel");

SPECIALIZED void convolve_tile(const map_product *self, int64_t filter, int filters, int64_t pixel)
{
    vector sums[MOST_FILTERS][TILE_WIDTH] = {0};
    const float *weights = self->weights + filter;
    fetcher ahead = fetcher_take(self->ahead, self->depth, weights);
    for (int64_t k = 0; k < self->depth; k++, weights += self->filters) {
        fetcher_step(&ahead);
        const float *cells = self->source + self->taps[k].source + pixel;
        UNROLLED
        for (int j = 0; j < TILE_WIDTH; j++) {
            vector x = vector_load(cells + j * LANES);
            UNROLLED
            for (int i = 0; i < filters; i++)
                sums[i][j] = vector_fma(vector_of(weights[i]), x, sums[i][j]);
        }
    }
    UNROLLED
    for (int i = 0; i < filters; i++) {
        float *to = self->target + (filter + i) * self->target_stride + pixel;
        UNROLLED
        for (int j = 0; j < TILE_WIDTH; j++)
            vector_store(to + j * LANES, sums[i][j]);
    }
}

typedef float quartet __attribute__((vector_size(4 * MOST_FILTERS)));

/* The sum of each vector's lanes. */
SPECIALIZED quartet sum_each(const vector x[MOST_FILTERS])
{
    vector even[2];
    vector odd[2];
    vector halves[2];
    vector_zip(x[0], x[2], even);
    vector_zip(x[1], x[3], odd);
    vector_zip(even[0] + even[1], odd[0] + odd[1], halves);
    union {
        vector whole;
        quartet parts[LANES / MOST_FILTERS];
    } sums = {halves[0] + halves[1]};
    UNROLLED
    for (int i = 1; i < LANES / MOST_FILTERS; i++)
        sums.parts[0] += sums.parts[i];
    return sums.parts[0];
}

SPECIALIZED void correlate_tile(const map_product *self, int64_t filter, int filters, int64_t first_tap)
{
    vector sums[TILE_WIDTH][MOST_FILTERS] = {0};
    const float *cells[TILE_WIDTH];
    UNROLLED
    for (int j = 0; j < TILE_WIDTH; j++)
        cells[j] = self->source + self->taps[smaller(first_tap + j, self->depth - 1)].source;
    const float *target = self->target + filter * self->target_stride;
    fetcher ahead = fetcher_take(self->ahead, divide_up(self->pixels, LANES), target);
    for (int64_t pixel = 0; pixel < self->pixels; pixel += LANES) {
        fetcher_step(&ahead);
        UNROLLED
        for (int j = 0; j < TILE_WIDTH; j++) {
            vector x = vector_load(cells[j] + pixel);
            UNROLLED
            for (int i = 0; i < filters; i++)
                sums[j][i] = vector_fma(vector_load(target + i * self->target_stride + pixel), x, sums[j][i]);
        }
    }
    UNROLLED
    for (int j = 0; j < TILE_WIDTH; j++) {
        if (first_tap + j >= self->depth)
            continue;
        quartet totals = sum_each(sums[j]);
        float *to = self->weights + self->taps[first_tap + j].weight + filter;
        UNROLLED
        for (int i = 0; i < filters; i++)
            to[i] = self->accumulates ? to[i] + totals[i] : totals[i];
    }
}

SPECIALIZED void run_tile(const map_product *self, int64_t filter, int filters, int64_t first,
                          bool is_gradient)
{
    if (is_gradient)
        correlate_tile(self, filter, filters, first);
    else
        convolve_tile(self, filter, filters, first);
}

/* `first` is a pixel, or for the kernel's gradient a tap. */
SPECIALIZED void run_filters(const map_product *self, int64_t first, bool is_gradient)
{
    for (int64_t filter = 0, count; filter < self->filters; filter += count) {
        int64_t left = self->filters - filter;
        count = left == 5 || left == 6 ? 3 : smaller(left, MOST_FILTERS);
        if (count == 4)
            run_tile(self, filter, 4, first, is_gradient);
        else if (count == 3)
            run_tile(self, filter, 3, first, is_gradient);
        else if (count == 2)
            run_tile(self, filter, 2, first, is_gradient);
        else
            run_tile(self, filter, 1, first, is_gradient);
    }
}

void KERNEL(convolve_maps)(const map_product *product)
{
    map_product self = *product;
    for (int64_t pixel = 0; pixel < self.pixels; pixel += TILE_WIDTH * LANES)
        run_filters(&self, pixel, false);
}

void KERNEL(correlate_maps)(const map_product *product)
{
    map_product self = *product;
    for (int64_t first = 0; first < self.depth; first += TILE_WIDTH)
        run_filters(&self, first, true);
}
