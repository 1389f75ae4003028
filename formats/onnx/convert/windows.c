/* Convolution and pooling as ONNX nodes, which have their channels first. Runtimes cancel the transposes
 * between neighbours. */
#include "formats/onnx/convert/converter.h"

#include "core/base/integers.h"

#include <math.h>

static const char *channels_first(converter *self, traced x)
{
    return onnx_transpose(&self->builder, operand_of(self, x, 0), (const int[]){0, 3, 1, 2}, 4);
}

static const char *kernel_of(converter *self, traced x)
{
    return onnx_transpose(&self->builder, operand_of(self, x, 1), (const int[]){3, 2, 0, 1}, 4);
}

static const char *with_pair(onnx_builder *builder, const char *output, const char *key,
                             const int32_t pair[2])
{
    return onnx_with_numbers(builder, output, key, (const int64_t[]){pair[0], pair[1]}, 2);
}

/* Completes the newest node, and puts the channels last again. `pads` are top, left, bottom and right. */
static const char *with_window(onnx_builder *builder, const char *y, const window *sliding,
                               const int64_t pads[4])
{
    y = with_pair(builder, y, "kernel_shape", sliding->size);
    y = with_pair(builder, y, "strides", sliding->stride);
    y = with_pair(builder, y, "dilations", sliding->dilation);
    y = onnx_with_numbers(builder, y, "pads", pads, 4);
    return onnx_transpose(builder, y, (const int[]){0, 2, 3, 1}, 4);
}

static int64_t span_of(const window *sliding, int axis)
{
    return (int64_t)(sliding->size[axis] - 1) * sliding->dilation[axis] + 1;
}

/* How far the last window reaches past the images. It is negative if it stops short of their end. */
static int64_t overhang(const window *sliding, int axis, const mr_tensor *images, const mr_tensor *positions)
{
    return (tensor_dim(positions, axis + 1) - 1) * sliding->stride[axis] + span_of(sliding, axis) -
           sliding->before[axis] - tensor_dim(images, axis + 1);
}

/* With a stride, "same" padding depends on the size: it is span - 1 - (length - 1) % stride in all. */
static const char *pad_open_axis(converter *self, const char *images, traced x, int axis)
{
    onnx_builder *builder = &self->builder;
    const window *sliding = &x.in[0]->attributes.window;
    const int32_t *zeros = sliding->zeros[axis];
    extent last =
        extent_sum(traced_dim(traced_operand(x, 0), axis + 1), zeros[0] + zeros[1] - 1, extent_of(1));
    const char *total = sizes_value(self, &last, 1);
    total = onnx_node(builder, "Mod",
                      VALUES(total, onnx_integers(builder, &(int64_t){sliding->stride[axis]}, 1)));
    total = onnx_node(builder, "Sub",
                      VALUES(onnx_integers(builder, &(int64_t){span_of(sliding, axis) - 1}, 1), total));
    total = onnx_node(builder, "Max", VALUES(total, onnx_integers(builder, &(int64_t){0}, 1)));
    const char *before = onnx_node(builder, "Div", VALUES(total, onnx_integers(builder, &(int64_t){2}, 1)));
    const char *after = onnx_node(builder, "Sub", VALUES(total, before));
    const char *widths =
        onnx_node(builder, "Concat", VALUES(onnx_integers(builder, &(int64_t){0}, 1), before, after));
    widths = onnx_with_number(builder, widths, "axis", 0);
    int64_t places[8] = {0};
    places[2 + axis] = 1;
    places[6 + axis] = 2;
    widths = onnx_node(builder, "Gather", VALUES(widths, onnx_integers(builder, places, 8)));
    return onnx_node(builder, "Pad", VALUES(images, widths, onnx_float(builder, sliding->fill)));
}

/* The images of a convolution or a pooling. Sets the padding that is left for its node to add. */
static const char *padded_images(converter *self, traced x, int64_t pads[4])
{
    const window *sliding = &x.in[0]->attributes.window;
    traced operand = traced_operand(x, 0);
    const char *images = channels_first(self, x);
    for (int axis = 0; axis < 2; axis++) {
        pads[axis] = sliding->zeros[axis][0];
        pads[2 + axis] = sliding->zeros[axis][1];
        if (!sliding->is_same || span_of(sliding, axis) == 1)
            continue;
        if (sliding->stride[axis] > 1 && !extent_is_fixed(traced_dim(operand, axis + 1))) {
            images = pad_open_axis(self, images, x, axis);
        } else {
            pads[axis] = sliding->before[axis];
            pads[2 + axis] = larger(0, overhang(sliding, axis, operand.in[0], x.in[0]));
        }
    }
    return images;
}

const char *convert_convolution(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    int64_t pads[4];
    const char *images = padded_images(self, x, pads);
    const char *y = onnx_node(builder, "Conv", VALUES(images, kernel_of(self, x)));
    y = onnx_with_number(builder, y, "group", x.in[0]->attributes.groups);
    return with_window(builder, y, &x.in[0]->attributes.window, pads);
}

const char *convert_max_pool(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    const window *sliding = &x.in[0]->attributes.window;
    int64_t pads[4];
    const char *images = padded_images(self, x, pads);
    if (isinf(sliding->fill) || !(pads[0] || pads[1] || pads[2] || pads[3]))
        return with_window(builder, onnx_node(builder, "MaxPool", VALUES(images)), sliding, pads);
    /* MaxPool leaves its own padding out, but these zeros count. */
    const int64_t widths[] = {0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]};
    images = onnx_node(builder, "Pad", VALUES(images, onnx_integers(builder, widths, COUNT_OF(widths))));
    return with_window(builder, onnx_node(builder, "MaxPool", VALUES(images)), sliding,
                       (const int64_t[4]){0});
}

const char *convert_transposed_convolution(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    const window *sliding = &x.in[0]->attributes.window;
    int64_t pads[4];
    int32_t added[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t after = overhang(sliding, axis, x.in[0], traced_operand(x, 0).in[0]);
        pads[axis] = sliding->before[axis];
        pads[2 + axis] = larger(0, after);
        added[axis] = (int32_t)larger(0, -after);
    }
    const char *images = channels_first(self, x);
    const char *y = onnx_node(builder, "ConvTranspose", VALUES(images, kernel_of(self, x)));
    return with_window(builder, with_pair(builder, y, "output_padding", added), sliding, pads);
}
