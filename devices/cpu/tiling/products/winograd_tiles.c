/* Runs the tiles of Winograd's method: transforms, products of planes, and transforms back. */
#include "devices/cpu/tiling/products/blank_windows.h"
#include "devices/cpu/tiling/products/outliers.h"
#include "devices/cpu/tiling/products/winograd.h"

/* What one tile takes. Its channels and filters count from the start of a pixel. */
typedef struct share {
    range squares, channels, filters;
    int64_t range, slice;
} share;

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
    mine.squares = tile_range_in_units(self->square_count, self->unit, self->ranges, mine.range);
    return mine;
}

static planes placed(planes layout, float *values)
{
    layout.values = values;
    return layout;
}

/* Returns whether it read a large value. */
static bool transform_images(const work *at, transform which, range squares, range channels, planes where)
{
    const winograd *self = at->plan->details;
    bool is_input = which == TRANSFORM_INPUT || which == TRANSFORM_INPUT_GRADIENT;
    int index = is_input == self->goes_back ? self->other : 0;
    const int64_t *dims = at->plan->operands[index].shape.dims;
    square_run run = {
        .pixels = at->operands[index],
        .dtype = at->plan->operands[index].dtype,
        .strides = {dims[2] * dims[3], dims[3]},
        .channels = range_size(channels),
        .step = WINOGRAD_OUTPUT * dims[3],
        .planes = where,
    };
    bool has_large = false;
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
        has_large |= at->kernels->transform(which, &run);
        run.planes.values += run.count * at->kernels->lanes;
    }
    return has_large;
}

/* As much of some images as a block takes, from a little over a row of squares after it. */
static stretch coming_pixels(const work *at, int index, range block)
{
    const winograd *self = at->plan->details;
    const operand *images = &at->plan->operands[index];
    int64_t each = mr_shape_size(images->shape) / self->square_count;
    int64_t first = smaller(block.end + 5 * self->squares[1] / 4, self->square_count);
    bool is_wanted = images->space != SPACE_PART && at->plan->source->attributes.groups == 1;
    int64_t count = is_wanted ? smaller(range_size(block), self->square_count - first) : 0;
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
    work_clear(at, (matrix){work_floats(at, 2) + first * dims[3] + channels.first, dims[3], 1}, end - first,
               range_size(channels));
}

static void mend_result(const work *at, range squares, share mine, bool has_large)
{
    clear_blank_windows(at, squares, mine.channels, mine.filters);
    if (has_large)
        outliers_convolve_again(at, squares, mine.channels, mine.filters);
}

/* Each plane of outputs takes the place of the plane of inputs that was read just before. */
void winograd_convolution_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    share mine = share_of_tile(self, tile);
    plane_product product = {
        .a = placed(self->inputs, at->own + self->inputs.stride),
        .b = kernel_planes(at, mine.slice),
        .c = placed(self->inputs, at->own),
        .columns = range_size(mine.filters),
        .depth = range_size(mine.channels),
    };
    bool any_has_large = false;
    for (int64_t first = mine.squares.first; first < mine.squares.end; first += self->block) {
        range block = {first, smaller(first + self->block, mine.squares.end)};
        product.rows = range_size(block);
        bool has_large = transform_images(at, self->goes_back ? TRANSFORM_OUTPUT_GRADIENT : TRANSFORM_INPUT,
                                          block, mine.channels, product.a);
        multiply_planes(at, product, block);
        if (self->goes_back)
            clear_images(at, block, mine.filters);
        transform_images(at, self->goes_back ? TRANSFORM_INPUT_GRADIENT : TRANSFORM_OUTPUT, block,
                         mine.filters, product.c);
        if (!self->goes_back)
            mend_result(at, block, mine, has_large);
        any_has_large |= has_large;
    }
    if (!self->goes_back)
        return;
    const int64_t *result = at->plan->operands[2].shape.dims;
    int64_t each = count_squares(result) / result[0];
    range squares = {mine.squares.first / self->unit * each, mine.squares.end / self->unit * each};
    mend_result(at, squares, mine, any_has_large);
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
        .channels = range_size(filters),
        .count = range_size(channels),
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

void winograd_kernel_tile(const work *at, int64_t tile)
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

void winograd_kernel_gradient_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    share mine = share_of_tile(self, tile);
    plane_product product = {
        .a = placed(self->inputs, at->own),
        .b = placed(self->outputs, at->own + WINOGRAD_PLANES * self->inputs.stride),
        .c = placed(self->kernels, at->own + WINOGRAD_PLANES * (self->inputs.stride + self->outputs.stride)),
        .rows = range_size(mine.channels),
        .columns = range_size(mine.filters),
        .transposes_a = true,
    };
    bool has_outliers = false;
    for (int64_t first = mine.squares.first; first < mine.squares.end; first += self->block) {
        range block = {first, smaller(first + self->block, mine.squares.end)};
        product.depth = range_size(block);
        if (transform_images(at, TRANSFORM_INPUT, block, mine.channels, product.a))
            has_outliers |= outliers_leave_out(at, block, mine.channels, product.a);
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
    if (has_outliers)
        outliers_add_to_gradient(at, mine.squares, mine.channels, mine.filters, sums);
}
