/* Writing a fused expression as one instruction, in the place of an input where that is safe. */
#include "core/program/operands.h"

#include <string.h>

/* An expression's instruction while it is being written. */
typedef struct draft {
    mr_shape shape;
    access accesses[MOST_OPERANDS];
    int input_count, output_count;
    scalar_step steps[MOST_STEPS];
    int step_count;
} draft;

static bool same_positions(const operand *a, const operand *b)
{
    return a->offset == b->offset && memcmp(a->strides, b->strides, sizeof a->strides) == 0;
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
        if (!push_access(e, d->accesses[i], 0))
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

static int32_t bits_of_scalar(const mr_tensor *constant)
{
    int32_t bits;
    memcpy(&bits, constant->values, sizeof bits);
    return bits;
}

/* The step that gives a tensor from outside the expression. */
static int32_t load(draft *d, const mr_tensor *x)
{
    if (x->base->op == OP_CONSTANT && tensor_size(x->base) == 1)
        return add_step(d, (scalar_step){.op = SCALAR_CONSTANT, .integer = bits_of_scalar(x->base)});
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
    return place->readers == 0 && !(e->block && place->shared_in == e->block);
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

static bool is_replaced(const emitter *e, int64_t index)
{
    for (size_t i = e->buffers.count; i-- > 0 && e->buffers.items[i].first == (int64_t)e->block - 1;)
        if (e->buffers.items[i].replaces == index)
            return true;
    return false;
}

/* A buffer whose part the chain has read for the last time. It is still in cache, which a new one is not. */
static int64_t spent_buffer(const emitter *e, const draft *d, const access *output)
{
    if (output->where.combine || e->placements[output->base->id].space == SPACE_PART)
        return NO_BUFFER;
    for (size_t i = 0; i < MOST_SPENT && e->spent[i]; i++) {
        const mr_tensor *base = e->spent[i];
        if (tensor_size(base) == tensor_size(output->base) && base->dtype == output->base->dtype &&
            may_overwrite(e, d, base, output) && !is_replaced(e, e->placements[base->id].buffer))
            return e->placements[base->id].buffer;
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
    int64_t replaces = replaceable_buffer(e, d, output);
    return place_result(e, x, may_store, replaces == NO_BUFFER ? spent_buffer(e, d, output) : replaces);
}

void count_reads(emitter *e, const mr_tensor *x)
{
    for (size_t i = 0; i < x->input_count; i++) {
        placement *place = &e->placements[x->inputs[i]->base->id];
        if (--place->readers || !e->parts || !place->placed || place->space != SPACE_ARENA ||
            place->buffer == NO_BUFFER)
            continue;
        memmove(e->spent + 1, e->spent, sizeof e->spent - sizeof *e->spent);
        e->spent[0] = x->inputs[i]->base;
    }
}

static void start_draft(draft *d, mr_shape shape)
{
    d->shape = shape;
    d->input_count = d->output_count = d->step_count = 0;
}

bool emit_expression(emitter *e, const expression *fused)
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

bool emit_copy(emitter *e, const mr_tensor *source, access target, int origin)
{
    draft d;
    start_draft(&d, target.where.shape);
    target.where.step = source ? load(&d, source) : add_step(&d, (scalar_step){.op = SCALAR_CONSTANT});
    d.accesses[d.input_count + d.output_count++] = target;
    return push_draft(e, &d, OP_MAP, origin);
}
