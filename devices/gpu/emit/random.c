/* The kernel for random values. It spells out random_element, and gives the same bits. */
#include "devices/gpu/emit/writer.h"

static const char random_source[] =
    "const unsigned inner = scramble((unsigned)key[0] + scramble(2 * (unsigned)stream + 1));\n"
    "const unsigned outer = scramble((unsigned)key[1] + scramble(2 * (unsigned)stream + 2));\n"
    "values[item] = (float)(scramble(scramble((unsigned)item ^ inner) + outer) >> 8) * 0x1p-24f;\n";

void write_random(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    kernel_begin(writer);
    kernel_name_address(writer, "key", &operands[0]);
    kernel_name_address(writer, "values", &operands[1]);
    kernel_name_number(writer, "stream", kernel->attributes.stream);
    kernel_end(writer, random_source, mr_shape_size(operands[1].shape));
}
