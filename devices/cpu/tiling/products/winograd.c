/* Decides whether Winograd's method suits a convolution, and cuts it into slices, blocks and tiles. */
#include "devices/cpu/tiling/products/winograd.h"

enum {
    LEAST_CHANNELS = 8,
    LEAST_SQUARES = 32, /* fewer do not repay the kernel's transform */
    WIDEST_SLICE = 256, /* and half that where both sides are sliced */
    NARROWEST_SLICE = 32,
    BLOCK = 2 * PLANE_ROWS,
    GRADIENT_BLOCK = 36,
    SUMMED_SQUARES = 128, /* by a tile of the kernel's gradient, to repay transforming its sums */
};

bool winograd_suits(const plan *convolution)
{
    const window *sliding = &convolution->source->attributes.window;
    for (int axis = 0; axis < 2; axis++)
        if (sliding->size[axis] != 3 || sliding->stride[axis] != 1 || sliding->dilation[axis] != 1)
            return false;
    roles role = window_roles(convolution->source->op);
    const int64_t *kernel = convolution->operands[role.kernel].shape.dims;
    const int64_t *result = convolution->operands[role.result].shape.dims;
    int64_t groups = convolution->source->attributes.groups;
    return smaller(kernel[2], kernel[3] / groups) >= (groups == 1 ? LEAST_CHANNELS : LINE_FLOATS) &&
           smaller(result[1], result[2]) >= WINOGRAD_OUTPUT &&
           count_squares(result) * convolution->groups * convolution->turns >= LEAST_SQUARES;
}

static planes lay_out(const plan *owner, int64_t rows, int64_t columns)
{
    int64_t lanes = owner->kernels->lanes;
    return (planes){NULL, round_to_odd_lines(rows * round_up(columns, lanes)), rows * lanes};
}

static slicing sliced(int64_t size, int64_t widest)
{
    int64_t width = smaller(size, round_up(divide_up(size, divide_up(size, widest)), NARROWEST_SLICE));
    return (slicing){size, width, divide_up(size, width)};
}

static int64_t count_slices(const winograd *self, const plan *owner)
{
    return owner->source->attributes.groups * self->channels.count * self->filters.count;
}

/* Each slice transforms the other side's images again, so slices are narrow only to occupy the threads.
 * The ranges of a kernel's gradient cut a sum, and may not follow their number. */
static void cut_tiles(winograd *self, plan *owner, int64_t most_ranges, bool is_gradient)
{
    for (int64_t widest = WIDEST_SLICE / (is_gradient ? 2 : 1);; widest /= 2) {
        self->channels = sliced(self->channels.size, is_gradient ? widest : self->channels.size);
        self->filters = sliced(self->filters.size, widest);
        int64_t others = owner->groups * count_slices(self, owner);
        self->ranges =
            smaller(most_ranges, divide_up(is_gradient ? WANTED_TILES : tiles_for_threads(owner), others));
        if (self->ranges * others >= larger(FEW_TILES, is_gradient ? 0 : owner->threads) ||
            widest <= NARROWEST_SLICE)
            break;
    }
}

/* The slices of a kernel's gradient cut no sum. */
static void narrow_slices(winograd *self, const plan *owner)
{
    while (!pass_fills_threads(owner, self->ranges * count_slices(self, owner))) {
        slicing *wider = self->filters.width > self->channels.width ? &self->filters : &self->channels;
        if (wider->width < 2 * NARROWEST_SLICE)
            return;
        *wider = sliced(wider->size, wider->width / 2 / NARROWEST_SLICE * NARROWEST_SLICE);
    }
}

/* The size of the fewest equal blocks of about `most` squares. */
static int64_t even_block(const winograd *self, int64_t most, int64_t unit)
{
    return round_up(divide_up(self->square_count, divide_up(self->square_count, most)), unit);
}

static void plan_convolution_tiles(winograd *self, plan *owner)
{
    self->block = even_block(self, BLOCK, PLANE_ROWS);
    self->unit = self->goes_back ? self->squares[0] * self->squares[1] : self->block;
    cut_tiles(self, owner, divide_up(self->square_count, larger(self->unit, self->block)), false);
    self->inputs = lay_out(owner, self->block, larger(self->channels.size, self->filters.width));
    self->kernels = lay_out(owner, self->channels.size, self->filters.width);
    int64_t slices = count_slices(self, owner);
    owner->shared_size = slices * WINOGRAD_PLANES * self->kernels.stride;
    owner->own_size = larger((WINOGRAD_PLANES + 1) * self->inputs.stride,
                             10 * (KERNEL_ROWS * self->filters.width + MOST_LANES));
    owner->before = (pass){winograd_kernel_tile, slices * divide_up(self->channels.size, KERNEL_ROWS)};
    owner->passes[0] = (pass){winograd_convolution_tile, slices * self->ranges};
}

static void plan_kernel_gradient_tiles(winograd *self, plan *owner)
{
    self->unit = self->block = even_block(self, GRADIENT_BLOCK, 1);
    cut_tiles(self, owner, larger(1, self->square_count / SUMMED_SQUARES), true);
    narrow_slices(self, owner);
    self->inputs = lay_out(owner, self->block, self->channels.width);
    self->outputs = lay_out(owner, self->block, self->filters.width);
    self->kernels = lay_out(owner, round_up(self->channels.width, MOST_LANES), self->filters.width);
    owner->own_size = WINOGRAD_PLANES * (self->inputs.stride + self->outputs.stride + self->kernels.stride);
    owner->passes[0] = (pass){winograd_kernel_gradient_tile, count_slices(self, owner) * self->ranges};
    if (owner->groups * self->ranges > 1)
        plan_partial_sums(owner, owner->groups * self->ranges);
}

bool plan_winograd(plan *owner)
{
    operation op = owner->source->op;
    winograd self = {.other = op == OP_CONVOLUTION_KERNEL_GRADIENT ? 1 : 2};
    const int64_t *other = owner->operands[self.other].shape.dims;
    self.channels.size = owner->operands[0].shape.dims[3] / owner->source->attributes.groups;
    self.filters.size = other[3] / owner->source->attributes.groups;
    const int64_t *first = owner->operands[0].shape.dims;
    self.goes_back =
        op == OP_CONVOLUTION_INPUT_GRADIENT && 5 * count_squares(first) <= 4 * count_squares(other);
    const int64_t *covered = self.goes_back ? first : other;
    self.square_count = count_squares(covered);
    for (int axis = 0; axis < 2; axis++) {
        int64_t before = owner->source->attributes.window.before[axis];
        self.before[axis] = op == OP_CONVOLUTION_INPUT_GRADIENT && !self.goes_back ? 2 - before : before;
        self.squares[axis] = divide_up(covered[axis + 1], WINOGRAD_OUTPUT);
    }
    owner->multiplies = true;
    (op == OP_CONVOLUTION_KERNEL_GRADIENT ? plan_kernel_gradient_tiles : plan_convolution_tiles)(&self,
                                                                                                 owner);
    return plan_keep(owner, &self, sizeof self);
}
