/* Partial sums, for the plans whose tiles all add to one result. */
#include "devices/cpu/tiling/plan.h"

enum {
    PIECE = 4096 /* values that stay in the first-level cache while partial sums are added to them */
};

static void add_partial_sums(const work *at, int64_t tile)
{
    int output = at->plan->source->input_count;
    int64_t size = mr_shape_size(at->plan->operands[output].shape);
    range mine = tile_range(size, at->plan->after.tiles, tile);
    for (int64_t first = mine.first; first < mine.end; first += PIECE) {
        int64_t count = smaller(PIECE, mine.end - first);
        work_fold(at, at->shared + first, size, at->plan->shared_size / size, count, COMBINE_SUM);
        work_copy(at, work_floats(at, output) + first, at->shared + first, count, COMBINE_NONE);
    }
}

void plan_partial_sums(plan *self, int64_t count)
{
    self->shared_size = count * mr_shape_size(self->operands[self->source->input_count].shape);
    self->after = (pass){add_partial_sums, whole_tiles(self, self->shared_size / count, self->shared_size)};
}
