/* Tiles of depthwise convolutions and max pooling, with their gradients. A row of pixels is cut into runs
 * whose windows hang over the edges in the same way, so the kernels test no bounds. */
#include "devices/cpu/tiling/windows.h"

typedef struct segment {
    int64_t first, pixels;
    reach cells; /* of the first pixel */
} segment;

/* The kernel goes through the pixels of the target, and reads windows of the source. */
typedef struct channelwise {
    window_kernel *kernel;
    int source, target, extra;
    bool goes_back;
    int64_t rows_at_once; /* that must be in one tile */
    LIST(segment) segments;
} channelwise;

static int64_t first_outside(const window *sliding, reach down, reach across)
{
    if (down.first > 0 || across.first > 0 || down.count == 0)
        return 0;
    return across.count < sliding->size[1] ? across.count
           : down.count < sliding->size[0] ? down.count * across.count
                                           : -1;
}

static void run_row(const work *at, int64_t image, int64_t y, float *extra)
{
    const channelwise *self = at->plan->details;
    const window *sliding = &at->plan->source->attributes.window;
    const int64_t *source = at->plan->operands[self->source].shape.dims;
    const int64_t *target = at->plan->operands[self->target].shape.dims;
    int64_t channels = source[3];
    reach down = reach_within(window_reach(sliding, 0, y, self->goes_back), source[1]);
    tap *taps = (tap *)at->own;
    for (const segment *next = self->segments.items; next < self->segments.items + self->segments.count;
         next++) {
        reach across = next->cells;
        window_run run = {
            .pixels = next->pixels,
            .channels = channels,
            .source_step = (self->goes_back ? 1 : sliding->stride[1]) * channels,
            .target_step = (self->goes_back ? sliding->stride[1] : 1) * channels,
            .taps = taps,
            .first_outside = first_outside(sliding, down, across),
            .fill = sliding->fill,
        };
        for (int64_t i = 0; i < down.count; i++)
            for (int64_t j = 0; j < across.count; j++) {
                int64_t row = image * source[1] + down.source + i * down.source_step;
                int64_t cell =
                    (down.first + i * down.step) * sliding->size[1] + across.first + j * across.step;
                taps[run.tap_count++] = (tap){
                    (row * source[2] + across.source + j * across.source_step) * channels, cell * channels};
            }
        int64_t pixel = (image * target[1] + y) * target[2] + next->first;
        self->kernel(&run, work_floats(at, self->source), work_floats(at, self->target) + pixel * channels,
                     extra);
    }
}

static void run_tile(const work *at, int64_t tile)
{
    const channelwise *self = at->plan->details;
    const int64_t *target = at->plan->operands[self->target].shape.dims;
    int64_t tiles = at->plan->passes[0].tiles;
    range mine = tile_range(target[0] * target[1] / self->rows_at_once, tiles, tile);
    float *extra = work_floats(at, self->extra);
    int64_t size = mr_shape_size(at->plan->operands[self->extra].shape);
    if (at->plan->source->op == OP_CONVOLUTION_KERNEL_GRADIENT) {
        extra = at->shared + (at->group * tiles + tile) * size;
        work_fill(at, extra, 0, at->turn == 0 ? size : 0);
    }
    for (int64_t row = mine.first * self->rows_at_once; row < mine.end * self->rows_at_once; row++) {
        if (at->plan->source->op == OP_MAX_POOL_GRADIENT && row % target[1] == 0)
            work_fill(at, extra + row / target[1] * (size / target[0]), 0, size / target[0]);
        run_row(at, row / target[1], row % target[1], extra);
    }
}

static bool cut_row(channelwise *self, const plan *owner)
{
    const window *sliding = &owner->source->attributes.window;
    int64_t width = owner->operands[self->target].shape.dims[2];
    int64_t phases = self->goes_back ? sliding->stride[1] : 1;
    for (int64_t phase = 0; phase < phases; phase++)
        for (int64_t x = phase; x < width; x += phases) {
            reach cells = reach_within(window_reach(sliding, 1, x, self->goes_back),
                                       owner->operands[self->source].shape.dims[2]);
            segment *last = x == phase ? NULL : &self->segments.items[self->segments.count - 1];
            if (last && last->cells.first == cells.first && last->cells.count == cells.count)
                last->pixels++;
            else if (!LIST_PUSH(owner->memory, &self->segments, (segment){x, 1, cells}))
                return false;
        }
    return true;
}

bool plan_channelwise(plan *owner)
{
    operation op = owner->source->op;
    const kernel_set *kernels = owner->kernels;
    roles role = window_roles(op);
    channelwise self = {
        .kernel = op == OP_MAX_POOL                      ? kernels->max_pool
                  : op == OP_MAX_POOL_GRADIENT           ? kernels->max_pool_gradient
                  : op == OP_CONVOLUTION_KERNEL_GRADIENT ? kernels->depthwise_gradient
                                                         : kernels->depthwise,
        .goes_back = op == OP_CONVOLUTION_INPUT_GRADIENT,
        .extra = role.kernel,
    };
    self.source = self.goes_back ? role.result : role.images;
    self.target = self.goes_back ? role.images : role.result;
    mr_shape target = owner->operands[self.target].shape;
    self.rows_at_once = op == OP_MAX_POOL_GRADIENT ? target.dims[1] : 1;

    const window *sliding = &owner->source->attributes.window;
    const int64_t *source = owner->operands[self.source].shape.dims;
    int64_t cells = smaller(sliding->size[0], source[1]) * smaller(sliding->size[1], source[2]);
    owner->own_size = cells * (int64_t)(sizeof(tap) / sizeof(float));
    int64_t tiles = summing_tiles(owner, target.dims[0] * target.dims[1] / self.rows_at_once,
                                  mr_shape_size(owner->operands[role.result].shape) * cells / 4);
    owner->passes[0] = (pass){run_tile, tiles};
    if (op == OP_CONVOLUTION_KERNEL_GRADIENT)
        plan_partial_sums(owner, owner->groups * tiles);
    return cut_row(&self, owner) && plan_keep(owner, &self, sizeof self);
}
