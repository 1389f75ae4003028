/* Questions about a compiled program. */
#include "core/program/program.h"

void program_free(program *compiled)
{
    arena_free(&compiled->memory);
}

static bool may_touch(const operand *used, space where, size_t offset, size_t size)
{
    int64_t first = used->advance < 0 ? 0 : used->offset;
    int64_t last = used->offset;
    for (int axis = 0; axis < used->shape.rank; axis++)
        *(used->strides[axis] < 0 ? &first : &last) += (used->shape.dims[axis] - 1) * used->strides[axis];
    return used->space == where && first < (int64_t)(offset + size) &&
           (used->advance > 0 || last >= (int64_t)offset);
}

size_t program_last_write(const program *compiled, space where, size_t offset, size_t size)
{
    size_t end = 0;
    size_t block_end = 0;
    for (size_t i = 0; i < compiled->instructions.count; i++) {
        const instruction *kernel = &compiled->instructions.items[i];
        if (kernel->block.kind && i >= block_end)
            block_end = i + 1 + (size_t)kernel->block.length;
        for (int j = 0; j < kernel->output_count; j++)
            if (may_touch(&instruction_outputs(compiled, kernel)[j], where, offset, size))
                end = i < block_end ? block_end : i + 1;
    }
    return end;
}
