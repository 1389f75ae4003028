/* Goes through a list of operations, and joins those that the device can run as one kernel. */
#ifndef CORE_COMPILE_JOIN_H
#define CORE_COMPILE_JOIN_H

#include "core/compile/passes.h"

enum {
    MOST_JOINED = 8
};

/* A block, or with a length of 1, an operation alone. */
typedef struct joined {
    instruction_block block;
    expression *members[MOST_JOINED];
} joined;

typedef struct joiner joiner;

/* It empties the list's entries as it goes. With NULL for `device`, it joins nothing. */
joiner *joiner_new(emitter *e, const graph *g, const abilities *device, const expression_list *all);

/* What is to be emitted next, or NULL at the end. */
const joined *joiner_next(joiner *self);

bool emit_joined(emitter *e, const joined *next);

#endif
