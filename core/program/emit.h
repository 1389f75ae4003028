/* Writing a program's instructions, one operation after another. */
#ifndef CORE_PROGRAM_EMIT_H
#define CORE_PROGRAM_EMIT_H

#include "core/program/plan.h"
#include "core/program/program.h"

/* What the emitter knows of a tensor that is its own base. */
typedef struct placement {
    size_t readers; /* uses by instructions that are still to be written */
    bool is_needed, placed;
    space space;      /* SPACE_PART may be chosen before the tensor is placed */
    int64_t offset;   /* in its own values */
    int64_t buffer;   /* for SPACE_ARENA and SPACE_PART, where the offset comes from the plan */
    size_t shared_in; /* the last emitter.block in which threads read it that would not write it */
} placement;

typedef LIST(buffer) buffer_list;

enum {
    MOST_SPENT = 4
};

typedef struct emitter {
    program *out;
    arena scratch;
    placement *placements; /* by tensor id */
    buffer_list buffers, part_buffers;
    LIST(int64_t) operand_buffers; /* for each operand of the program; NO_BUFFER if it needs none */
    /* Assignments that wait until their variable has been read: of whole values, and of rows. */
    LIST(const mr_tensor *) stores, row_stores;
    size_t block;  /* 1 + the index of its head while one is being written, else 0. Loops do not count */
    int64_t parts; /* of that block, if it is a chain; else 0 */
    const mr_tensor
        *spent[MOST_SPENT]; /* the latest in the arena that the chain has read for the last time */
} emitter;

/* What is emitted at once: maps and reductions over one shape, each after those that it reads, or any other
 * operation alone. */
typedef struct expression {
    mr_shape shape;
    unsigned axes; /* that its reductions combine; 0 if it has none */
    size_t count;
    const mr_tensor *members[MOST_FUSED];
} expression;

/* The buffer in which the program of a scan's step finds an operand of the scan. */
static inline space step_space(size_t index)
{
    return SPACE_FIRST_FREE + (space)index;
}

/* Each of these returns false if memory ran out. Inputs must have been emitted. */
bool emit(emitter *e, const expression *next);
bool emit_begin_block(emitter *e, instruction_block head);
bool emit_end_block(emitter *e);

/* Writes the assignments that waited, plans the arena, and puts its offsets into the operands. */
bool emit_finish(emitter *e);

#endif
