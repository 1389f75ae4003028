/* A program: a list of instructions over offsets into numbered buffers, compiled from a graph.
 *
 * Its arrays hold no pointers, so it can be printed, hashed and stored. An operand's offset and strides count
 * its own values. Running it allocates nothing. */
#ifndef CORE_PROGRAM_PROGRAM_H
#define CORE_PROGRAM_PROGRAM_H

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
    int64_t advance; /* how far it moves from one turn of the innermost chain or loop to the next */
    /* Values are rounded as they are stored. A combined output is float32, and so are the operands of a
     * kernel, but for indices, rows that are only moved, exact operands, and those that the device takes
     * or gives narrow, or widens. */
    mr_dtype dtype;
} operand;

typedef struct scalar_step {
    scalar_operation op;
    int32_t arguments[3]; /* earlier steps of this expression. SCALAR_INPUT: the input's number */
    union {
        float constant;
        int32_t integer; /* the same bits */
    };
} scalar_step;

/* An instruction may head a block. It then has no operands, and governs the instructions after it. */
typedef enum block_kind {
    BLOCK_NONE,
    /* Each turn reads what the turns before have written. Loops may nest, and hold no chains. */
    BLOCK_LOOP,
    /* Only for a device that runs chains. Each turn takes a part of the batch, so that its values stay in a
     * cache, and the instructions have the shapes of one part. Parts are independent, and each may have its
     * own SPACE_PART. An output that is not cut into parts gets what the whole batch would give, and nothing
     * in the chain reads it. */
    BLOCK_CHAIN,
    /* Only for a device that joins kernels. These two repeat nothing, and their operands are whole.
     * The first has expressions whose positions fall into `turns` rows. A reduction has one result for each,
     * and a row reads nothing that another one writes. */
    BLOCK_ROWS,
    /* A kernel and a map, which reads the kernel's result at each position, and writes over none of its
     * inputs. For a device that runs chains, the map may be a reduction that keeps the last axis, and the
     * result may lie in SPACE_PART. */
    BLOCK_EPILOGUE,
} block_kind;

typedef struct instruction_block {
    block_kind kind;
    int32_t length;
    int64_t turns;
    int64_t part_bytes; /* of a chain's SPACE_PART */
    int64_t
        groups; /* divides a chain's turns: how many copies of the outputs that are not cut are affordable */
} instruction_block;

/* OP_MAP and OP_REDUCE evaluate an expression at each position of a shape, which all their operands share.
 * Its rank is at least 1, and axes that can be merged have been. An output may lie exactly on an input, so
 * a position's inputs must be read before its outputs are written. The combined outputs of an OP_REDUCE all
 * have a stride of 0 on the same axes; its other outputs are stored as by OP_MAP.
 *
 * Other kernels have outputs that overlap no input, and contiguous operands unless operation.h says
 * otherwise. */
typedef struct instruction {
    operation op;
    attributes attributes;
    instruction_block block;
    int32_t origin;                                   /* see graph.origin */
    int32_t first_operand, input_count, output_count; /* inputs, then outputs */
    int32_t first_step, step_count;
} instruction;

typedef struct program {
    arena memory;
    LIST(instruction) instructions;
    LIST(operand) operands;
    LIST(scalar_step) steps;
    LIST(float) constants; /* the contents of SPACE_CONSTANT, with each int32 in the place of a float */
    int64_t arena_bytes;
} program;

void program_free(program *compiled);

/* How many instructions must run, in whole blocks, before a stretch of float32 values has been written. */
size_t program_last_write(const program *compiled, space where, size_t offset, size_t size);

/* How many bytes `count` of its values take. */
static inline int64_t operand_bytes(const operand *used, int64_t count)
{
    return count * (dtype_is_narrow(used->dtype) ? 2 : used->dtype == MR_BOOL ? 1 : 4);
}

/* Whether its values take less than a float each, so that reading one converts it. */
static inline bool operand_is_packed(const operand *used)
{
    return operand_bytes(used, 1) < 4;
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
