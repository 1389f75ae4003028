/* What planners share: the counts of tiles, and partial sums where all tiles add to one result. */
#include "devices/cpu/tiling/plan.h"

enum {
    /* Once a job is cut at all, one more thread costs little, so a tile that occupies it may be this small.
     */
    FINEST_TILE = LEAST_TILE / 8,
    PIECE = 4096, /* values that stay in the first-level cache while partial sums are added to them */
};

int64_t summing_tiles(const plan *self, int64_t count, int64_t values)
{
    int64_t least = self->groups * values < FEW_TILES * LEAST_TILE ? LEAST_TILE : FINEST_TILE;
    int64_t tiles = smaller(values / least, divide_up(WANTED_TILES, self->groups));
    return larger(1, smaller(count, tiles < FEW_TILES && self->groups == 1 ? tiles - tiles % 2 : tiles));
}

/* Adds tiles until those of `groups` groups fill the threads, or would be too small. */
static int64_t fill_threads(const plan *self, int64_t groups, int64_t tiles, int64_t count, int64_t values)
{
    int64_t most = groups * values < 2 * LEAST_TILE ? 1 : smaller(count, values / FINEST_TILE);
    tiles = larger(1, smaller(tiles, count));
    while (tiles < most && !tiles_fill_threads(groups * tiles, self->threads))
        tiles++;
    return tiles;
}

int64_t independent_tiles(const plan *self, int64_t count, int64_t values)
{
    int64_t tiles = smaller(values / LEAST_TILE, divide_up(tiles_for_threads(self), self->groups));
    return fill_threads(self, self->groups - whole_groups(self->groups, self->threads), tiles, count, values);
}

int64_t whole_tiles(const plan *self, int64_t count, int64_t values)
{
    return fill_threads(self, 1, smaller(values / LEAST_TILE, tiles_for_threads(self)), count, values);
}

void work_add_up(const work *at, partial_sums sums, int64_t tiles, int64_t tile)
{
    int output = at->plan->source->input_count;
    int64_t size = mr_shape_size(at->plan->operands[output].shape);
    range mine = tile_range(size, tiles, tile);
    for (int64_t first = mine.first; first < mine.end; first += PIECE) {
        int64_t length = smaller(PIECE, mine.end - first);
        float *partials = sums.values + first;
        float *total = work_floats(at, output) + first;
        work_fold(at, partials, size, sums.count - sums.apart, length, COMBINE_SUM);
        work_copy(at, total, partials, length, COMBINE_NONE);
        if (!sums.apart)
            continue;
        partials += (sums.count - sums.apart) * size;
        work_fold(at, partials, size, sums.apart, length, COMBINE_SUM);
        work_copy(at, total, partials, length, COMBINE_SUM);
    }
}

static void add_partial_sums(const work *at, int64_t tile)
{
    const plan *self = at->plan;
    int64_t size = mr_shape_size(self->operands[self->source->input_count].shape);
    work_add_up(at, (partial_sums){at->shared, .count = self->shared_size / size}, self->after.tiles, tile);
}

void plan_partial_sums(plan *self, int64_t count)
{
    self->shared_size = count * mr_shape_size(self->operands[self->source->input_count].shape);
    self->after = (pass){add_partial_sums, whole_tiles(self, self->shared_size / count, self->shared_size)};
}
