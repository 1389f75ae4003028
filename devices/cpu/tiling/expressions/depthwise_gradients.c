/* Joins the instructions that take a gradient back through a depthwise convolution, a ReLU and a batch
 * normalization. The convolution's images and their gradient are then never stored. */
#include "devices/cpu/tiling/expressions/depthwise_gradients.h"

#include "devices/cpu/tiling/expressions/expression.h"
#include "devices/cpu/tiling/windows.h"

enum {
    LEAST_STREAMED = 1 << 22, /* values */
    EFFORT = 4,               /* for each value of the images, in copies of it */
};

/* The instructions, in the order that a chain has them. The kernel's gradient leads the last two. */
enum {
    ACTIVATION,
    UPSTREAM, /* any expression that gives the gradient of the convolution's result. It stays */
    OF_KERNEL,
    OF_IMAGES,
    OF_ACTIVATION,
    JOINED_COUNT,
    FOLLOWERS = OF_ACTIVATION - OF_KERNEL,
};
_Static_assert((int)FOLLOWERS <= MOST_FOLLOWERS, "a run locates them all");

static int64_t channels_of(const plan *leader)
{
    return leader->operands[0].shape.dims[3];
}

/* A tile's partial sums: the kernel's gradient, then the formula's sums and products. */
static int64_t partial_size(const plan *leader)
{
    return mr_shape_size(leader->operands[2].shape) + 2 * channels_of(leader);
}

static void run_tile(const work *at, int64_t tile)
{
    const plan *leader = at->plan;
    const work *of_images = at->follower;
    mr_shape images = leader->operands[0].shape;
    range rows = tile_range(images.dims[0] * images.dims[1], leader->passes[0].tiles, tile);
    int64_t size = partial_size(leader);
    depthwise_formula joined = {
        .formula = channels_formula(of_images->follower, 0),
        .weights = work_floats(of_images, 1),
        .of_weights = at->shared + (at->group * leader->passes[0].tiles + tile) * size,
        .fetched =
            (rows.first * images.dims[2] + smaller(CHANNELWISE_BAND, images.dims[1] * images.dims[2])) *
            images.dims[3],
        .streams = leader->groups * leader->turns * mr_shape_size(images) >= LEAST_STREAMED,
    };
    joined.formula.products = joined.of_weights + size - channels_of(leader);
    joined.formula.sums = joined.formula.products - channels_of(leader);
    work_fill(at, joined.of_weights, 0, at->turn == 0 ? size : 0);

    /* The rectangles are those of the images' gradient, but they lie in the formula's result. */
    work into_result = *of_images;
    into_result.operands = (void *[]){of_images->operands[0], NULL, joined.formula.result.values};
    channelwise_run(&into_result, rows, (window_call){at->kernels->depthwise_gradients, &joined});
}

/* A tile takes some rows of the partial sums, each with a value for every channel. */
static void add_partial_sums(const work *at, int64_t tile)
{
    channel_formula formula = channels_formula(at->follower->follower, 0);
    int64_t channels = channels_of(at->plan);
    int64_t size = partial_size(at->plan);
    int64_t cells = size / channels - 2;
    range mine = tile_range(cells + 2, at->plan->after.tiles, tile);
    for (int64_t row = mine.first; row < mine.end; row++) {
        float *partials = at->shared + row * channels;
        float *total = row < cells    ? work_floats(at, 2) + row * channels
                       : row == cells ? formula.sums
                                      : formula.products;
        work_fold(at, partials, size, at->plan->shared_size / size, channels, COMBINE_SUM);
        work_copy(at, total, partials, channels, COMBINE_NONE);
    }
}

static bool lies_within(const operand *view, const operand *whole)
{
    int64_t distance = operand_bytes(view, view->offset) - operand_bytes(whole, whole->offset);
    return view->space == whole->space && distance >= 0 &&
           distance < operand_bytes(whole, mr_shape_size(whole->shape));
}

/* Whether a tensor lasts only for a part, and no instruction from `next` on reads it. Inputs come before
 * outputs, so if the first operand in its place is an output, that place has a new owner. */
static bool is_spent(const operand *tensor, const plan *next, const plan *end)
{
    for (; next < end; next++)
        for (int i = 0; i < next->source->input_count + next->source->output_count; i++)
            if (lies_within(&next->operands[i], tensor))
                return tensor->space == SPACE_PART && i >= next->source->input_count;
    return tensor->space == SPACE_PART;
}

/* Whether an expression has this as its one output. */
static bool gives(const plan *writer, const operand *read)
{
    const instruction *source = writer->source;
    const operand *written = &writer->operands[source->input_count];
    return source->op == OP_MAP && source->output_count == 1 && read->space == SPACE_PART &&
           operands_start_together(written, read) &&
           mr_shape_size(written->shape) == mr_shape_size(read->shape);
}

static bool window_fits(const window *sliding)
{
    for (int axis = 0; axis < 2; axis++) {
        int64_t apart = sliding->dilation[axis] == 1 ? sliding->stride[axis] : 1;
        if (divide_up(sliding->size[axis], apart) > MOST_PULLED_CELLS)
            return false;
    }
    return true;
}

static bool windows_equal(const window *a, const window *b)
{
    for (int axis = 0; axis < 2; axis++)
        if (a->size[axis] != b->size[axis] || a->stride[axis] != b->stride[axis] ||
            a->dilation[axis] != b->dilation[axis] || a->before[axis] != b->before[axis])
            return false;
    return true;
}

static bool are_of_one_convolution(const plan *of_kernel, const plan *of_images)
{
    return of_kernel->source->op == OP_CONVOLUTION_KERNEL_GRADIENT &&
           of_images->source->op == OP_CONVOLUTION_INPUT_GRADIENT && is_depthwise(of_kernel) &&
           is_depthwise(of_images) &&
           windows_equal(&of_kernel->source->attributes.window, &of_images->source->attributes.window) &&
           operands_start_together(&of_kernel->operands[1], &of_images->operands[0]) &&
           shape_equal(of_kernel->operands[0].shape, of_images->operands[2].shape);
}

static bool has_shape_of_images(const plan *self, const plan *leader)
{
    mr_shape shape = self->operands[0].shape;
    return shape.dims[shape.rank - 1] == channels_of(leader) &&
           mr_shape_size(shape) == mr_shape_size(leader->operands[0].shape);
}

/* Outside the part, an output cannot lie on the upstream gradient, which its neighbours still need. */
static bool stores_outside_part(const plan *self)
{
    const operand *outputs = self->operands + self->source->input_count;
    for (int i = 0; i < self->source->output_count; i++)
        if (outputs[i].space == SPACE_PART)
            return false;
    return true;
}

static bool may_join(const plan *plans, const plan *end)
{
    const plan *leader = &plans[OF_KERNEL];
    const plan *last = &plans[OF_ACTIVATION];
    if (!are_of_one_convolution(leader, &plans[OF_IMAGES]) ||
        !window_fits(&leader->source->attributes.window))
        return false;
    const operand *images = &leader->operands[0];
    const operand *of_images = &plans[OF_IMAGES].operands[2];
    return gives(&plans[ACTIVATION], images) && gives(&plans[UPSTREAM], &leader->operands[1]) &&
           channels_pull_back(&plans[ACTIVATION], last, of_images) &&
           has_shape_of_images(&plans[ACTIVATION], leader) && has_shape_of_images(last, leader) &&
           stores_outside_part(last) && is_spent(images, &plans[UPSTREAM], leader) &&
           is_spent(images, leader + 1, end) && is_spent(of_images, last + 1, end);
}

static void leave_out(plan *self)
{
    self->passes[0] = self->after = (pass){0};
    self->shared_size = 0;
}

static void join(plan *plans)
{
    plan *leader = &plans[OF_KERNEL];
    mr_shape images = leader->operands[0].shape;
    int64_t tiles = summing_tiles(leader, images.dims[0] * images.dims[1], EFFORT * mr_shape_size(images));
    leader->followers = FOLLOWERS;
    leader->passes[0] = (pass){run_tile, tiles};
    leader->shared_size = leader->groups * tiles * partial_size(leader);
    leader->after = (pass){add_partial_sums, whole_tiles(leader, partial_size(leader) / channels_of(leader),
                                                         leader->shared_size)};
    leave_out(&plans[ACTIVATION]);
    leave_out(&plans[OF_IMAGES]);
    leave_out(&plans[OF_ACTIVATION]);
}

void join_depthwise_gradients(plan *first, const plan *end)
{
    for (; end - first >= JOINED_COUNT; first++)
        if (may_join(first, end))
            join(first);
}
