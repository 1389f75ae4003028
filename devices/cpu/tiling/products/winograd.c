/* 3x3 convolutions and their gradients by Winograd's method, with a quarter of the multiplications.
 *
 * The result is cut into squares of 4x4. Both inputs are transformed into 36 planes, which have a row for
 * each square (or a kernel's channel); the planes are multiplied pair by pair; and the products are
 * transformed back. The input's gradient is itself a convolution, with the kernel turned around. */
#include "devices/cpu/tiling/products/product.h"
#include "devices/cpu/tiling/windows.h"

enum {
    LEAST_CHANNELS = 24,
    LEAST_SQUARES = 32,       /* fewer do not repay the kernel's transform */
    KERNEL_ROWS = MOST_LANES, /* that are transformed at once */
};

typedef struct planes {
    int64_t width, stride; /* of a row, and between planes */
    int64_t offset;        /* in the staging memory */
} planes;

typedef struct winograd {
    product product;
    planes inputs, outputs, kernels;
    int64_t channels, filters; /* of the first operand, and of the images on the other side */
    int other;                 /* those images' operand */
    int64_t before[2], squares[2], square_count;
} winograd;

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
    return convolution->source->attributes.groups == 1 && smaller(kernel[2], kernel[3]) >= LEAST_CHANNELS &&
           smaller(result[1], result[2]) >= WINOGRAD_OUTPUT &&
           count_squares(result) * convolution->groups * convolution->turns >= LEAST_SQUARES;
}

static void transform_images(const work *at, transform which, int64_t tile)
{
    const winograd *self = at->plan->details;
    bool is_input = which == TRANSFORM_INPUT;
    int index = is_input ? 0 : self->other;
    const planes *layout = is_input ? &self->inputs : &self->outputs;
    const int64_t *dims = at->plan->operands[index].shape.dims;
    range mine = tile_range(self->square_count, at->plan->passes[0].tiles, tile);
    for (int64_t i = mine.first; i < mine.end; i++) {
        int64_t image = i / self->squares[1] / self->squares[0];
        int64_t y =
            i / self->squares[1] % self->squares[0] * WINOGRAD_OUTPUT - (is_input ? self->before[0] : 0);
        int64_t x = i % self->squares[1] * WINOGRAD_OUTPUT - (is_input ? self->before[1] : 0);
        square where = {
            .pixels = work_floats(at, index),
            .planes = at->staging + layout->offset + i * layout->width,
            .start = ((image * dims[1] + y) * dims[2] + x) * dims[3],
            .strides = {dims[2] * dims[3], dims[3]},
            .first = {-y, -x},
            .end = {dims[1] - y, dims[2] - x},
            .plane_stride = layout->stride,
            .channels = dims[3],
        };
        at->kernels->transform(which, &where);
    }
}

static void input_tile(const work *at, int64_t tile)
{
    transform_images(at, TRANSFORM_INPUT, tile);
    if (at->plan->source->op == OP_CONVOLUTION_KERNEL_GRADIENT)
        transform_images(at, TRANSFORM_OUTPUT_GRADIENT, tile);
}

static void output_tile(const work *at, int64_t tile)
{
    transform_images(at, TRANSFORM_OUTPUT, tile);
}

static void multiply_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    float *outputs = at->staging + self->outputs.offset;
    int64_t size = WINOGRAD_PLANES * self->kernels.stride;
    float *sums = at->shared + at->group * self->product.depth_tiles * size;
    if (at->plan->source->op == OP_CONVOLUTION_KERNEL_GRADIENT)
        product_run_tile(&self->product, at, tile, (float *[]){at->staging, outputs, sums}, size,
                         at->turn > 0);
    else
        product_run_tile(&self->product, at, tile, (float *[]){at->staging, at->shared, outputs}, 0, false);
}

/* Transforms some rows of a kernel, whose cells lie `cell` apart. */
static void transform_kernel_rows(const work *at, transform which, float *values, int64_t cell, range rows)
{
    const winograd *self = at->plan->details;
    for (int64_t row = rows.first; row < rows.end; row++) {
        square where = {
            .pixels = values + (row - rows.first) * self->filters,
            .planes = at->shared + row * self->kernels.width,
            .strides = {3 * cell, cell},
            .end = {3, 3},
            .plane_stride = self->kernels.stride,
            .channels = self->filters,
        };
        at->kernels->transform(which, &where);
    }
}

static void kernel_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    range rows = {tile * KERNEL_ROWS, smaller((tile + 1) * KERNEL_ROWS, self->channels)};
    int64_t cell = self->channels * self->filters;
    if (at->plan->source->op == OP_CONVOLUTION) {
        transform_kernel_rows(at, TRANSFORM_KERNEL, work_floats(at, 1) + rows.first * self->filters, cell,
                              rows);
        return;
    }
    int64_t turned_cell = KERNEL_ROWS * self->filters + MOST_LANES;
    for (int i = 0; i < 9; i++)
        at->kernels->copy(&(matrix){at->own + (8 - i) * turned_cell, self->filters, 1},
                          &(matrix){work_floats(at, 1) + i * cell + rows.first, 1, self->channels},
                          rows.end - rows.first, self->filters, COMBINE_NONE);
    transform_kernel_rows(at, TRANSFORM_KERNEL, at->own, turned_cell, rows);
}

static void kernel_gradient_tile(const work *at, int64_t tile)
{
    const winograd *self = at->plan->details;
    range rows = tile_range(self->channels, at->plan->after.tiles, tile);
    for (int i = 0; i < WINOGRAD_PLANES; i++)
        work_fold(at, at->shared + i * self->kernels.stride + rows.first * self->kernels.width,
                  WINOGRAD_PLANES * self->kernels.stride, at->plan->groups * self->product.depth_tiles,
                  (rows.end - rows.first) * self->kernels.width, COMBINE_SUM);
    transform_kernel_rows(at, TRANSFORM_KERNEL_GRADIENT, work_floats(at, 2) + rows.first * self->filters,
                          self->channels * self->filters, rows);
}

/* Planes lie an odd number of cache lines apart, so that they fall into different sets. */
static planes lay_out(int64_t rows, int64_t columns, int64_t offset)
{
    int64_t width = round_up(columns, MOST_LANES);
    return (planes){width, rows * width | MOST_LANES, offset};
}

static void plan_product(winograd *self, plan *owner, bool is_kernel_gradient)
{
    walk squares = walk_line(self->square_count, self->inputs.width);
    walk channels = walk_line(self->channels, 1);
    walk output_rows = walk_line(self->square_count, self->outputs.width);
    walk kernel_rows = walk_line(self->channels, self->kernels.width);
    self->product = (product){
        .batches = WINOGRAD_PLANES,
        .columns = self->outputs.width,
        .a_batch = self->inputs.stride,
        .b_batch = is_kernel_gradient ? self->outputs.stride : self->kernels.stride,
        .c_batch = is_kernel_gradient ? self->kernels.stride : self->outputs.stride,
        .b_column = 1,
        .a_rows = is_kernel_gradient ? channels : squares,
        .a_depth = is_kernel_gradient ? squares : channels,
        .b_depth = is_kernel_gradient ? output_rows : kernel_rows,
        .c_rows = is_kernel_gradient ? kernel_rows : output_rows,
    };
    product_plan(&self->product, owner, is_kernel_gradient);
}

bool plan_winograd(plan *owner)
{
    operation op = owner->source->op;
    bool is_kernel_gradient = op == OP_CONVOLUTION_KERNEL_GRADIENT;
    winograd self = {.channels = owner->operands[0].shape.dims[3], .other = is_kernel_gradient ? 1 : 2};
    const int64_t *other = owner->operands[self.other].shape.dims;
    self.filters = other[3];
    self.square_count = count_squares(other);
    for (int axis = 0; axis < 2; axis++) {
        int64_t before = owner->source->attributes.window.before[axis];
        self.before[axis] = op == OP_CONVOLUTION_INPUT_GRADIENT ? 2 - before : before;
        self.squares[axis] = divide_up(other[axis + 1], WINOGRAD_OUTPUT);
    }
    self.inputs = lay_out(self.square_count, self.channels, 0);
    self.outputs = lay_out(self.square_count, self.filters, WINOGRAD_PLANES * self.inputs.stride);
    self.kernels = lay_out(self.channels, self.filters, 0);
    owner->staging_size = self.outputs.offset + WINOGRAD_PLANES * self.outputs.stride;
    owner->shared_size = WINOGRAD_PLANES * self.kernels.stride;
    owner->own_size = 9 * (KERNEL_ROWS * self.filters + MOST_LANES);
    plan_product(&self, owner, is_kernel_gradient);

    int64_t tiles = summing_tiles(owner, self.square_count, owner->staging_size);
    owner->passes[0] = (pass){input_tile, tiles};
    owner->passes[1] = (pass){multiply_tile, self.product.tiles};
    if (is_kernel_gradient) {
        owner->shared_size *= owner->groups * self.product.depth_tiles;
        owner->after = (pass){kernel_gradient_tile, whole_tiles(owner, self.channels, owner->shared_size)};
    } else {
        owner->before = (pass){kernel_tile, divide_up(self.channels, KERNEL_ROWS)};
        owner->passes[2] = (pass){output_tile, tiles};
    }
    return plan_keep(owner, &self, sizeof self);
}
