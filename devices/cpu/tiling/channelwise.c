/* Tiles of depthwise convolutions and max pooling, with their gradients. An image is cut into rectangles
 * whose windows hang over the edges in the same way, so the kernels test no bounds. */
#include "devices/cpu/tiling/windows.h"

/* Evenly spaced positions along one axis. */
typedef struct segment {
    int64_t first, count;
    reach cells; /* of the first */
} segment;

/* The kernel goes through the pixels of the target, and reads windows of the source. */
typedef struct channelwise {
    window_kernel *kernel;
    int source, target, extra;
    bool goes_back;
    bool tiles_images;                        /* the windows of a pooling lie edge to edge */
    int64_t rows_at_once;                     /* that must be in one tile */
    int64_t band;                             /* the rows that are taken together */
    int64_t source_steps[2], target_steps[2]; /* in positions, within a segment */
    LIST(segment) segments[2];
} channelwise;

static int64_t first_outside(const window *sliding, reach down, reach across)
{
    if (down.first > 0 || across.first > 0 || down.count == 0)
        return 0;
    return across.count < sliding->size[1] ? across.count
           : down.count < sliding->size[0] ? down.count * across.count
                                           : -1;
}

static void run_rectangle(const work *at, int64_t image, segment rows, segment columns, window_call call)
{
    const channelwise *self = at->plan->details;
    const window *sliding = &at->plan->source->attributes.window;
    const int64_t *source = at->plan->operands[self->source].shape.dims;
    const int64_t *target = at->plan->operands[self->target].shape.dims;
    int64_t channels = source[3];
    reach down = rows.cells;
    reach across = columns.cells;
    tap *taps = (tap *)at->own;
    window_run run = {
        .rows = rows.count,
        .pixels = columns.count,
        .channels = channels,
        .source_steps = {self->source_steps[0] * source[2] * channels, self->source_steps[1] * channels},
        .target_steps = {self->target_steps[0] * target[2] * channels, self->target_steps[1] * channels},
        .taps = taps,
        .first_outside = first_outside(sliding, down, across),
        .fill = sliding->fill,
        .dtype = at->plan->operands[at->plan->source->op == OP_UNPOOL].dtype,
        .overwrites = self->tiles_images,
    };
    for (int64_t i = 0; i < down.count; i++)
        for (int64_t j = 0; j < across.count; j++) {
            int64_t row = image * source[1] + down.source + i * down.source_step;
            int64_t cell = (down.first + i * down.step) * sliding->size[1] + across.first + j * across.step;
            taps[run.tap_count++] =
                (tap){(row * source[2] + across.source + j * across.source_step) * channels, cell * channels};
        }
    int64_t pixel = (image * target[1] + rows.first) * target[2] + columns.first;
    if (at->plan->source->op == OP_POOL_CELLS || at->plan->source->op == OP_UNPOOL)
        call.extra = (int32_t *)call.extra + pixel * channels;
    call.kernel(&run, at->operands[self->source], work_address(at, self->target, pixel * channels),
                call.extra);
}

static void run_band(const work *at, int64_t image, range band, window_call call)
{
    const channelwise *self = at->plan->details;
    int64_t step = self->target_steps[0];
    for (size_t i = 0; i < self->segments[0].count; i++) {
        segment rows = self->segments[0].items[i];
        int64_t skipped = divide_up(larger(0, band.first - rows.first), step);
        rows.count = smaller(rows.count, divide_up(larger(0, band.end - rows.first), step)) - skipped;
        rows.first += skipped * step;
        rows.cells.source += skipped * self->source_steps[0];
        for (size_t j = 0; rows.count > 0 && j < self->segments[1].count; j++)
            run_rectangle(at, image, rows, self->segments[1].items[j], call);
    }
}

/* The first row of the images that no window of a pooling before row y reaches. */
static int64_t first_new_row(const window *sliding, int64_t y)
{
    if (y == 0 || y == sliding->positions[0])
        return y ? sliding->length[0] : 0;
    return smaller(larger(0, window_source(sliding, 0, y - 1, sliding->size[0] - 1) + 1), sliding->length[0]);
}

/* Zeroes what a band of a pooling's gradient is the first to add to, or what it leaves out. */
static void clear_gradient(const work *at, int64_t image, range band)
{
    const channelwise *self = at->plan->details;
    const window *sliding = &at->plan->source->attributes.window;
    const int64_t *dims = at->plan->operands[self->source].shape.dims;
    float *gradient = work_floats(at, self->source);
    int64_t line = dims[2] * dims[3];
    int64_t covered = smaller(line, sliding->positions[1] * sliding->stride[1] * dims[3]);
    for (int64_t y = first_new_row(sliding, band.first); y < first_new_row(sliding, band.end); y++) {
        int64_t written = self->tiles_images && y < band.end * sliding->stride[0] ? covered : 0;
        if (written < line)
            work_fill(at, gradient + (image * dims[1] + y) * line + written, 0, line - written);
    }
}

void channelwise_run(const work *at, range rows, window_call call)
{
    const channelwise *self = at->plan->details;
    int64_t height = at->plan->operands[self->target].shape.dims[1];
    for (int64_t row = rows.first; row < rows.end;) {
        int64_t y = row % height;
        range band = {y, smaller(y + smaller(self->band, rows.end - row), height)};
        if (at->plan->source->op == OP_UNPOOL)
            clear_gradient(at, row / height, band);
        run_band(at, row / height, band, call);
        row += range_size(band);
    }
}

static void run_tile(const work *at, int64_t tile)
{
    const channelwise *self = at->plan->details;
    const int64_t *target = at->plan->operands[self->target].shape.dims;
    int64_t tiles = at->plan->passes[0].tiles;
    range mine = tile_range(target[0] * target[1] / self->rows_at_once, tiles, tile);
    float *extra = work_floats(at, self->extra);
    if (at->plan->source->op == OP_CONVOLUTION_KERNEL_GRADIENT) {
        int64_t size = mr_shape_size(at->plan->operands[self->extra].shape);
        extra = at->shared + (at->group * tiles + tile) * size;
        work_fill(at, extra, 0, at->turn == 0 ? size : 0);
    }
    channelwise_run(at, (range){mine.first * self->rows_at_once, mine.end * self->rows_at_once},
                    (window_call){self->kernel, extra});
}

static bool cut_axis(channelwise *self, const plan *owner, int axis)
{
    const window *sliding = &owner->source->attributes.window;
    int64_t size = owner->operands[self->target].shape.dims[axis + 1];
    int64_t phases = self->target_steps[axis] = self->goes_back ? sliding->stride[axis] : 1;
    self->source_steps[axis] = self->goes_back ? 1 : sliding->stride[axis];
    for (int64_t phase = 0; phase < phases; phase++)
        for (int64_t i = phase; i < size; i += phases) {
            reach cells = reach_within(window_reach(sliding, axis, i, self->goes_back),
                                       owner->operands[self->source].shape.dims[axis + 1]);
            segment *last = i == phase ? NULL : &self->segments[axis].items[self->segments[axis].count - 1];
            if (last && last->cells.first == cells.first && last->cells.count == cells.count)
                last->count++;
            else if (!LIST_PUSH(owner->memory, &self->segments[axis], (segment){i, 1, cells}))
                return false;
        }
    return true;
}

static bool lie_edge_to_edge(const window *sliding)
{
    for (int axis = 0; axis < 2; axis++)
        if (sliding->size[axis] != sliding->stride[axis] || sliding->dilation[axis] != 1 ||
            sliding->before[axis])
            return false;
    return true;
}

bool plan_channelwise(plan *owner)
{
    operation op = owner->source->op;
    const kernel_set *kernels = owner->kernels;
    roles role = window_roles(op);
    channelwise self = {
        .kernel = op == OP_MAX_POOL                      ? kernels->max_pool
                  : op == OP_POOL_CELLS                  ? kernels->pool_cells
                  : op == OP_UNPOOL                      ? kernels->unpool
                  : op == OP_CONVOLUTION_KERNEL_GRADIENT ? kernels->depthwise_gradient
                                                         : kernels->depthwise,
        .goes_back = op == OP_CONVOLUTION_INPUT_GRADIENT,
        .extra = role.kernel,
    };
    self.source = self.goes_back ? role.result : role.images;
    self.target = self.goes_back ? role.images : role.result;
    mr_shape target = owner->operands[self.target].shape;
    const window *sliding = &owner->source->attributes.window;
    self.tiles_images = lie_edge_to_edge(sliding);
    self.rows_at_once = op == OP_UNPOOL && !self.tiles_images ? target.dims[1] : 1;
    self.band = larger(1, CHANNELWISE_BAND / target.dims[2]);

    const int64_t *source = owner->operands[self.source].shape.dims;
    int64_t cells = smaller(sliding->size[0], source[1]) * smaller(sliding->size[1], source[2]);
    owner->own_size = cells * (int64_t)(sizeof(tap) / sizeof(float));
    int64_t pieces = target.dims[0] * target.dims[1] / self.rows_at_once;
    int64_t values = mr_shape_size(owner->operands[role.result].shape) * cells / 4;
    bool sums = op == OP_CONVOLUTION_KERNEL_GRADIENT;
    owner->passes[0] = (pass){run_tile, (sums ? summing_tiles : independent_tiles)(owner, pieces, values)};
    if (sums)
        plan_partial_sums(owner, owner->groups * owner->passes[0].tiles);
    return cut_axis(&self, owner, 0) && cut_axis(&self, owner, 1) && plan_keep(owner, &self, sizeof self);
}
