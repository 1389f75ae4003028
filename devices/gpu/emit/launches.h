/* A program as kernel launches, in source that reads as both OpenCL C and CUDA C.
 *
 * A kernel's source holds only its arithmetic. Addresses, sizes, strides and constants come from a table of
 * arguments, so one kernel serves many instructions, batch sizes and models. Work items share nothing: there
 * are no barriers or atomics, and the order of every sum depends on shapes alone. */
#ifndef DEVICES_GPU_EMIT_LAUNCHES_H
#define DEVICES_GPU_EMIT_LAUNCHES_H

#include "core/compile/program.h"

/* Every kernel is named KERNEL_NAME and takes these buffers, which start with the program's spaces. Two
 * 64-bit numbers follow them: where its arguments start in the table, and how many items are to work. */
#define KERNEL_NAME "run"
enum {
    BUFFER_SCRATCH = SPACE_PART, /* with no chains, it is free for values that live within one instruction */
    BUFFER_ARGUMENTS,
    BUFFER_COUNT,
};

/* A row-major matrix as BLAS takes one. If it is transposed, its columns lie `leading` apart. */
typedef struct blas_matrix {
    space space;
    int64_t offset, leading;
    bool transposed;
} blas_matrix;

/* c = a b, where c is never transposed. Every size fits an int. */
typedef struct blas_call {
    int64_t rows, columns, depth;
    blas_matrix a, b, c;
} blas_call;

typedef struct launch {
    size_t instruction;
    const blas_call *product; /* if set, the driver's BLAS library does the work, and the rest is unused */
    size_t kernel;            /* its place in `sources` */
    int64_t first_argument, items;
} launch;

typedef struct launch_list {
    arena memory;
    LIST(launch) launches;
    LIST(const char *) sources; /* all different. Each needs a driver's dialect and kernel_preamble first */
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
