/* Convolution: a matrix product of the kernel with every window. */
#include "core/composites/composites.h"

#include "core/graph/table.h"

static const int swap[] = {1, 0, 2};

/* groups,cells*depth,filters */
static mr_tensor *kernel_by_group(mr_tensor *kernel, int groups)
{
    int64_t filters = tensor_dim(kernel, 3) / groups;
    return op_transpose(mr_op_reshape(kernel, MR_SHAPE(MR_UNKNOWN, groups, filters)), swap);
}

static mr_tensor *rounded(mr_tensor *x, mr_dtype precision)
{
    return dtype_is_narrow(precision) ? mr_op_cast(x, precision) : x;
}

/* With one filter for each channel, products would be too thin to be worth their transpositions. */
static mr_tensor *depthwise(mr_tensor *windows, mr_tensor *kernel, mr_dtype precision)
{
    kernel = mr_op_reshape(rounded(kernel, precision), MR_SHAPE(MR_UNKNOWN, tensor_dim(kernel, 3), 1));
    return rounded(mr_op_sum(mr_op_multiply(windows, kernel), 1), precision);
}

static void define_convolution(mr_tensor *self, mr_tensor **outputs)
{
    mr_tensor *kernel = self->inputs[1];
    int groups = self->attributes.groups;
    int64_t cells = tensor_dim(kernel, 0) * tensor_dim(kernel, 1);
    int64_t depth = tensor_dim(kernel, 2);
    mr_tensor *windows = op_unfold(self->inputs[0], self->attributes.window);
    windows = mr_op_reshape(windows, MR_SHAPE(MR_UNKNOWN, cells, groups, depth));
    mr_tensor *result;
    if (depth == 1 && groups == tensor_dim(kernel, 3)) {
        result = depthwise(windows, kernel, self->precision);
    } else {
        windows = op_transpose(windows, (const int[]){2, 0, 1, 3});
        windows = mr_op_reshape(windows, MR_SHAPE(groups, MR_UNKNOWN, cells * depth));
        result = op_transpose(mr_op_matmul(windows, kernel_by_group(kernel, groups)), swap);
    }
    outputs[0] = mr_op_reshape(result, self->shape);
}

static void define_input_gradient(mr_tensor *self, mr_tensor **outputs)
{
    mr_tensor *x = self->inputs[0];
    mr_tensor *kernel = self->inputs[1];
    const int64_t *dims = kernel->shape.dims;
    int groups = self->attributes.groups;
    mr_tensor *rows = op_transpose(mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, groups, dims[3] / groups)), swap);
    mr_tensor *windows =
        mr_op_matmul(rows, op_transpose(kernel_by_group(kernel, groups), (const int[]){0, 2, 1}));
    windows = mr_op_reshape(windows, MR_SHAPE(groups, MR_UNKNOWN, dims[0] * dims[1], dims[2]));
    windows = op_transpose(windows, (const int[]){1, 2, 0, 3});
    mr_shape shape =
        MR_SHAPE(tensor_dim(x, 0), tensor_dim(x, 1), tensor_dim(x, 2), dims[0], dims[1], MR_UNKNOWN);
    outputs[0] = op_fold(mr_op_reshape(windows, shape), self->attributes.window);
}

/* The kernel's gradient comes first, so that the next layer's work follows the images' gradient. */
static void convolution_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor *dy = op_contiguous(*upstream);
    gradients[1] =
        tensor_kernel(OP_CONVOLUTION_KERNEL_GRADIENT, self->attributes, TENSORS(self->inputs[0], dy));
    gradients[0] =
        tensor_kernel(OP_CONVOLUTION_INPUT_GRADIENT, self->attributes, TENSORS(dy, self->inputs[1]));
}

static void transpose_gradient(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    mr_tensor *dy = op_contiguous(*upstream);
    gradients[1] =
        tensor_kernel(OP_CONVOLUTION_KERNEL_GRADIENT, self->attributes, TENSORS(dy, self->inputs[0]));
    gradients[0] = tensor_kernel(OP_CONVOLUTION, self->attributes, TENSORS(dy, self->inputs[1]));
}

static size_t result_shape(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = window_positions(self, tensor_dim(self->inputs[1], 3));
    return 1;
}

static size_t images_shape(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    outputs[0].shape = window_images(self, tensor_dim(self->inputs[1], 2) * self->attributes.groups);
    return 1;
}

static size_t kernel_shape(const mr_tensor *self, tensor_type outputs[MOST_KERNEL_OUTPUTS])
{
    const int32_t *size = self->attributes.window.size;
    outputs[0].shape = MR_SHAPE(size[0], size[1], tensor_dim(self->inputs[0], 3) / self->attributes.groups,
                                tensor_dim(self->inputs[1], 3));
    return 1;
}

/* Each position of the window takes the whole kernel. */
static operation_cost convolution_cost(const mr_tensor *self)
{
    const mr_tensor *kernel = self->op == OP_CONVOLUTION_KERNEL_GRADIENT ? self : self->inputs[1];
    return cost_with_products(self,
                              (double)mr_shape_size(window_positions(self, 1)) * (double)tensor_size(kernel));
}

OPERATION_ROW(convolution_row, KIND_KERNEL, result_shape, convolution_gradient, convolution_cost,
              batch_in_data, ROUNDS_OPERANDS, 0, define_convolution);
OPERATION_ROW(convolution_input_gradient_row, KIND_KERNEL, images_shape, transpose_gradient, convolution_cost,
              batch_in_data, ROUNDS_OPERANDS, 0, define_input_gradient);
OPERATION_ROW(convolution_kernel_gradient_row, KIND_KERNEL, kernel_shape, NULL, convolution_cost,
              batch_in_inputs, ROUNDS_OPERANDS, 0, NULL);

static bool is_pointwise(const placed_window *placed)
{
    for (int axis = 0; axis < 2; axis++)
        if (placed->window.size[axis] != 1 || placed->window.stride[axis] != 1 ||
            placed->window.positions[axis] != tensor_dim(placed->images, axis + 1))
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
    attributes options = {.window = placed.window, .groups = groups};
    return tensor_kernel(OP_CONVOLUTION, options, TENSORS(placed.images, kernel));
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
    if (!window_place(op_filled(x, 0, shape), request, 0, &placed))
        return NULL;
    if (placed.window.positions[0] != tensor_dim(x, 1) || placed.window.positions[1] != tensor_dim(x, 2))
        return tensor_fail(
            x, "no convolution with these options takes %s to %s; choose another output_padding",
            shape_text(shape_without_first(shape)).text, shape_text(shape_without_first(x->shape)).text);
    attributes options = {.window = placed.window, .groups = 1};
    return tensor_kernel(OP_CONVOLUTION_INPUT_GRADIENT, options, TENSORS(x, kernel));
}
