/* Where each tensor is stored, and the operands that address it. */
#include "core/program/operands.h"

#include "core/base/integers.h"
#include "core/graph/table.h"

#include <string.h>

access access_to(const mr_tensor *x)
{
    access result = {x->base, {.offset = x->offset, .shape = x->shape, .dtype = x->base->dtype}};
    for (int axis = 0; axis < x->shape.rank; axis++)
        result.where.strides[axis] = x->shape.dims[axis] > 1 ? x->strides[axis] : 0;
    return result;
}

buffer_list *buffers_of(emitter *e, space where)
{
    return where == SPACE_PART ? &e->part_buffers : &e->buffers;
}

/* Threads overtake each other, so to the arena a whole block is one moment. */
static int64_t moment(const emitter *e, space where)
{
    return (int64_t)(e->block && where != SPACE_PART ? e->block - 1 : e->out->instructions.count);
}

static void set_place(emitter *e, const mr_tensor *x, space where, int64_t offset, int64_t index)
{
    placement *place = &e->placements[x->id];
    *place = (placement){place->readers,  .is_needed = place->is_needed, true, where, offset, index,
                         place->shared_in};
}

int64_t place_constants(emitter *e, const float *values, size_t count)
{
    program *out = e->out;
    size_t start = out->constants.count;
    size_t end = start + (size_t)round_up((int64_t)count, BUFFER_ALIGNMENT);
    if (!arena_reserve(&out->memory, &out->constants.items, &out->constants.capacity, end, sizeof(float)))
        return -1;
    if (count)
        memcpy(out->constants.items + start, values, count * sizeof(float));
    out->constants.count = end;
    return (int64_t)start;
}

static bool place_leaf(emitter *e, const mr_tensor *leaf)
{
    if (leaf->op == OP_VARIABLE) {
        set_place(e, leaf, leaf->variable.space, leaf->variable.offset, NO_BUFFER);
        return true;
    }
    int64_t offset = place_constants(e, leaf->values, (size_t)tensor_size(leaf));
    set_place(e, leaf, SPACE_CONSTANT, offset, NO_BUFFER);
    return offset >= 0;
}

static int64_t add_buffer(emitter *e, space where, int64_t bytes, int64_t replaces)
{
    buffer_list *list = buffers_of(e, where);
    buffer home = {round_up(bytes, BUFFER_ALIGNMENT * sizeof(float)), moment(e, where), moment(e, where),
                   replaces, 0};
    return LIST_PUSH(&e->scratch, list, home) ? (int64_t)list->count - 1 : NO_BUFFER;
}

int64_t place_scratch(emitter *e, int64_t bytes)
{
    return add_buffer(e, SPACE_ARENA, bytes ? bytes : 1, NO_BUFFER);
}

bool place_result(emitter *e, const mr_tensor *x, bool may_store, int64_t replaces)
{
    if (x->destination && may_store) {
        set_place(e, x, x->destination->variable.space, x->destination->variable.offset, NO_BUFFER);
        return true;
    }
    placement *place = &e->placements[x->id];
    space where = place->space == SPACE_PART ? SPACE_PART : SPACE_ARENA;
    int64_t count = tensor_size(x) / (where == SPACE_PART ? larger(e->parts, 1) : 1);
    set_place(e, x, where, 0, add_buffer(e, where, count * (int64_t)dtype_size(x->dtype), replaces));
    place->readers += x->destination != NULL;
    return place->buffer != NO_BUFFER && (!x->destination || LIST_PUSH(&e->scratch, &e->stores, x));
}

bool push_operand(emitter *e, operand used, int64_t index)
{
    if (index != NO_BUFFER)
        buffers_of(e, used.space)->items[index].last = moment(e, used.space);
    return LIST_PUSH(&e->out->memory, &e->out->operands, used) &&
           LIST_PUSH(&e->scratch, &e->operand_buffers, index);
}

bool push_access(emitter *e, access used, int axis)
{
    placement *place = &e->placements[used.base->id];
    if (!place->placed && !place_leaf(e, used.base))
        return false;
    used.where.space = place->space;
    used.where.offset += place->offset;
    if (e->parts && axis != NO_BATCH_AXIS) {
        used.where.shape.dims[axis] /= e->parts;
        used.where.advance =
            place->space == SPACE_PART ? 0 : used.where.shape.dims[axis] * used.where.strides[axis];
    }
    if (e->parts && !operand_is_cut(&used.where))
        place->shared_in = e->block;
    return push_operand(e, used.where, place->buffer);
}

int64_t settle_space(emitter *e, space where, size_t first)
{
    buffer_list *list = buffers_of(e, where);
    int64_t bytes = plan_memory(e->scratch.error, list->items, list->count);
    for (size_t i = first; i < e->operand_buffers.count; i++) {
        operand *used = &e->out->operands.items[i];
        if (e->operand_buffers.items[i] != NO_BUFFER && used->space == where)
            used->offset += list->items[e->operand_buffers.items[i]].offset / operand_bytes(used, 1);
    }
    list->count = 0;
    return bytes;
}
