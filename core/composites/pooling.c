/* Pooling: the largest value, or the mean, of every window. */
#include "core/composites/composites.h"

#include <math.h>

/* N,OH,OW,cells,C */
static mr_tensor *window_cells(const placed_window *placed)
{
    mr_tensor *windows = op_unfold(placed->images, placed->window, placed->positions);
    return mr_op_reshape(windows, MR_SHAPE(tensor_dim(windows, 0), placed->positions[0], placed->positions[1],
                                           MR_UNKNOWN, tensor_dim(windows, -1)));
}

/* Unlike a plain maximum, pooling gives the whole gradient to the first of equal values. */
static void first_maximum_gradient(mr_tensor *self, mr_tensor *upstream, mr_tensor **gradients)
{
    mr_tensor *cells = self->inputs[1];
    mr_tensor *positions = mr_op_expand_dims(op_iota(cells, tensor_dim(cells, 3)), -1);
    mr_tensor *is_first = mr_op_equal(mr_op_expand_dims(mr_op_argmax(cells, 3), 3), positions);
    gradients[1] = mr_op_multiply(is_first, mr_op_expand_dims(upstream, 3));
}

static void max_pool_gradient(mr_tensor *self, mr_tensor *upstream, mr_tensor **gradients)
{
    mr_tensor *images = self->inputs[0];
    gradients[0] =
        tensor_kernel(OP_MAX_POOL_GRADIENT, images->shape, self->attributes, TENSORS(images, upstream));
}

mr_tensor *op_max_pool(mr_tensor *images, window_request request)
{
    placed_window placed;
    if (!window_place(images, request, -INFINITY, &placed))
        return NULL;
    mr_shape shape =
        MR_SHAPE(tensor_dim(images, 0), placed.positions[0], placed.positions[1], tensor_dim(images, 3));
    mr_tensor *self =
        tensor_kernel(OP_MAX_POOL, shape, (attributes){.window = placed.window}, TENSORS(placed.images));
    if (tensor_is_claimed(self)) {
        self->rule = max_pool_gradient;
        return self;
    }
    mr_tensor *cells = window_cells(&placed);
    return op_with_gradient(first_maximum_gradient, TENSORS(mr_op_max(cells, 3), cells));
}

/* A depthwise convolution with ones spares the copy of every window. */
static mr_tensor *window_sums(const placed_window *placed)
{
    int64_t channels = tensor_dim(placed->images, 3);
    mr_shape shape = MR_SHAPE(placed->window.size[0], placed->window.size[1], 1, channels);
    mr_tensor *ones = mr_op_broadcast_to(mr_op_scalar(placed->images, 1), shape);
    mr_tensor *sums = channels <= INT32_MAX ? claimed_convolution(placed, ones, (int)channels) : NULL;
    return sums ? sums : mr_op_sum(window_cells(placed), 3);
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
    if (!window_place(mr_op_broadcast_to(mr_op_scalar(images, 1), one_channel), request, 0, &placed))
        return NULL;
    return mr_op_divide(sums, window_sums(&placed));
}
