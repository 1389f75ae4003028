/* What the emitter's parts share: giving tensors a place, and writing the operands that address them. */
#ifndef CORE_PROGRAM_OPERANDS_H
#define CORE_PROGRAM_OPERANDS_H

#include "core/program/emit.h"

/* An instruction's operand while it is being written. */
typedef struct access {
    const mr_tensor *base;
    operand where; /* with its offset counted from the base's start */
} access;

access access_to(const mr_tensor *x);

/* Gives a result of the next instruction a home: its destination if `may_store`, else the arena or the part.
 * It takes the place of the buffer `replaces`, unless that is NO_BUFFER. */
bool place_result(emitter *e, const mr_tensor *x, bool may_store, int64_t replaces);

/* Room in the arena from the next instruction on. Returns its buffer, or NO_BUFFER if memory ran out. */
int64_t place_scratch(emitter *e, int64_t bytes);

/* Adds values to the program's constants. Returns their offset, or -1 if memory ran out. */
int64_t place_constants(emitter *e, const float *values, size_t count);

/* Adds an operand of the next instruction. In a chain it is cut along `axis`, unless that is NO_BATCH_AXIS.
 */
bool push_access(emitter *e, access used, int axis);

/* The same for an operand that has its space, and its offset from the start of the buffer of this index, if
 * it has one. */
bool push_operand(emitter *e, operand used, int64_t index);

/* Plans a space's buffers, and puts their offsets into the operands from `first` on. Returns its bytes, or
 * -1. */
int64_t settle_space(emitter *e, space where, size_t first);

buffer_list *buffers_of(emitter *e, space where);

/* expression.c */

bool emit_expression(emitter *e, const expression *fused);

/* Copies `source`, or zeros if it is NULL, to where `target` points. */
bool emit_copy(emitter *e, const mr_tensor *source, access target, int origin);

/* Notes that an operation's inputs have one reader less. */
void count_reads(emitter *e, const mr_tensor *x);

/* loop.c */

/* The scan's outputs have their places, and its step is compiled. */
bool emit_loop(emitter *e, const mr_tensor *scan);

#endif
