/* Writing a program's instructions, one operation after another. */
#include "core/program/emit.h"

#include "core/graph/table.h"
#include "core/loops/body.h"
#include "core/program/operands.h"

#include <string.h>

static bool emit_pad(emitter *e, const mr_tensor *x)
{
    access inner = access_to(x);
    inner.where.shape = x->inputs[0]->shape;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        inner.where.offset += x->region.start[axis] * x->strides[axis];
        inner.where.strides[axis] *= x->region.step[axis];
    }
    return emit_copy(e, NULL, access_to(x), x->origin) && emit_copy(e, x->inputs[0], inner, x->origin);
}

static bool emit_concatenate(emitter *e, const mr_tensor *x)
{
    access part = access_to(x);
    for (size_t i = 0; i < x->input_count; i++) {
        part.where.shape = x->inputs[i]->shape;
        if (!emit_copy(e, x->inputs[i], part, x->origin))
            return false;
        part.where.offset += part.where.shape.dims[x->axis] * x->strides[x->axis];
    }
    return true;
}

/* `result` is where the first output goes. */
static bool emit_kernel(emitter *e, const mr_tensor *x, const mr_tensor *result)
{
    instruction kernel = {.op = x->op,
                          .attributes = x->attributes,
                          .origin = x->origin,
                          .first_operand = (int32_t)e->out->operands.count,
                          .input_count = (int32_t)x->input_count,
                          .output_count = (int32_t)x->output_count};
    for (size_t i = 0; i < x->input_count + x->output_count; i++) {
        const mr_tensor *used = i == x->input_count ? result : tensor_operand(x, i);
        access whole = access_to(used);
        memcpy(whole.where.strides, used->strides, sizeof used->strides);
        if (!push_access(e, whole, row_of(x)->batch_axis(x, i)))
            return false;
    }
    return LIST_PUSH(&e->out->memory, &e->out->instructions, kernel);
}

/* A kernel writes all its outputs, but a loop only its states and what is read. */
static bool place_outputs(emitter *e, const mr_tensor *x)
{
    for (size_t i = 0; i < x->output_count; i++) {
        const mr_tensor *output = tensor_operand(x, x->input_count + i);
        bool is_skipped =
            x->op == OP_SCAN && i >= x->scan.body->state_count && !e->placements[output->id].is_needed;
        bool may_store = output->destination && e->placements[output->destination->id].readers == 0;
        if (!is_skipped && !place_result(e, output, may_store, NO_BUFFER))
            return false;
    }
    return true;
}

/* It waits until the variable's old value has been read, unless the new one is what is read. */
static bool emit_in_place(emitter *e, const mr_tensor *x)
{
    if (!e->placements[x->id].readers)
        return LIST_PUSH(&e->scratch, &e->row_stores, x);
    count_reads(e, x);
    return place_result(e, x, true, NO_BUFFER) && emit_kernel(e, x, x);
}

bool emit(emitter *e, const expression *next)
{
    const mr_tensor *x = next->members[0];
    if (tensor_is_kind(x, KIND_EXPRESSION))
        return emit_expression(e, next);
    if (tensor_is_kind(x, KIND_IN_PLACE))
        return emit_in_place(e, x);
    if (!place_outputs(e, x))
        return false;
    count_reads(e, x);
    switch (x->op) {
    case OP_PAD:
        return emit_pad(e, x);
    case OP_CONCATENATE:
        return emit_concatenate(e, x);
    case OP_SCAN:
        return emit_loop(e, x);
    default:
        return emit_kernel(e, x, x);
    }
}

bool emit_begin_block(emitter *e, instruction_block head)
{
    e->block = 1 + e->out->instructions.count;
    e->parts = head.kind == BLOCK_CHAIN ? head.turns : 0;
    instruction header = {.block = head, .first_operand = (int32_t)e->out->operands.count};
    return LIST_PUSH(&e->out->memory, &e->out->instructions, header);
}

bool emit_end_block(emitter *e)
{
    instruction *header = &e->out->instructions.items[e->block - 1];
    header->origin = header[1].origin;
    header->block.part_bytes = settle_space(e, SPACE_PART, (size_t)header->first_operand);
    e->block = 0;
    memset(e->spent, 0, sizeof e->spent);
    e->parts = 0;
    return header->block.part_bytes >= 0;
}

bool emit_finish(emitter *e)
{
    for (size_t i = 0; i < e->row_stores.count; i++)
        if (!emit_kernel(e, e->row_stores.items[i], e->row_stores.items[i]->destination))
            return false;
    for (size_t i = 0; i < e->stores.count; i++) {
        const mr_tensor *x = e->stores.items[i];
        access variable = access_to(x);
        variable.base = x->destination;
        if (!emit_copy(e, x, variable, x->origin))
            return false;
    }
    e->out->arena_bytes = settle_space(e, SPACE_ARENA, 0);
    return e->out->arena_bytes >= 0;
}
