/* Translates the steps of an expression into actions of the expression machine. */
#ifndef DEVICES_CPU_TILING_EXPRESSIONS_ACTIONS_H
#define DEVICES_CPU_TILING_EXPRESSIONS_ACTIONS_H

#include "devices/cpu/tiling/plan.h"

/* How the machine reaches an operand. */
typedef enum access {
    ACCESS_DIRECT,   /* contiguous, where it lies */
    ACCESS_UNIFORM,  /* one value for all positions of a run, or one vector that combines them */
    ACCESS_PERIODIC, /* the same for each row: through a buffer that repeats the row, or that sums rows */
    ACCESS_COPIED,   /* through a contiguous copy of a span of positions */
} access;

/* The actions address the operands, then the constants, then the temporary blocks. */
typedef struct script {
    LIST(action) actions;
    LIST(float) constants;
    int temporaries;
} script;

bool script_write(script *result, const plan *expression, const access *accesses);

#endif
