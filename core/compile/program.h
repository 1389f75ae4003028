/* A program: a list of kernels over offsets into a few buffers, compiled from a graph.
 *
 * Its arrays hold no pointers, so it can be printed, hashed and stored. An operand's offset and strides count
 * its own values, and other sizes count floats. Running it allocates nothing. */
#ifndef CORE_COMPILE_PROGRAM_H
#define CORE_COMPILE_PROGRAM_H

#include "core/base/text/text.h"
#include "core/graph/graph.h"

enum {
    MOST_FUSED = 32, /* operations in one expression, not counting its inputs and constants */
    MOST_STEPS = 5 * MOST_FUSED,
    MOST_OPERANDS = 4 * MOST_FUSED,
    BUFFER_ALIGNMENT = 16, /* floats: whole tensors start on a cache line, though a slice of one may not */
};

/* Value (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ... A stride may be 0 or negative. */
typedef struct operand {
    space space;
    int64_t offset;
    mr_shape shape;
    int64_t strides[MR_MAX_RANK];
    /* For an output of an expression: the step that gives its values, and how values that fall on one
     * place are combined. A combined output's old contents are ignored. */
    int32_t step;
    combine combine;
    int64_t advance; /* in a chain: how far the operand moves from one part to the next */
    /* Values are rounded as they are stored. A combined output is float32, and so are the operands of a
     * kernel, but for its inputs if the backend claimed OP_NARROW. */
    mr_dtype dtype;
} operand;

typedef struct scalar_step {
    scalar_operation op;
    int32_t arguments[3]; /* earlier steps of this expression. SCALAR_INPUT: the input's number */
    float constant;
} scalar_step;

/* Only a backend that claims OP_CHAIN meets one. It has no operands, and makes the instructions after it run
 * once for each part of the batch, so that their values stay in a cache. They have the shapes of one part.
 * Parts are independent, and each may have its own SPACE_PART. An output that is not cut into parts gets
 * what the whole batch would give, and nothing in the chain reads it. */
typedef struct chain {
    int32_t length;
    int64_t parts, part_size;
    int64_t groups; /* divides the parts: how many copies of the outputs that are not cut are affordable */
} chain;

/* OP_MAP and OP_REDUCE evaluate an expression at each position of a shape, which all their operands share.
 * Its rank is at least 1, and axes that can be merged have been. An output may lie exactly on an input, so
 * a position's inputs must be read before its outputs are written. The combined outputs of an OP_REDUCE all
 * have a stride of 0 on the same axes; its other outputs are stored as by OP_MAP.
 *
 * Other kernels have one output that overlaps no input, and contiguous operands unless operation.h says
 * otherwise. */
typedef struct instruction {
    operation op;
    attributes attributes;
    chain chain;
    int32_t origin;                                   /* see graph.origin */
    int32_t first_operand, input_count, output_count; /* inputs, then outputs */
    int32_t first_step, step_count;
} instruction;

typedef struct program {
    arena memory;
    LIST(instruction) instructions;
    LIST(operand) operands;
    LIST(scalar_step) steps;
    LIST(float) constants; /* the contents of SPACE_CONSTANT */
    int64_t arena_size;
} program;

/* Compiles what the graph's assignments need. It may add tensors to the graph, and renumber them. Free the
 * program even after a failure. */
bool program_compile(program *compiled, graph *g);
void program_free(program *compiled);

/* How many instructions must run, in whole chains, before a stretch of float32 values has been written. */
size_t program_last_write(const program *compiled, space where, size_t offset, size_t size);

/* How many bytes `count` of its values take. */
static inline int64_t operand_bytes(const operand *used, int64_t count)
{
    return count * (dtype_is_narrow(used->dtype) ? 2 : 4);
}

static inline bool operands_start_together(const operand *a, const operand *b)
{
    return a->space == b->space && operand_bytes(a, a->offset) == operand_bytes(b, b->offset);
}

static inline bool operand_is_cut(const operand *used)
{
    return used->advance || used->space == SPACE_PART;
}

static inline const operand *instruction_inputs(const program *owner, const instruction *kernel)
{
    return &owner->operands.items[kernel->first_operand];
}

static inline const operand *instruction_outputs(const program *owner, const instruction *kernel)
{
    return instruction_inputs(owner, kernel) + kernel->input_count;
}

#endif
