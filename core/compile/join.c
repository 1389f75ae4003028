/* Joins operations into blocks that a device runs as one kernel: a product with the map of its result, and
 * expressions that keep within rows, as those of a normalization or a softmax do.
 *
 * A block takes in later expressions whose inputs are ready, so it changes the order. */
#include "core/compile/join.h"

#include "core/compile/rewrite.h"
#include "core/graph/table.h"

enum {
    LOOKAHEAD = 48,
    MOST_BLOCK_TENSORS =
        3 * MOST_FUSED, /* so that each could have a space, and a kernel still address them all */
    /* A few threads take a whole row, so a wide one needs many others beside it to fill the device. */
    USUAL_WIDTH = 1 << 12,
    MANY_ROWS = 64,
    MOST_WIDTH = 1 << 18,
};

typedef enum progress {
    READY,
    JOINED, /* it is computed in the block that is growing */
    AWAITED,
} progress;

struct joiner {
    emitter *emitter;
    const abilities *abilities;
    expression **rest; /* NULL for those that have been taken */
    size_t rest_count;
    progress *states; /* by tensor id */

    joined growing;
    size_t tensor_count;
};

static void set_progress(joiner *self, const expression *next, progress state)
{
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *x = next->members[i];
        for (size_t j = 0; j < x->output_count; j++)
            self->states[tensor_operand(x, x->input_count + j)->id] = state;
    }
}

static bool is_member(const expression *next, const mr_tensor *x)
{
    for (size_t i = 0; i < next->count; i++)
        if (next->members[i] == x)
            return true;
    return false;
}

/* The number of its results if it reduces only its last axes, and else 0. */
static int64_t rows_of_reduction(const expression *next)
{
    int64_t rows = 1;
    for (int axis = 0; axis < next->shape.rank; axis++) {
        if (next->axes >> axis & 1 || next->shape.dims[axis] == 1)
            continue;
        if (next->axes & ((1U << axis) - 1))
            return 0;
        rows *= next->shape.dims[axis];
    }
    return rows;
}

static bool keeps_last_axis(const expression *next)
{
    return !(next->axes >> (next->shape.rank - 1) & 1);
}

static bool has_rows(const expression *next, int64_t rows)
{
    int64_t size = mr_shape_size(next->shape);
    return rows && size % rows == 0 && size / rows <= (rows >= MANY_ROWS ? MOST_WIDTH : USUAL_WIDTH) &&
           (!next->axes || rows_of_reduction(next) == rows);
}

/* Whether each row of a view lies in the same row of its base. */
static bool keeps_to_rows(const mr_tensor *x, int64_t rows)
{
    if (tensor_size(x->base) % rows || is_whole_base(x))
        return is_whole_base(x);
    int64_t stride = tensor_size(x->base);
    int axis = 0;
    for (int64_t left = rows; left > 1; left /= x->shape.dims[axis++]) {
        stride /= x->shape.dims[axis];
        if (left % x->shape.dims[axis] || (x->shape.dims[axis] > 1 && x->strides[axis] != stride))
            return false;
    }
    int64_t first = x->offset;
    int64_t last = x->offset;
    for (; axis < x->shape.rank; axis++)
        *(x->strides[axis] < 0 ? &first : &last) += (x->shape.dims[axis] - 1) * x->strides[axis];
    return first >= 0 && last < stride;
}

/* Whether the threads that read this input of a member are those that would write it. */
static bool is_private(instruction_block block, const mr_tensor *member, const mr_tensor *input)
{
    if (block.kind == BLOCK_ROWS)
        return keeps_to_rows(input, block.turns);
    return tensor_is_kind(member, KIND_EXPRESSION) && is_whole_base(input);
}

static size_t count_reads(const expression *next, const mr_tensor *base)
{
    size_t count = 0;
    for (size_t i = 0; i < next->count; i++)
        for (size_t j = 0; j < next->members[i]->input_count; j++)
            count += next->members[i]->inputs[j]->base == base;
    return count;
}

/* What is computed again is meant to come late. A variable that is still to be read would need a copy. */
static bool may_come_early(const joiner *self, const expression *next, const mr_tensor *x)
{
    size_t readers = x->destination ? self->emitter->placements[x->destination->id].readers : 0;
    return !x->twin_of && (!readers || readers == count_reads(next, x->destination));
}

/* The most tensors that it can read or write. */
static size_t count_tensors(const expression *next)
{
    size_t count = next->count;
    for (size_t i = 0; i < next->count; i++)
        for (size_t j = 0; j < next->members[i]->input_count; j++)
            count += !is_member(next, next->members[i]->inputs[j]->base);
    return count;
}

static bool fits_block(const joiner *self, const expression *next)
{
    if (!tensor_is_kind(next->members[0], KIND_EXPRESSION) ||
        self->tensor_count + count_tensors(next) > MOST_BLOCK_TENSORS)
        return false;
    return self->growing.block.kind == BLOCK_ROWS
               ? has_rows(next, self->growing.block.turns)
               : !next->axes || (self->abilities->runs_chains && keeps_last_axis(next));
}

/* Only a single row, which is little work, takes in what has nothing to do with it. */
static bool may_join(const joiner *self, const expression *next, bool is_next)
{
    bool is_related = self->growing.block.kind == BLOCK_ROWS && self->growing.block.turns == 1;
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *x = next->members[i];
        if (!is_next && !may_come_early(self, next, x))
            return false;
        for (size_t j = 0; j < x->input_count; j++) {
            progress state =
                is_member(next, x->inputs[j]->base) ? READY : self->states[x->inputs[j]->base->id];
            if (state == AWAITED || (state == JOINED && !is_private(self->growing.block, x, x->inputs[j])))
                return false;
            is_related |= state == JOINED;
        }
    }
    return is_related;
}

static void take(joiner *self, size_t index)
{
    self->growing.members[self->growing.block.length++] = self->rest[index];
    self->tensor_count += count_tensors(self->rest[index]);
    set_progress(self, self->rest[index], JOINED);
    self->rest[index] = NULL;
}

/* The block that an operation may start; BLOCK_NONE if it must run alone. */
static instruction_block block_from(const joiner *self, const expression *first)
{
    const mr_tensor *x = first->members[0];
    bool is_expression = tensor_is_kind(x, KIND_EXPRESSION);
    if (!self->abilities || !self->abilities->takes_epilogue ||
        (is_expression && self->abilities->runs_chains))
        return (instruction_block){.kind = BLOCK_NONE};
    if (!is_expression)
        return (instruction_block){
            self->abilities->takes_epilogue(self->abilities, x) ? BLOCK_EPILOGUE : BLOCK_NONE, .turns = 1};
    int64_t rows = first->axes ? rows_of_reduction(first) : 1;
    return (instruction_block){has_rows(first, rows) ? BLOCK_ROWS : BLOCK_NONE, .turns = rows};
}

static void grow_block(joiner *self)
{
    self->growing.block = block_from(self, self->rest[0]);
    self->tensor_count = 0;
    take(self, 0);
    int32_t most = self->growing.block.kind == BLOCK_ROWS       ? MOST_JOINED
                   : self->growing.block.kind == BLOCK_EPILOGUE ? 2
                                                                : 1;
    bool is_next = true;
    for (size_t i = 1; i < self->rest_count && i <= LOOKAHEAD && self->growing.block.length < most; i++) {
        if (self->rest[i] && fits_block(self, self->rest[i]) && may_join(self, self->rest[i], is_next))
            take(self, i);
        is_next &= !self->rest[i];
    }
}

joiner *joiner_new(emitter *e, const graph *g, const abilities *device, const expression_list *all)
{
    joiner made = {e, device, all->items, all->count,
                   .states = arena_allocate(&e->scratch, g->tensors.count, sizeof *made.states)};
    if (!made.states)
        return NULL;
    for (size_t i = 0; i < all->count; i++)
        set_progress(&made, all->items[i], AWAITED);
    return arena_copy(&e->scratch, &made, 1, sizeof made);
}

const joined *joiner_next(joiner *self)
{
    for (; self->rest_count && !self->rest[0]; self->rest_count--)
        self->rest++;
    if (!self->rest_count)
        return NULL;
    grow_block(self);
    for (int32_t i = 0; i < self->growing.block.length; i++)
        set_progress(self, self->growing.members[i], READY);
    return &self->growing;
}

/* Nothing in the block may overwrite what other threads read. */
static void note_shared_inputs(emitter *e, instruction_block block, const expression *next)
{
    for (size_t i = 0; i < next->count; i++) {
        const mr_tensor *x = next->members[i];
        for (size_t j = 0; j < x->input_count; j++)
            if (!is_private(block, x, x->inputs[j]))
                e->placements[x->inputs[j]->base->id].shared_in = e->block;
    }
}

/* A result that only its epilogue reads needs no room in the arena. */
static void keep_within_block(emitter *e, const mr_tensor *result, const expression *epilogue)
{
    if (count_reads(epilogue, result) == e->placements[result->id].readers && !result->destination)
        e->placements[result->id].space = SPACE_PART;
}

bool emit_joined(emitter *e, const joined *next)
{
    if (next->block.length == 1)
        return emit(e, next->members[0]);
    const mr_tensor *first = next->members[0]->members[0];
    if (first->graph->abilities->runs_chains)
        keep_within_block(e, first, next->members[1]);
    if (!emit_begin_block(e, next->block))
        return false;
    for (int32_t i = 0; i < next->block.length; i++) {
        note_shared_inputs(e, next->block, next->members[i]);
        if (!emit(e, next->members[i]))
            return false;
    }
    return emit_end_block(e);
}
