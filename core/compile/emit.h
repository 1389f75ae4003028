/* Writing a program's instructions: where each tensor is stored, and the operands that address it. */
#ifndef CORE_COMPILE_EMIT_H
#define CORE_COMPILE_EMIT_H

#include "core/compile/plan.h"
#include "core/compile/program.h"

/* What the emitter knows of a tensor that is its own base. */
typedef struct placement {
    size_t readers; /* uses by instructions that are still to be written */
    bool placed;
    space space;
    int64_t offset;
    int64_t buffer; /* for SPACE_ARENA, where the offset comes from the plan */
} placement;

typedef struct emitter {
    program *out;
    arena scratch;
    placement *placements; /* by tensor id */
    LIST(buffer) buffers;
    LIST(int64_t) operand_buffers;  /* for each operand of the program; NO_BUFFER outside the arena */
    LIST(const mr_tensor *) stores; /* assignments that must wait until their variable has been read */
} emitter;

/* Operations over one shape that become one instruction. Each follows those that it reads. */
typedef struct expression {
    mr_shape shape;
    unsigned axes; /* that its reductions combine; 0 if it has none */
    size_t count;
    const mr_tensor *members[MOST_FUSED];
} expression;

/* Each of these returns false if memory ran out. Their inputs must have been emitted. */
bool emit_expression(emitter *e, const expression *fused);
bool emit_tensor(emitter *e, const mr_tensor *x); /* anything but a view, a leaf, a map or a reduction */

/* Writes the assignments that waited, plans the arena, and puts its offsets into the operands. */
bool emit_finish(emitter *e);

#endif
