/* Writing a program's instructions: where each tensor is stored, and the operands that address it. */
#include "core/compile/emit.h"

#include "core/base/integers.h"
#include "core/compile/cut.h"

#include <string.h>

/* An instruction's operand while it is being written. */
typedef struct access {
    const mr_tensor *base;
    operand where; /* with its offset counted from the base's start */
} access;

/* An expression's instruction while it is being written. */
typedef struct draft {
    mr_shape shape;
    access accesses[MOST_OPERANDS];
    int input_count, output_count;
    scalar_step steps[MOST_STEPS];
    int step_count;
} draft;

static access access_to(const mr_tensor *x)
{
    access result = {x->base, {.offset = x->offset, .shape = x->shape, .dtype = x->base->dtype}};
    for (int axis = 0; axis < x->shape.rank; axis++)
        result.where.strides[axis] = x->shape.dims[axis] > 1 ? x->strides[axis] : 0;
    return result;
}

static bool same_positions(const operand *a, const operand *b)
{
    return a->offset == b->offset && memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

/* Moves an operand by a number of floats. */
static void move_operand(operand *used, int64_t floats)
{
    used->offset += dtype_is_narrow(used->dtype) ? 2 * floats : floats;
}

static int64_t next_instruction(const emitter *e)
{
    return (int64_t)e->out->instructions.count;
}

static buffer_list *buffers_of(emitter *e, space where)
{
    return where == SPACE_PART ? &e->part_buffers : &e->buffers;
}

/* Parts overtake each other, so to the arena a whole chain is one moment. */
static int64_t moment(const emitter *e, space where)
{
    return e->parts && where != SPACE_PART ? e->chain : next_instruction(e);
}

static void place_in_variable(emitter *e, const mr_tensor *x, const mr_tensor *variable)
{
    placement *place = &e->placements[x->id];
    *place = (placement){place->readers, true, variable->variable.space, variable->variable.offset,
                         .buffer = NO_BUFFER};
}

static bool place_leaf(emitter *e, const mr_tensor *leaf)
{
    if (leaf->op == OP_VARIABLE) {
        place_in_variable(e, leaf, leaf);
        return true;
    }
    program *out = e->out;
    size_t start = out->constants.count;
    size_t end = start + (size_t)round_up(tensor_size(leaf), BUFFER_ALIGNMENT);
    if (!arena_reserve(&out->memory, &out->constants.items, &out->constants.capacity, end, sizeof(float)))
        return false;
    memcpy(out->constants.items + start, leaf->values, (size_t)tensor_size(leaf) * sizeof(float));
    out->constants.count = end;
    placement *place = &e->placements[leaf->id];
    *place = (placement){place->readers, true, SPACE_CONSTANT, (int64_t)start, .buffer = NO_BUFFER};
    return true;
}

/* Gives the next instruction's result a home: its destination if `may_store`, else the arena. */
static bool place_result(emitter *e, const mr_tensor *x, bool may_store, int64_t replaces)
{
    if (x->destination && may_store) {
        place_in_variable(e, x, x->destination);
        return true;
    }
    placement *place = &e->placements[x->id];
    size_t readers = place->readers + (x->destination != NULL);
    space where = place->space == SPACE_PART ? SPACE_PART : SPACE_ARENA;
    buffer_list *list = buffers_of(e, where);
    *place = (placement){readers, true, where, .buffer = (int64_t)list->count};
    int64_t size = dtype_floats(x->dtype, tensor_size(x) / (where == SPACE_PART ? e->parts : 1));
    buffer home = {round_up(size, BUFFER_ALIGNMENT), moment(e, where), moment(e, where), replaces, 0};
    return LIST_PUSH(&e->scratch, list, home) && (!x->destination || LIST_PUSH(&e->scratch, &e->stores, x));
}

/* In a chain, the operand is cut along `axis`, unless that is NOT_CUT. */
static bool push_operand(emitter *e, access used, int axis)
{
    placement *place = &e->placements[used.base->id];
    if (!place->placed && !place_leaf(e, used.base))
        return false;
    if (place->buffer != NO_BUFFER)
        buffers_of(e, place->space)->items[place->buffer].last = moment(e, place->space);
    used.where.space = place->space;
    move_operand(&used.where, place->offset);
    if (e->parts && axis != NOT_CUT) {
        used.where.shape.dims[axis] /= e->parts;
        used.where.advance =
            place->space == SPACE_PART ? 0 : used.where.shape.dims[axis] * used.where.strides[axis];
    }
    if (e->parts && !operand_is_cut(&used.where))
        place->shared_by = 1 + e->chain;
    return LIST_PUSH(&e->out->memory, &e->out->operands, used.where) &&
           LIST_PUSH(&e->scratch, &e->operand_buffers, place->buffer);
}

/* Drops the axes of size 1, and merges neighbours that every operand steps through as one. */
static void merge_axes(draft *d)
{
    access *end = d->accesses + d->input_count + d->output_count;
    mr_shape merged = {0};
    for (int axis = 0; axis < d->shape.rank; axis++) {
        int64_t size = d->shape.dims[axis];
        if (size == 1)
            continue;
        bool joins = merged.rank > 0;
        for (const access *a = d->accesses; joins && a < end; a++)
            joins = a->where.strides[merged.rank - 1] == a->where.strides[axis] * size;
        if (joins)
            merged.dims[merged.rank - 1] *= size;
        else
            merged.dims[merged.rank++] = size;
        for (access *a = d->accesses; a < end; a++)
            a->where.strides[merged.rank - 1] = a->where.strides[axis];
    }
    for (access *a = d->accesses; a < end; a++) {
        a->where.shape = merged.rank ? merged : MR_SHAPE(1);
        for (int axis = merged.rank; axis < MR_MAX_RANK; axis++)
            a->where.strides[axis] = axis == 0;
    }
}

static bool push_draft(emitter *e, draft *d, operation op, int origin)
{
    program *out = e->out;
    instruction kernel = {.op = op,
                          .origin = origin,
                          .first_operand = (int32_t)out->operands.count,
                          .input_count = d->input_count,
                          .output_count = d->output_count,
                          .first_step = (int32_t)out->steps.count,
                          .step_count = d->step_count};
    merge_axes(d);
    for (int i = 0; i < d->input_count + d->output_count; i++)
        if (!push_operand(e, d->accesses[i], 0))
            return false;
    for (int i = 0; i < d->step_count; i++)
        if (!LIST_PUSH(&out->memory, &out->steps, d->steps[i]))
            return false;
    return LIST_PUSH(&out->memory, &out->instructions, kernel);
}

static int32_t add_step(draft *d, scalar_step next)
{
    for (int32_t i = 0; i < d->step_count; i++)
        if (memcmp(&d->steps[i], &next, sizeof next) == 0) /* NOLINT: equal bits are what matters */
            return i;
    d->steps[d->step_count] = next;
    return d->step_count++;
}

/* The step that gives a tensor from outside the expression. */
static int32_t load(draft *d, const mr_tensor *x)
{
    if (x->base->op == OP_CONSTANT && tensor_size(x->base) == 1)
        return add_step(d, (scalar_step){.op = SCALAR_CONSTANT, .constant = *x->base->values});
    access wanted = access_to(x);
    int32_t input = 0;
    while (input < d->input_count && !(d->accesses[input].base == wanted.base &&
                                       same_positions(&d->accesses[input].where, &wanted.where)))
        input++;
    if (input == d->input_count)
        d->accesses[d->input_count++] = wanted;
    return add_step(d, (scalar_step){.op = SCALAR_INPUT, .arguments = {input}});
}

/* A value as it would be read back from a tensor of this type. */
static int32_t rounded(draft *d, int32_t value, mr_dtype dtype)
{
    if (!dtype_is_narrow(dtype) || d->steps[value].op == scalar_rounding(dtype))
        return value;
    return add_step(d, (scalar_step){.op = scalar_rounding(dtype), .arguments = {value}});
}

static int32_t step_of(draft *d, const expression *fused, const int32_t *member_steps, const mr_tensor *x)
{
    for (size_t i = 0; i < fused->count; i++)
        if (fused->members[i] == x->base)
            return rounded(d, member_steps[i], x->base->dtype);
    return load(d, x);
}

/* Whether an output may be written over `base`: nothing reads that later, and this instruction reads it
 * only at the positions that it is writing. */
static bool may_overwrite(const emitter *e, const draft *d, const mr_tensor *base, const access *output)
{
    for (int i = 0; i < d->input_count; i++)
        if (d->accesses[i].base == base &&
            (output->where.combine || !same_positions(&d->accesses[i].where, &output->where)))
            return false;
    const placement *place = &e->placements[base->id];
    return place->readers == 0 && !(e->parts && place->shared_by == 1 + e->chain);
}

static int64_t replaceable_buffer(emitter *e, const draft *d, const access *output)
{
    space where = e->placements[output->base->id].space == SPACE_PART ? SPACE_PART : SPACE_ARENA;
    for (int i = 0; i < d->input_count; i++) {
        const mr_tensor *base = d->accesses[i].base;
        const placement *place = &e->placements[base->id];
        bool is_free = place->placed && place->space == where && place->buffer != NO_BUFFER &&
                       tensor_size(base) == tensor_size(output->base) && base->dtype == output->base->dtype &&
                       may_overwrite(e, d, base, output);
        for (const access *other = d->accesses + d->input_count; is_free && other < output; other++) {
            const placement *taken = &e->placements[other->base->id];
            is_free = taken->space != where || taken->buffer == NO_BUFFER ||
                      buffers_of(e, where)->items[taken->buffer].replaces != place->buffer;
        }
        if (is_free)
            return place->buffer;
    }
    return NO_BUFFER;
}

static bool add_output(emitter *e, draft *d, const mr_tensor *x, int32_t value)
{
    access *output = &d->accesses[d->input_count + d->output_count++];
    *output = access_to(x);
    bool store_rounds = dtype_is_narrow(x->dtype) && d->steps[value].op == scalar_rounding(x->dtype);
    output->where.step = store_rounds ? d->steps[value].arguments[0] : value;
    output->where.combine = x->op == OP_REDUCE ? x->reduce.combine : COMBINE_NONE;
    bool may_store = x->destination && may_overwrite(e, d, x->destination, output);
    return place_result(e, x, may_store, replaceable_buffer(e, d, output));
}

static void count_reads(emitter *e, const mr_tensor *x)
{
    for (size_t i = 0; i < x->input_count; i++)
        e->placements[x->inputs[i]->base->id].readers--;
}

static void start_draft(draft *d, mr_shape shape)
{
    d->shape = shape;
    d->input_count = d->output_count = d->step_count = 0;
}

static bool emit_expression(emitter *e, const expression *fused)
{
    draft d;
    start_draft(&d, fused->shape);
    int32_t member_steps[MOST_FUSED] = {0};
    for (size_t i = 0; i < fused->count; i++) {
        const mr_tensor *x = fused->members[i];
        scalar_step next = {.op = x->op == OP_MAP ? x->scalar : SCALAR_COPY};
        for (size_t j = 0; j < x->input_count; j++)
            next.arguments[j] = step_of(&d, fused, member_steps, x->inputs[j]);
        member_steps[i] = next.op == SCALAR_COPY ? next.arguments[0] : add_step(&d, next);
        count_reads(e, x);
    }
    for (size_t i = 0; i < fused->count; i++) {
        const mr_tensor *x = fused->members[i];
        if ((e->placements[x->id].readers || x->destination) && !add_output(e, &d, x, member_steps[i]))
            return false;
    }
    return push_draft(e, &d, fused->axes ? OP_REDUCE : OP_MAP, fused->members[fused->count - 1]->origin);
}

/* Copies `source`, or zeros if it is NULL, to where `target` points. */
static bool emit_copy(emitter *e, const mr_tensor *source, access target, int origin)
{
    draft d;
    start_draft(&d, target.where.shape);
    target.where.step = source ? load(&d, source) : add_step(&d, (scalar_step){.op = SCALAR_CONSTANT});
    d.accesses[d.input_count + d.output_count++] = target;
    return push_draft(e, &d, OP_MAP, origin);
}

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

static bool emit_kernel(emitter *e, const mr_tensor *x)
{
    instruction kernel = {.op = x->op,
                          .attributes = x->attributes,
                          .origin = x->origin,
                          .first_operand = (int32_t)e->out->operands.count,
                          .input_count = (int32_t)x->input_count,
                          .output_count = 1};
    for (size_t i = 0; i <= x->input_count; i++) {
        const mr_tensor *used = i < x->input_count ? x->inputs[i] : x;
        access whole = access_to(used);
        memcpy(whole.where.strides, used->strides, sizeof used->strides);
        if (!push_operand(e, whole, e->parts ? kernel_cut_axis(x, i) : NOT_CUT))
            return false;
    }
    return LIST_PUSH(&e->out->memory, &e->out->instructions, kernel);
}

bool emit(emitter *e, const expression *next)
{
    const mr_tensor *x = next->members[0];
    if (x->op == OP_MAP || x->op == OP_REDUCE)
        return emit_expression(e, next);
    bool may_store = x->destination && e->placements[x->destination->id].readers == 0;
    if (!place_result(e, x, may_store, NO_BUFFER))
        return false;
    count_reads(e, x);
    return x->op == OP_PAD           ? emit_pad(e, x)
           : x->op == OP_CONCATENATE ? emit_concatenate(e, x)
                                     : emit_kernel(e, x);
}

/* Plans a space's buffers, and puts their offsets into the operands from `first` on. Returns its size. */
static int64_t settle(emitter *e, space where, size_t first)
{
    buffer_list *list = buffers_of(e, where);
    int64_t size = plan_memory(e->scratch.error, list->items, list->count);
    for (size_t i = first; i < e->operand_buffers.count; i++)
        if (e->operand_buffers.items[i] != NO_BUFFER && e->out->operands.items[i].space == where)
            move_operand(&e->out->operands.items[i], list->items[e->operand_buffers.items[i]].offset);
    list->count = 0;
    return size;
}

bool emit_begin_chain(emitter *e, chain cut)
{
    e->chain = next_instruction(e);
    e->parts = cut.parts;
    instruction header = {.op = OP_CHAIN, .chain = cut, .first_operand = (int32_t)e->out->operands.count};
    return LIST_PUSH(&e->out->memory, &e->out->instructions, header);
}

bool emit_end_chain(emitter *e)
{
    instruction *header = &e->out->instructions.items[e->chain];
    header->origin = header[1].origin;
    header->chain.part_size = settle(e, SPACE_PART, (size_t)header->first_operand);
    e->parts = 0;
    return header->chain.part_size >= 0;
}

bool emit_finish(emitter *e)
{
    for (size_t i = 0; i < e->stores.count; i++) {
        const mr_tensor *x = e->stores.items[i];
        access variable = access_to(x);
        variable.base = x->destination;
        if (!emit_copy(e, x, variable, x->origin))
            return false;
    }
    e->out->arena_size = settle(e, SPACE_ARENA, 0);
    return e->out->arena_size >= 0;
}
