/* Reverse-mode differentiation: walks a graph backwards and adds each tensor's gradient to it. */
#include "core/graph/gradient_rules.h"

#include <stdlib.h>

/* What is known so far of one tensor's gradient. */
typedef struct partial {
    bool needed; /* the tensor depends on one whose gradient is wanted */
    mr_tensor *sum;
    /* The gradients of its slices, each padded with zeros. They wait because a sequence that is cut into
     * steps would otherwise add up a whole sequence for every step. */
    LIST(mr_tensor *) pieces;
} partial;

static bool accumulate(arena *memory, partial *gradient, mr_tensor *term)
{
    if (term->op == OP_PAD)
        return LIST_PUSH(memory, &gradient->pieces, term);
    gradient->sum = gradient->sum ? mr_op_add(gradient->sum, term) : term;
    return gradient->sum;
}

/* The one axis that a piece covers only a stretch of; -1 if it is not that simple. */
static int cut_axis(const mr_tensor *piece)
{
    int cut = -1;
    for (int axis = 0; axis < piece->shape.rank; axis++) {
        bool whole = piece->inputs[0]->shape.dims[axis] == piece->shape.dims[axis];
        if (piece->region.step[axis] != 1 || (!whole && cut >= 0))
            return -1;
        cut = whole ? cut : axis;
    }
    return cut;
}

static int compare_starts(const void *a, const void *b)
{
    const mr_tensor *left = *(mr_tensor *const *)a;
    const mr_tensor *right = *(mr_tensor *const *)b;
    int axis = cut_axis(left);
    int64_t difference = left->region.start[axis] - right->region.start[axis];
    return difference ? (difference > 0) - (difference < 0) : (left->id > right->id) - (left->id < right->id);
}

/* Sorts the pieces, and returns the axis along which they fill their tensor exactly, or -1. */
static int tiled_axis(mr_tensor **pieces, size_t count)
{
    int axis = cut_axis(pieces[0]);
    for (size_t i = 0; i < count; i++)
        if (axis < 0 || cut_axis(pieces[i]) != axis)
            return -1;
    qsort(pieces, count, sizeof *pieces, compare_starts);
    int64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i]->region.start[axis] != end)
            return -1;
        end += pieces[i]->inputs[0]->shape.dims[axis];
    }
    return end == pieces[0]->shape.dims[axis] ? axis : -1;
}

/* The whole gradient, once all its terms are in; NULL if it has none. */
static mr_tensor *complete(partial *gradient)
{
    mr_tensor **pieces = gradient->pieces.items;
    size_t count = gradient->pieces.count;
    int axis = count > 1 ? tiled_axis(pieces, count) : -1;
    if (axis >= 0) {
        for (size_t i = 0; i < count; i++)
            pieces[i] = pieces[i]->inputs[0];
        pieces[0] = mr_op_concatenate(pieces, count, axis);
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        gradient->sum = gradient->sum ? mr_op_add(gradient->sum, pieces[i]) : pieces[i];
    gradient->pieces.count = 0;
    return gradient->sum;
}

static bool pass_back(arena *memory, mr_tensor *x, partial *partials)
{
    gradient_rule *rule = gradient_rule_of(x);
    x->graph->origin = x->origin;
    x->graph->precision = x->precision;
    mr_tensor *upstream = complete(&partials[x->id]);
    if (!upstream || !rule)
        return !memory->error->code;
    mr_tensor **terms = arena_allocate(memory, x->input_count, sizeof *terms);
    if (!terms)
        return false;
    rule(x, upstream, terms);
    for (size_t i = 0; i < x->input_count; i++) {
        partial *gradient = &partials[x->inputs[i]->id];
        if (terms[i] && gradient->needed && !accumulate(memory, gradient, terms[i]))
            return false;
    }
    return !memory->error->code;
}

static void mark_needed(const graph *g, mr_tensor *const *wanted, size_t count, partial *partials)
{
    for (size_t i = 0; i < count; i++)
        partials[wanted[i]->id].needed = true;
    for (size_t id = 0; id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; gradient_rule_of(x) && i < x->input_count; i++)
            partials[id].needed |= partials[x->inputs[i]->id].needed;
    }
}

bool graph_gradients(mr_tensor *loss, mr_tensor *const *wanted, size_t count, mr_tensor **gradients)
{
    if (!loss)
        return false;
    graph *g = loss->graph;
    int origin = g->origin;
    mr_dtype precision = g->precision;
    arena scratch = {.error = g->memory.error};
    partial *partials = arena_allocate(&scratch, g->tensors.count, sizeof *partials);
    if (!partials)
        return false;
    mark_needed(g, wanted, count, partials);
    partials[loss->id].sum = mr_op_broadcast_to(mr_op_scalar(loss, 1), loss->shape);
    bool passed = true;
    for (size_t id = loss->id + 1; passed && id-- > 0;)
        passed = pass_back(&scratch, g->tensors.items[id], partials);
    g->origin = origin;
    g->precision = precision;
    for (size_t i = 0; i < count; i++) {
        mr_tensor *sum = partials[wanted[i]->id].sum;
        gradients[i] = sum ? sum : mr_op_broadcast_to(mr_op_scalar(loss, 0), wanted[i]->shape);
    }
    arena_free(&scratch);
    return !g->memory.error->code;
}
