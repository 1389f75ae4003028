/* Writing one kernel: its source, and beside it the arguments of the launch that it is written for.
 *
 * Running out of memory is left in the list's error, which launches_emit checks after each instruction. */
#ifndef DEVICES_GPU_EMIT_WRITER_H
#define DEVICES_GPU_EMIT_WRITER_H

#include "core/base/integers.h"
#include "devices/gpu/emit/launches.h"

typedef struct kernel_writer {
    launch_list *out;
    const program *program;
    int64_t least_blas_work;
    size_t instruction;
    bool is_wide; /* this instruction's positions need 64 bits */
    int64_t scratch_used;
    text source;
    size_t first_argument, first_space;
} kernel_writer;

/* In between, the source knows its `item`, the integer type `index`, and the macros of kernel_preamble. */
void kernel_begin(kernel_writer *writer);
void kernel_end(kernel_writer *writer, const char *last_lines, int64_t items);

/* Each adds to the launch's arguments, and returns the n for NUMBER(n) or REAL(n). */
int kernel_number(kernel_writer *writer, int64_t value);
int kernel_real(kernel_writer *writer, float value);

/* Writes a pointer to the values. */
void kernel_write_address(kernel_writer *writer, const operand *values);

/* Declarations. For an address `a`, from_a turns one of its values into a float, and to_a does the reverse.
 */
void kernel_name_number(kernel_writer *writer, const char *name, int64_t value);
void kernel_name_address(kernel_writer *writer, const char *name, const operand *values);

/* Contiguous room that lasts until the instruction ends. */
operand kernel_scratch(kernel_writer *writer, mr_shape shape);

/* Each writes the launches of an instruction, whose inputs and then outputs are `operands`. */
typedef void instruction_writer(kernel_writer *writer, const instruction *kernel, const operand *operands);
instruction_writer write_expression, write_product, write_gather, write_scatter_add, write_store_rows,
    write_unique, write_unfold, write_fold, write_random;

/* Combines `parts` into `result`, which has the same shape and a stride of 0 on the axis to combine. */
void write_combination(kernel_writer *writer, operand parts, operand result, combine how);

/* `values` is contiguous. */
void write_zeros(kernel_writer *writer, const operand *values);

#endif
