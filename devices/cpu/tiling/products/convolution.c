/* A convolution and its gradients as products. Windows are read where they lie, in a padded copy of the
 * images if some hang over the edge. */
#include "devices/cpu/tiling/products/product.h"
#include "devices/cpu/tiling/windows.h"

/* The input's gradient is a product for each remainder of a position by the stride. */
typedef struct stride_phase {
    product product;
    int64_t starts[3]; /* in a, b and c */
} stride_phase;

typedef struct convolution {
    product whole;
    LIST(stride_phase) phases;

    /* The first operand, as the products read it. */
    int64_t before[2], size[2], strides[3];
    bool is_padded;
} convolution;

/* The floats that a number of the operands' values fill. Narrow ones come in pairs. */
static int64_t in_floats(const plan *owner, int64_t values)
{
    return dtype_is_narrow(owner->operands[0].dtype) ? values / 2 : values;
}

static void pad_tile(const work *at, int64_t tile)
{
    const convolution *self = at->plan->details;
    const int64_t *dims = at->plan->operands[0].shape.dims;
    int64_t pixel = in_floats(at->plan, dims[3]);
    range mine = tile_range(dims[0] * self->size[0], at->plan->passes[0].tiles, tile);
    for (int64_t row = mine.first; row < mine.end; row++) {
        float *to = at->staging + row * self->size[1] * pixel;
        int64_t y = row % self->size[0] - self->before[0];
        work_fill(at, to, 0, self->size[1] * pixel);
        if (y >= 0 && y < dims[1])
            work_copy(at, to + self->before[1] * pixel,
                      work_floats(at, 0) + (row / self->size[0] * dims[1] + y) * dims[2] * pixel,
                      dims[2] * pixel, COMBINE_NONE);
    }
}

static float *padded(const work *at)
{
    const convolution *self = at->plan->details;
    return self->is_padded ? at->staging : work_floats(at, 0);
}

static void whole_tile(const work *at, int64_t tile)
{
    product_run_whole(at, tile, padded(at), work_floats(at, 1));
}

static void pack_phase_tile(const work *at, int64_t tile)
{
    const convolution *self = at->plan->details;
    const stride_phase *mine = &self->phases.items[tile % self->phases.count];
    if (tile / (int64_t)self->phases.count < mine->product.packing_tiles)
        product_pack_tile(&mine->product, at, tile / (int64_t)self->phases.count,
                          work_address(at, 1, mine->starts[1]));
}

static void phase_tile(const work *at, int64_t tile)
{
    const convolution *self = at->plan->details;
    const stride_phase *mine = &self->phases.items[tile % self->phases.count];
    float *operands[] = {padded(at) + in_floats(at->plan, mine->starts[0]),
                         work_address(at, 1, mine->starts[1]), work_floats(at, 2) + mine->starts[2]};
    if (tile / (int64_t)self->phases.count < mine->product.tiles)
        product_run_tile(&mine->product, at, tile / (int64_t)self->phases.count, operands, 0, false);
}

static void plan_padding(convolution *self, plan *owner)
{
    const window *sliding = &owner->source->attributes.window;
    roles role = window_roles(owner->source->op);
    const int64_t *dims = owner->operands[0].shape.dims;
    for (int axis = 0; axis < 2; axis++) {
        int64_t last_cell = sliding->size[axis] - 1;
        int64_t last =
            window_source(sliding, axis, owner->operands[role.result].shape.dims[axis + 1] - 1, last_cell);
        self->before[axis] = sliding->before[axis];
        if (role.result == 0) {
            self->before[axis] =
                larger(0, window_source(sliding, axis, 0, last_cell)) / sliding->stride[axis];
            last = (owner->operands[role.images].shape.dims[axis + 1] - 1 + sliding->before[axis]) /
                   sliding->stride[axis];
        }
        self->size[axis] = self->before[axis] + larger(last + 1, dims[axis + 1]);
        self->is_padded |= self->size[axis] > dims[axis + 1];
    }
    self->strides[2] = dims[3];
    self->strides[1] = self->size[1] * self->strides[2];
    self->strides[0] = self->size[0] * self->strides[1];
    if (!self->is_padded)
        return;
    owner->staging_size = in_floats(owner, dims[0] * self->strides[0]);
    owner->passes[0] =
        (pass){pad_tile, independent_tiles(owner, dims[0] * self->size[0], owner->staging_size)};
}

static void plan_whole(convolution *self, plan *owner)
{
    const window *sliding = &owner->source->attributes.window;
    roles role = window_roles(owner->source->op);
    const int64_t *kernel = owner->operands[role.kernel].shape.dims;
    const int64_t *result = owner->operands[role.result].shape.dims;
    const int64_t *strides = self->strides;
    walk pixels = {{result[0], result[1], result[2]},
                   {strides[0], strides[1] * sliding->stride[0], strides[2] * sliding->stride[1]}};
    walk cells = {{kernel[0], kernel[1], kernel[2]},
                  {strides[1] * sliding->dilation[0], strides[2] * sliding->dilation[1], 1}};
    walk result_rows = walk_line(result[0] * result[1] * result[2], kernel[3]);
    walk kernel_rows = walk_line(kernel[0] * kernel[1] * kernel[2], kernel[3]);
    bool is_forward = owner->source->op == OP_CONVOLUTION;
    int64_t filters = kernel[3] / owner->source->attributes.groups;
    self->whole = (product){
        .batches = owner->source->attributes.groups,
        .columns = filters,
        .a_batch = kernel[2],
        .b_batch = filters,
        .c_batch = filters,
        .b_column = 1,
        .a_rows = is_forward ? pixels : cells,
        .a_depth = is_forward ? cells : pixels,
        .b_depth = is_forward ? kernel_rows : result_rows,
        .c_rows = is_forward ? result_rows : kernel_rows,
    };
    product_plan_whole(&self->whole, owner);
    owner->passes[1] = (pass){whole_tile, self->whole.tiles};
}

static stride_phase describe_phase(const convolution *self, const plan *owner, int64_t y, int64_t x)
{
    const window *sliding = &owner->source->attributes.window;
    const int64_t *kernel = owner->operands[1].shape.dims;
    const int64_t *images = owner->operands[2].shape.dims;
    const int64_t *strides = self->strides;
    int64_t filters = kernel[3] / owner->source->attributes.groups;
    int64_t cell = kernel[2] * kernel[3];
    int64_t line = images[2] * images[3];
    reach down = window_reach(sliding, 0, y, true);
    reach across = window_reach(sliding, 1, x, true);
    int64_t height = divide_up(images[1] - y, sliding->stride[0]);
    int64_t width = divide_up(images[2] - x, sliding->stride[1]);
    product described = {
        .batches = owner->source->attributes.groups,
        .columns = kernel[2],
        .a_batch = filters,
        .b_batch = filters,
        .c_batch = kernel[2],
        .b_column = kernel[3],
        .a_rows = {{images[0], height, width}, {strides[0], strides[1], strides[2]}},
        .a_depth = {{down.count, across.count, filters},
                    {down.source_step * strides[1], across.source_step * strides[2], 1}},
        .b_depth = {{down.count, across.count, filters},
                    {down.step * kernel[1] * cell, across.step * cell, 1}},
        .c_rows = {{images[0], height, width},
                   {images[1] * line, sliding->stride[0] * line, sliding->stride[1] * images[3]}},
    };
    return (stride_phase){
        described,
        {(down.source + self->before[0]) * strides[1] + (across.source + self->before[1]) * strides[2],
         (down.first * kernel[1] + across.first) * cell, y * line + x * images[3]}};
}

static bool plan_phases(convolution *self, plan *owner)
{
    const window *sliding = &owner->source->attributes.window;
    const int64_t *images = owner->operands[2].shape.dims;
    int64_t tiles = 0;
    int64_t packing_tiles = 0;
    for (int64_t y = 0; y < smaller(sliding->stride[0], images[1]); y++)
        for (int64_t x = 0; x < smaller(sliding->stride[1], images[2]); x++) {
            stride_phase next = describe_phase(self, owner, y, x);
            product_plan_with_weights(&next.product, owner);
            packing_tiles = larger(packing_tiles, next.product.packing_tiles);
            tiles = larger(tiles, next.product.tiles);
            if (!LIST_PUSH(owner->memory, &self->phases, next))
                return false;
        }
    owner->before = (pass){pack_phase_tile, packing_tiles * (int64_t)self->phases.count};
    owner->passes[1] = (pass){phase_tile, tiles * (int64_t)self->phases.count};
    return true;
}

bool plan_convolution(plan *owner)
{
    if (is_depthwise(owner))
        return plan_channelwise(owner);
    if (winograd_suits(owner))
        return plan_winograd(owner);
    if (pixelwise_suits(owner))
        return plan_pixelwise(owner);
    convolution self = {0};
    plan_padding(&self, owner);
    if (owner->source->op != OP_CONVOLUTION_INPUT_GRADIENT)
        plan_whole(&self, owner);
    else if (!plan_phases(&self, owner))
        return false;
    return plan_keep(owner, &self, sizeof self);
}
