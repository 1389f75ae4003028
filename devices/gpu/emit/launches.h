/* A program as kernel launches, in source that reads as both OpenCL C and CUDA C.
 *
 * A kernel's source holds only its arithmetic. Addresses, sizes, strides and constants come from a table of
 * arguments, so one kernel serves many instructions, batch sizes and models. Work items share nothing: there
 * are no barriers or atomics, and the order of every sum depends on shapes alone. */
#ifndef DEVICES_GPU_EMIT_LAUNCHES_H
#define DEVICES_GPU_EMIT_LAUNCHES_H

#include "core/program/program.h"

/* Every kernel is named KERNEL_NAME. It takes the table of arguments; three 64-bit numbers, which are where
 * its own start in the table, how many items are to work, and the turn of the innermost loop; and then a
 * buffer for each address that it uses. */
#define KERNEL_NAME "run"
enum {
    FIXED_PARAMETERS = 4,
    SPACE_SCRATCH = SPACE_PART, /* with no chains, it is free for values that live within one instruction */
};

/* A row-major matrix as BLAS takes one. If it is transposed, its columns lie `leading` apart. */
typedef struct blas_matrix {
    space space;
    int64_t offset, leading;
    bool transposed;
    int64_t advance;
} blas_matrix;

/* c = a b, where c is never transposed. Every size fits an int. */
typedef struct blas_call {
    int64_t rows, columns, depth;
    blas_matrix a, b, c;
} blas_call;

typedef struct launch {
    size_t instruction;
    int64_t turns; /* if set, it heads a loop over the launches of the next `length` instructions */
    size_t length;
    const blas_call *product; /* or if this is, the driver's BLAS library does the work */
    size_t kernel;            /* or else: its place in `sources` */
    int64_t first_argument, items;
    size_t first_space, space_count; /* of its buffers */
} launch;

typedef struct kernel_source {
    const char *text; /* it needs a driver's dialect and kernel_preamble first */
    size_t buffer_count;
} kernel_source;

typedef struct launch_list {
    arena memory;
    LIST(launch) launches;
    LIST(kernel_source) sources; /* all different */
    LIST(space) spaces;
    LIST(int64_t) arguments;
    int64_t scratch_size;
} launch_list;

/* What all kernels share. A dialect defines KERNEL, FUNCTION, GLOBAL, RESTRICT, ITEM, AS_FLOAT, AS_BITS and
 * `wide`. */
extern const char kernel_preamble[];

/* Products of at least `least_blas_work` multiplications go to BLAS if their shape suits it. Free the list's
 * arena even after a failure. */
bool launches_emit(launch_list *out, error_state *error, const program *source, int64_t least_blas_work);

#endif
