/* 3x3 convolutions and their gradients by Winograd's method, with a quarter of the multiplications.
 *
 * The result is cut into squares of 4x4. Both inputs are transformed into 36 planes, which have a row for
 * each square (or a kernel's channel); the planes are multiplied pair by pair; and the products are
 * transformed back. A tile takes a block of squares at a time through all of that, so its planes stay in
 * cache.
 *
 * The input's gradient is itself a convolution, with the kernel turned around. Where a small result has many
 * fewer squares than the input, it goes back through the forward steps instead, and adds squares of 6x6. */
#include "devices/cpu/tiling/products/blank_windows.h"
#include "devices/cpu/tiling/windows.h"

enum {
    LEAST_CHANNELS = 8,
    LEAST_SQUARES = 32,       /* fewer do not repay the kernel's transform */
    KERNEL_ROWS = MOST_LANES, /* that are transformed at once */
    WIDEST_SLICE = 256,       /* and half that where both sides are sliced */
    NARROWEST_SLICE = 32,
    BLOCK = 2 * PLANE_ROWS,
    GRADIENT_BLOCK = 36,
    SUMMED_SQUARES = 128, /* by a tile of the kernel's gradient, to repay transforming its sums */
};

/* One group's channels or filters, cut so that each tile takes one slice. */
typedef struct slicing {
    int64_t size, width, count;
} slicing;

typedef struct winograd {
    slicing channels, filters; /* of the first operand, and of the images on the other side */
    int other;                 /* those images' operand */
    int64_t before[2], squares[2], square_count;
    bool goes_back;                  /* through the forward steps */
    int64_t unit;                    /* the squares that must be in one tile */
    int64_t block;                   /* the squares that are transformed at once */
    int64_t ranges;                  /* of squares, one for each tile */
    planes inputs, outputs, kernels; /* their layouts, for one slice */
} winograd;

/* What one tile takes. Its channels and filters count from the start of a pixel. */
typedef struct share {
    range squares, channels, filters;
    int64_t range, slice;
} share;

static int64_t count_squares(const int64_t *images)
{
    return images[0] * divide_up(images[1], WINOGRAD_OUTPUT) * divide_up(images[2], WINOGRAD_OUTPUT);
}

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
    return smaller(kernel[2], kernel[3] / groups) >= (groups == 1 ? LEAST_CHANNELS : CACHE_LINE) &&
           smaller(result[1], result[2]) >= WINOGRAD_OUTPUT &&
           count_squares(result) * convolution->groups * convolution->turns >= LEAST_SQUARES;
}

static int64_t length_of(range items)
{
    return items.end - items.first;
}

static range slice_of(const slicing *whole, int64_t group, int64_t index)
{
    int64_t start = group * whole->size;
    return (range){start + index * whole->width, start + smaller((index + 1) * whole->width, whole->size)};
}

static share share_of_slice(const winograd *self, int64_t slice)
{
    int64_t group = slice / (self->channels.count * self->filters.count);
    return (share){
        .channels = slice_of(&self->channels, group, slice / self->filters.count % self->channels.count),
        .filters = slice_of(&self->filters, group, slice % self->filters.count),
        .slice = slice,
    };
}

static share share_of_tile(const winograd *self, int64_t tile)
{
    share mine = share_of_slice(self, tile / self->ranges);
    mine.range = tile % self->ranges;
    range units = tile_range(divide_up(self->square_count, self->unit), self->ranges, mine.range);
    mine.squares = (range){units.first * self->unit, smaller(units.end * self->unit, self->square_count)};
    return mine;
}

static planes placed(planes layout, float *values)
{
    layout.values = values;
    return layout;
}

static void transform_images(const work *at, transform which, range squares, range channels, planes where)
{
    const winograd *self = at->plan->details;
    bool is_input = which == TRANSFORM_INPUT || which == TRANSFORM_INPUT_GRADIENT;
    int index = is_input == self->goes_back ? self->other : 0;
    const int64_t *dims = at->plan->operands[index].shape.dims;
    square_run run = {
        .pixels = at->operands[index],
        .dtype = at->plan->operands[index].dtype,
        .strides = {dims[2] * dims[3], dims[3]},
        .channels = length_of(channels),
        .step = WINOGRAD_OUTPUT * dims[3],
        .planes = where,
    };
    for (int64_t i = squares.first; i < squares.end; i += run.count) {
        int64_t line = i / self->squares[1];
        int64_t column = i % self->squares[1];
        int64_t corner[] = {line % self->squares[0] * WINOGRAD_OUTPUT, column * WINOGRAD_OUTPUT};
        for (int axis = 0; axis < 2; axis++) {
            run.first[axis] = (is_input ? self->before[axis] : 0) - corner[axis];
            run.end[axis] = run.first[axis] + dims[axis + 1];
        }
        int64_t y = line / self->squares[0] * dims[1] - run.first[0];
        run.start = (y * dims[2] - run.first[1]) * dims[3] + channels.first;
        run.count = smaller(self->squares[1] - column, squares.end - i);
        at->kernels->transform(which, &run);
        run.planes.values += run.count * at->kernels->lanes;
    }
}

/* As much of some images as a block takes, from a little over a row of squares after it. */
static stretch coming_pixels(const work *at, int index, range block)
{
    const winograd *self = at->plan->details;
    const operand *images = &at->plan->operands[index];
    int64_t each = mr_shape_size(images->shape) / self->square_count;
    int64_t first = smaller(block.end + 5 * self->squares[1] / 4, self->square_count);
    bool is_wanted = images->space != SPACE_PART && at->plan->source->attributes.groups == 1;
    int64_t count = is_wanted ? smaller(length_of(block), self->square_count - first) : 0;
    return (stretch){work_address(at, index, first * each), .bytes = operand_bytes(images, count * each)};
}

/* On the way it fetches the next block's pixels, which the transforms have no time to wait for, and then what
 * the rest of the chain needs. */
static void multiply_planes(const work *at, plane_product product, range block)
{
    const winograd *self = at->plan->details;
    stretch coming[] = {coming_pixels(at, 0, block), coming_pixels(at, self->other, block)};
    product.ahead =
        &(lookahead){coming + !coming[0].bytes, coming + 1 + !!coming[1].bytes, .then = at->ahead};
    for (int i = 0; i < WINOGRAD_PLANES; i++) {
        at->kernels->multiply_planes(&product);
        product.a.values += product.a.stride;
        product.b.values += product.b.stride;
        product.c.values += product.c.stride;
    }
}

static planes kernel_planes(const work *at, int64_t slice)
{
    const winograd *self = at->plan->details;
    return placed(self->kernels, at->shared + slice * WINOGRAD_PLANES * self->kernels.stride);
}

/* Zeroes these channels of the images that start in a block. */
static void clear_images(const work *at, range block, range channels)
{
    const winograd *self = at->plan->details;
    const int64_t *dims = at->plan->operands[2].shape.dims;
    int64_t first = divide_up(block.first, self->unit) * dims[1] * dims[2];
    int64_t end = divide_up(block.end, self->unit) * dims[1] * dims[2];
    at->kernels->copy(&(matrix){work_floats(at, 2) + first * dims[3] + channels.first, dims[3], 1},
                      &(matrix){&(float){0}, 0, 0}, end - first, length_of(channels), COMBINE_NONE);
}

/* Each plane of outputs takes the place of the plane of inputs that was read just before. */
static void convolution_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    share mine = share_of_tile(self, tile);
    plane_product product = {
        .a = placed(self->inputs, at->own + self->inputs.stride),
        .b = kernel_planes(at, mine.slice),
        .c = placed(self->inputs, at->own),
        .columns = length_of(mine.filters),
        .depth = length_of(mine.channels),
    };
    for (int64_t first = mine.squares.first; first < mine.squares.end; first += self->block) {
        range block = {first, smaller(first + self->block, mine.squares.end)};
        product.rows = length_of(block);
        transform_images(at, self->goes_back ? TRANSFORM_OUTPUT_GRADIENT : TRANSFORM_INPUT, block,
                         mine.channels, product.a);
        multiply_planes(at, product, block);
        if (self->goes_back)
            clear_images(at, block, mine.filters);
        transform_images(at, self->goes_back ? TRANSFORM_INPUT_GRADIENT : TRANSFORM_OUTPUT, block,
                         mine.filters, product.c);
        if (!self->goes_back)
            clear_blank_windows(at, block, mine.channels, mine.filters);
    }
    if (!self->goes_back)
        return;
    const int64_t *result = at->plan->operands[2].shape.dims;
    int64_t each = count_squares(result) / result[0];
    range squares = {mine.squares.first / self->unit * each, mine.squares.end / self->unit * each};
    clear_blank_windows(at, squares, mine.channels, mine.filters);
}

/* The squares of a kernel of this shape, for a range of the images' channels. */
static square_run kernel_squares(const operand *kernel, void *values, range channels, range filters)
{
    const int64_t *dims = kernel->shape.dims;
    return (square_run){
        .pixels = values,
        .dtype = kernel->dtype,
        .start = channels.first % dims[2] * dims[3] + filters.first,
        .strides = {3 * dims[2] * dims[3], dims[2] * dims[3]},
        .channels = length_of(filters),
        .count = length_of(channels),
        .step = dims[3],
    };
}

/* Copies them with their channels and filters exchanged, and perhaps with their cells in reverse. */
static square_run transposed(const work *at, square_run run, bool reverses)
{
    int64_t cell = run.count * run.channels | MOST_LANES;
    float *widened = at->own + 9 * cell;
    for (int i = 0; i < 9; i++) {
        void *values = work_address(at, 1, run.start + i * run.strides[1]);
        matrix from = {values, 1, run.step};
        if (run.dtype != MR_FLOAT32) {
            at->kernels->widen(widened, run.channels, &(packed_matrix){values, run.step, 1}, run.dtype,
                               run.count, run.channels);
            from = (matrix){widened, 1, run.channels};
        }
        at->kernels->copy(&(matrix){at->own + (reverses ? 8 - i : i) * cell, run.count, 1}, &from,
                          run.channels, run.count, COMBINE_NONE);
    }
    return (square_run){at->own,
                        MR_FLOAT32,
                        .strides = {3 * cell, cell},
                        .channels = run.count,
                        .count = run.channels,
                        .step = run.count};
}

static void kernel_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    int64_t pieces = divide_up(self->channels.size, KERNEL_ROWS);
    share mine = share_of_slice(self, tile / pieces);
    int64_t row = tile % pieces * KERNEL_ROWS;
    range rows = {mine.channels.first + row,
                  smaller(mine.channels.first + row + KERNEL_ROWS, mine.channels.end)};
    const operand *kernel = &at->plan->operands[1];
    square_run run =
        at->plan->source->op == OP_CONVOLUTION
            ? kernel_squares(kernel, at->operands[1], rows, mine.filters)
            : transposed(at, kernel_squares(kernel, at->operands[1], mine.filters, rows), !self->goes_back);
    run.planes = kernel_planes(at, mine.slice);
    run.planes.values += row * at->kernels->lanes;
    at->kernels->transform(TRANSFORM_KERNEL, &run);
}

static void kernel_gradient_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    share mine = share_of_tile(self, tile);
    plane_product product = {
        .a = placed(self->inputs, at->own),
        .b = placed(self->outputs, at->own + WINOGRAD_PLANES * self->inputs.stride),
        .c = placed(self->kernels, at->own + WINOGRAD_PLANES * (self->inputs.stride + self->outputs.stride)),
        .rows = length_of(mine.channels),
        .columns = length_of(mine.filters),
        .transposes_a = true,
    };
    for (int64_t first = mine.squares.first; first < mine.squares.end; first += self->block) {
        range block = {first, smaller(first + self->block, mine.squares.end)};
        product.depth = length_of(block);
        transform_images(at, TRANSFORM_INPUT, block, mine.channels, product.a);
        transform_images(at, TRANSFORM_OUTPUT_GRADIENT, block, mine.filters, product.b);
        multiply_planes(at, product, block);
        product.accumulates = true;
    }
    const operand *kernel = &at->plan->operands[2];
    int64_t partial = (at->group * self->ranges + mine.range) * mr_shape_size(kernel->shape);
    float *sums = at->plan->after.tiles ? at->shared + partial : work_floats(at, 2);
    square_run run = kernel_squares(kernel, sums, mine.channels, mine.filters);
    run.planes = product.c;
    run.accumulates = at->turn > 0;
    at->kernels->transform(TRANSFORM_KERNEL_GRADIENT, &run);
}

/* Planes lie an odd number of cache lines apart, so that they fall into different sets. */
static planes lay_out(const plan *owner, int64_t rows, int64_t columns)
{
    int64_t lanes = owner->kernels->lanes;
    return (planes){NULL, round_up(rows * round_up(columns, lanes), CACHE_LINE) | CACHE_LINE, rows * lanes};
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
    owner->before = (pass){kernel_tile, slices * divide_up(self->channels.size, KERNEL_ROWS)};
    owner->passes[0] = (pass){convolution_tile, slices * self->ranges};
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
    owner->passes[0] = (pass){kernel_gradient_tile, count_slices(self, owner) * self->ranges};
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
