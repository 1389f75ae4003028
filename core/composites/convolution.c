/* Convolution: a matrix product of the kernel with every window. */
#include "core/composites/composites.h"

static mr_shape result_shape(const placed_window *placed, const mr_tensor *kernel)
{
    return MR_SHAPE(tensor_dim(placed->images, 0), placed->positions[0], placed->positions[1],
                    tensor_dim(kernel, 3));
}

static mr_tensor *definition(const placed_window *placed, mr_tensor *kernel, int groups)
{
    mr_shape result = result_shape(placed, kernel);
    int64_t cells = tensor_dim(kernel, 0) * tensor_dim(kernel, 1);
    int64_t depth = tensor_dim(kernel, 2);
    mr_tensor *windows = op_unfold(placed->images, placed->window, placed->positions);
    windows = mr_op_reshape(windows, MR_SHAPE(MR_UNKNOWN, cells, groups, depth));
    windows = op_transpose(windows, (const int[]){2, 0, 1, 3});
    windows = mr_op_reshape(windows, MR_SHAPE(groups, MR_UNKNOWN, cells * depth));

    const int swap[] = {1, 0, 2};
    kernel = op_transpose(mr_op_reshape(kernel, MR_SHAPE(cells * depth, groups, MR_UNKNOWN)), swap);
    return mr_op_reshape(op_transpose(mr_op_matmul(windows, kernel), swap), result);
}

static void convolution_gradient(mr_tensor *self, mr_tensor *upstream, mr_tensor **gradients)
{
    mr_tensor *images = self->inputs[0];
    mr_tensor *kernel = self->inputs[1];
    upstream = op_contiguous(upstream);
    /* The kernel's gradient comes first, so that the next layer's work follows the images' gradient. */
    gradients[1] = tensor_kernel(OP_CONVOLUTION_KERNEL_GRADIENT, kernel->shape, self->attributes,
                                 TENSORS(images, upstream));
    gradients[0] = tensor_kernel(OP_CONVOLUTION_INPUT_GRADIENT, images->shape, self->attributes,
                                 TENSORS(upstream, kernel));
}

mr_tensor *claimed_convolution(const placed_window *placed, mr_tensor *kernel, int groups)
{
    attributes options = {.window = placed->window, .groups = groups};
    mr_tensor *self =
        tensor_kernel(OP_CONVOLUTION, result_shape(placed, kernel), options, TENSORS(placed->images, kernel));
    if (!tensor_is_claimed(self))
        return NULL;
    self->rule = convolution_gradient;
    return self;
}

static bool is_pointwise(const placed_window *placed)
{
    for (int axis = 0; axis < 2; axis++)
        if (placed->window.size[axis] != 1 || placed->window.stride[axis] != 1 ||
            placed->positions[axis] != tensor_dim(placed->images, axis + 1))
            return false;
    return true;
}

mr_tensor *op_convolution(mr_tensor *images, mr_tensor *kernel, window_request request, int groups)
{
    request.size[0] = (int)tensor_dim(kernel, 0);
    request.size[1] = (int)tensor_dim(kernel, 1);
    placed_window placed;
    if (!kernel || !window_place(images, request, 0, &placed))
        return NULL;
    int64_t filters = tensor_dim(kernel, 3);
    if (groups < 1 || filters % groups || tensor_dim(kernel, 2) * groups != tensor_dim(images, 3))
        return tensor_fail(images, "a kernel of shape %s in %d groups does not fit inputs of shape %s",
                           shape_text(kernel->shape).text, groups,
                           shape_text(shape_without_first(images->shape)).text);
    if (groups == 1 && is_pointwise(&placed))
        return mr_op_matmul(placed.images, mr_op_reshape(kernel, MR_SHAPE(MR_UNKNOWN, filters)));
    /* A depthwise convolution with a multiplier becomes one with a single filter for each channel. */
    if (groups > 1 && groups < filters && tensor_dim(kernel, 2) == 1) {
        placed.images = op_repeat(placed.images, 3, filters / groups);
        groups = (int)filters;
    }
    mr_tensor *claimed = claimed_convolution(&placed, kernel, groups);
    return claimed ? claimed : definition(&placed, kernel, groups);
}

static void transpose_gradient(mr_tensor *self, mr_tensor *upstream, mr_tensor **gradients)
{
    mr_tensor *x = self->inputs[0];
    mr_tensor *kernel = self->inputs[1];
    upstream = op_contiguous(upstream);
    gradients[1] =
        tensor_kernel(OP_CONVOLUTION_KERNEL_GRADIENT, kernel->shape, self->attributes, TENSORS(upstream, x));
    gradients[0] = tensor_kernel(OP_CONVOLUTION, x->shape, self->attributes, TENSORS(upstream, kernel));
}

mr_tensor *op_convolution_transpose(mr_tensor *x, mr_tensor *kernel, window_request request,
                                    const int64_t sizes[2])
{
    if (!x || !kernel)
        return NULL;
    const int64_t *dims = kernel->shape.dims;
    request.size[0] = (int)dims[0];
    request.size[1] = (int)dims[1];
    mr_shape shape = MR_SHAPE(tensor_dim(x, 0), sizes[0], sizes[1], dims[2]);
    placed_window placed;
    if (!window_place(mr_op_broadcast_to(mr_op_scalar(x, 0), shape), request, 0, &placed))
        return NULL;
    if (placed.positions[0] != tensor_dim(x, 1) || placed.positions[1] != tensor_dim(x, 2))
        return tensor_fail(
            x, "no convolution with these options takes %s to %s; choose another output_padding",
            shape_text(shape_without_first(shape)).text, shape_text(shape_without_first(x->shape)).text);
    attributes options = {.window = placed.window, .groups = 1};
    mr_tensor *self = tensor_kernel(OP_CONVOLUTION_INPUT_GRADIENT, shape, options, TENSORS(x, kernel));
    if (tensor_is_claimed(self)) {
        self->rule = transpose_gradient;
        return self;
    }
    mr_tensor *cells =
        op_transpose(mr_op_reshape(kernel, MR_SHAPE(MR_UNKNOWN, dims[3])), (const int[]){1, 0});
    mr_shape windows =
        MR_SHAPE(shape.dims[0], placed.positions[0], placed.positions[1], dims[0], dims[1], dims[2]);
    return op_fold(mr_op_reshape(mr_op_matmul(x, cells), windows), placed.window, shape);
}
