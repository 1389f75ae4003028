/* Placing a sliding window on images, with Keras's padding rules. */
#include "core/composites/composites.h"

#include <inttypes.h>

enum {
    MOST_WINDOW = 1 << 15
};

static bool is_image_padding(const mr_tensor *x)
{
    if (x->op != OP_PAD)
        return false;
    for (int axis = 0; axis < 4; axis++)
        if (x->region.step[axis] != 1 || x->region.start[axis] > MOST_WINDOW)
            return false;
    const mr_tensor *inner = x->inputs[0];
    return tensor_dim(inner, 0) == tensor_dim(x, 0) && tensor_dim(inner, 3) == tensor_dim(x, 3);
}

static bool place_on_axis(const mr_tensor *images, window_request request, int axis, placed_window *placed)
{
    int size = request.size[axis];
    int stride = request.stride[axis];
    int dilation = request.dilation[axis] ? request.dilation[axis] : 1;
    if (size < 1 || stride < 1 || dilation < 1 || size > MOST_WINDOW || stride > MOST_WINDOW ||
        dilation > MOST_WINDOW)
        return tensor_fail(images, "a window's size %d, stride %d and dilation %d must each be from 1 to %d",
                           size, stride, dilation, MOST_WINDOW);
    int64_t length = tensor_dim(images, axis + 1);
    int64_t span = (int64_t)(size - 1) * dilation + 1;
    if (!request.same && span > length)
        return tensor_fail(images,
                           "a window of %" PRId64 " does not fit in an input of shape %s; use larger "
                           "inputs, or \"same\" padding",
                           span, shape_text(shape_without_first(images->shape)).text);
    int64_t positions = request.same ? (length + stride - 1) / stride : (length - span) / stride + 1;
    int64_t padding = (positions - 1) * stride + span - length;
    placed->window.length[axis] = length;
    placed->window.positions[axis] = positions;
    placed->window.size[axis] = size;
    placed->window.stride[axis] = stride;
    placed->window.dilation[axis] = dilation;
    placed->window.before[axis] = padding > 0 ? (int32_t)(padding / 2) : 0;
    return true;
}

bool window_place(mr_tensor *images, window_request request, float fill, placed_window *placed)
{
    images = op_as_float(images);
    if (!images)
        return false;
    if (images->shape.rank != 4)
        return tensor_fail(images, "expected images of height x width x channels, but each input is %s",
                           shape_text(shape_without_first(images->shape)).text);
    *placed = (placed_window){.images = images,
                              .window = {.fill = request.same ? fill : 0, .is_same = request.same}};
    if (!place_on_axis(images, request, 0, placed) || !place_on_axis(images, request, 1, placed))
        return false;
    if (is_image_padding(images) && placed->window.fill == 0) {
        placed->images = images->inputs[0];
        for (int axis = 0; axis < 2; axis++) {
            int32_t *zeros = placed->window.zeros[axis];
            zeros[0] = (int32_t)images->region.start[axis + 1];
            zeros[1] =
                (int32_t)(tensor_dim(images, axis + 1) - tensor_dim(placed->images, axis + 1)) - zeros[0];
            placed->window.before[axis] += zeros[0];
            placed->window.length[axis] = tensor_dim(placed->images, axis + 1);
        }
    }
    return true;
}
