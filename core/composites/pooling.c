/* Pooling: the largest value, or the mean, of every window. */
#include "core/composites/composites.h"

#include "core/graph/table.h"

#include <math.h>

/* Unlike a plain maximum, pooling gives the whole gradient to the first of equal values. */
static void first_maximum_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor *cells = self->inputs[1];
    mr_tensor *positions = mr_op_expand_dims(op_iota(cells, tensor_dim(cells, 3)), -1);
    mr_tensor *is_first = mr_op_equal(mr_op_expand_dims(mr_op_argmax(cells, 3), 3), positions);
    gradients[1] = mr_op_multiply(is_first, mr_op_expand_dims(*upstream, 3));
}

static void define_max_pool(mr_tensor *self, mr_tensor **outputs)
{
    const int64_t *dims = self->shape.dims;
    mr_tensor *cells = mr_op_reshape(op_unfold(self->inputs[0], self->attributes.window),
                                     MR_SHAPE(dims[0], dims[1], dims[2], MR_UNKNOWN, dims[3]));
    outputs[0] = op_with_gradient(first_maximum_gradient, TENSORS(mr_op_max(cells, 3), cells));
}

static void max_pool_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    gradients[0] = tensor_kernel(OP_MAX_POOL_GRADIENT, self->attributes, TENSORS(self->inputs[0], *upstream));
}

static size_t pooled_shape(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = window_positions(self, tensor_dim(self->inputs[0], 3));
    return 1;
}

OPERATION_ROW(max_pool_row, KIND_KERNEL, pooled_shape, max_pool_gradient, no_products, batch_in_all,
              ROUNDS_OPERANDS, 0, define_max_pool);
OPERATION_ROW(max_pool_gradient_row, KIND_KERNEL, like_first_input, NULL, no_products, batch_in_all,
              ROUNDS_OPERANDS, 0, NULL);

static size_t cells_shape(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0] = (tensor_type){self->inputs[1]->shape, MR_INT32};
    return 1;
}

static size_t unpooled_shape(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = window_images(self, tensor_dim(self->inputs[0], 3));
    return 1;
}

OPERATION_ROW(pool_cells_row, KIND_KERNEL, cells_shape, NULL, no_products, batch_in_all, ROUNDS_OPERANDS,
              1U << 2, NULL);
OPERATION_ROW(unpool_row, KIND_KERNEL, unpooled_shape, NULL, no_products, batch_in_all, ROUNDS_OPERANDS, 0,
              NULL);

/* Its inputs are the maxima, the images and the cells. */
static void gradient_by_cells(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor *cells = self->inputs[2];
    const mr_tensor *kernel = cells;
    while (kernel->op == OP_IDENTITY) /* a scan has kept its result: see body_write */
        kernel = kernel->inputs[1];
    gradients[1] = tensor_apply(OP_UNPOOL, kernel->attributes, TENSORS(cells, op_contiguous(*upstream)));
}

/* Where the device can note which cells were the largest, the images need not be kept for the gradient. */
mr_tensor *op_max_pool(mr_tensor *images, window_request request)
{
    placed_window placed;
    if (!window_place(images, request, -INFINITY, &placed))
        return NULL;
    attributes options = {.window = placed.window};
    mr_tensor *maxima = tensor_kernel(OP_MAX_POOL, options, TENSORS(placed.images));
    const abilities *able = images->graph->abilities;
    if (!maxima || !able)
        return maxima;
    mr_tensor *cells = tensor_apply(OP_POOL_CELLS, options, TENSORS(maxima->inputs[0], maxima));
    if (cells && !able->claims(able, cells))
        return maxima;
    return op_with_gradient(gradient_by_cells, TENSORS(maxima, maxima->inputs[0], cells));
}

/* A depthwise convolution with ones. */
static mr_tensor *window_sums(const placed_window *placed)
{
    int64_t channels = tensor_dim(placed->images, 3);
    if (channels > INT32_MAX)
        return tensor_fail(placed->images, "cannot pool more than %d channels", INT32_MAX);
    mr_shape shape = MR_SHAPE(placed->window.size[0], placed->window.size[1], 1, channels);
    mr_tensor *ones = op_filled(placed->images, 1, shape);
    attributes options = {.window = placed->window, .groups = (int32_t)channels};
    return tensor_kernel(OP_CONVOLUTION, options, TENSORS(placed->images, ones));
}

mr_tensor *op_average_pool(mr_tensor *images, window_request request)
{
    placed_window placed;
    if (!window_place(images, request, 0, &placed))
        return NULL;
    mr_tensor *sums = window_sums(&placed);
    if (!request.same)
        return mr_op_affine(sums, 1 / ((double)request.size[0] * request.size[1]), 0);
    /* Summing an image of ones counts the cells that are not padding. */
    mr_shape one_channel = MR_SHAPE(1, tensor_dim(images, 1), tensor_dim(images, 2), 1);
    if (!window_place(op_filled(images, 1, one_channel), request, 0, &placed))
        return NULL;
    return mr_op_divide(sums, window_sums(&placed));
}
