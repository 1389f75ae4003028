/* Kernels that unfold images into windows and fold them back. An item takes one value of the result. */
#include "devices/gpu/emit/writer.h"

static const char unfold_source[] =
    "const index cell = item / channels, position = cell / size_x / size_y;\n"
    "const index x = position % positions_x * stride_x + cell % size_x * dilation_x - before_x;\n"
    "const index y =\n"
    "    position / positions_x % positions_y * stride_y + cell / size_x % size_y * dilation_y - before_y;\n"
    "const index image = position / positions_x / positions_y;\n"
    "const bool is_inside = y >= 0 && y < length_y && x >= 0 && x < length_x;\n"
    "windows[item] =\n"
    "    is_inside ? images[((image * length_y + y) * length_x + x) * channels + item % channels] : fill;\n";

static const char fold_source[] =
    "const index pixel = item / channels, image = pixel / length_x / length_y;\n"
    "float sum = 0.0f;\n"
    "for (index i = 0; i < size_y; i++) {\n"
    "    const index top = pixel / length_x % length_y + before_y - i * dilation_y;\n"
    "    if (top < 0 || top % stride_y != 0 || top / stride_y >= positions_y)\n"
    "        continue;\n"
    "    for (index j = 0; j < size_x; j++) {\n"
    "        const index left = pixel % length_x + before_x - j * dilation_x;\n"
    "        if (left < 0 || left % stride_x != 0 || left / stride_x >= positions_x)\n"
    "            continue;\n"
    "        const index position = (image * positions_y + top / stride_y) * positions_x + left / stride_x;\n"
    "        sum += windows[((position * size_y + i) * size_x + j) * channels + item % channels];\n"
    "    }\n"
    "}\n"
    "images[item] = sum;\n";

static void name_windows(kernel_writer *writer, const window *sliding, const operand *images,
                         const operand *windows)
{
    static const char *const names[2][6] = {
        {"length_y", "positions_y", "size_y", "stride_y", "dilation_y", "before_y"},
        {"length_x", "positions_x", "size_x", "stride_x", "dilation_x", "before_x"},
    };
    kernel_name_address(writer, "images", images);
    kernel_name_address(writer, "windows", windows);
    kernel_name_number(writer, "channels", images->shape.dims[3]);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t values[] = {images->shape.dims[1 + axis], windows->shape.dims[1 + axis],
                                  sliding->size[axis],          sliding->stride[axis],
                                  sliding->dilation[axis],      sliding->before[axis]};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            kernel_name_number(writer, names[axis][i], values[i]);
    }
}

void write_unfold(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    const window *sliding = &kernel->attributes.window;
    kernel_begin(writer);
    name_windows(writer, sliding, &operands[0], &operands[1]);
    text_append(&writer->source, "const float fill = REAL(%d);\n", kernel_real(writer, sliding->fill));
    kernel_end(writer, unfold_source, mr_shape_size(operands[1].shape));
}

void write_fold(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    kernel_begin(writer);
    name_windows(writer, &kernel->attributes.window, &operands[1], &operands[0]);
    kernel_end(writer, fold_source, mr_shape_size(operands[1].shape));
}
