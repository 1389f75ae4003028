/* Reverse-mode differentiation: walks a graph backwards and adds each tensor's gradient to it. */
#include "core/graph/table.h"

#include <stdlib.h>

/* What is known so far of one tensor's gradient. */
typedef struct partial {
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

/* The walk covers the tensors from `first` on. */
typedef struct walk {
    graph *graph;
    arena scratch;
    size_t first;
    partial *partials;
} walk;

static gradient_rule *rule_of(const mr_tensor *x)
{
    return x->op == OP_IDENTITY ? x->rule : row_of(x)->gradient;
}

static bool wants_gradient(const walk *self, const mr_tensor *x)
{
    return x->id >= self->first && x->wants_gradient;
}

static partial *partial_of(const walk *self, const mr_tensor *x)
{
    return &self->partials[x->id - self->first];
}

static bool pass_back(walk *self, mr_tensor *x)
{
    if (!x->wants_gradient || x->op == OP_OUTPUT)
        return true;
    self->graph->origin = x->origin;
    self->graph->precision = x->precision;
    mr_tensor **upstream = arena_allocate(&self->scratch, x->output_count, sizeof *upstream);
    mr_tensor **terms = arena_allocate(&self->scratch, x->input_count, sizeof *terms);
    if (!upstream || !terms)
        return false;
    bool has_upstream = false;
    for (size_t i = 0; i < x->output_count; i++)
        has_upstream |= (upstream[i] = complete(partial_of(self, tensor_output(x, i)))) != NULL;
    if (has_upstream && rule_of(x))
        rule_of(x)(x, upstream, terms);
    for (size_t i = 0; i < x->input_count; i++)
        if (terms[i] && wants_gradient(self, x->inputs[i]) &&
            !accumulate(&self->scratch, partial_of(self, x->inputs[i]), terms[i]))
            return false;
    return !self->scratch.error->code;
}

/* Marks what depends on a tensor whose gradient is wanted. Nothing below those gets a backward pass. */
static void mark_dependents(const walk *self, mr_tensor *const *wanted, size_t count)
{
    const tensor_order *all = &self->graph->tensors;
    for (size_t id = self->first; id < all->count; id++)
        all->items[id]->wants_gradient = false;
    for (size_t i = 0; i < count; i++)
        wanted[i]->wants_gradient = true;
    for (size_t id = self->first; id < all->count; id++) {
        mr_tensor *x = all->items[id];
        bool passes = (rule_of(x) || x->op == OP_OUTPUT) && dtype_is_float(mr_tensor_dtype(x));
        for (size_t i = 0; (passes || x->outputs) && i < x->input_count; i++)
            x->wants_gradient |= wants_gradient(self, x->inputs[i]);
    }
}

static bool walk_back(walk *self, gradient_seeds seeds, mr_tensor *const *wanted, size_t count)
{
    if (!graph_expand(self->graph, self->first))
        return false;
    size_t end = self->graph->tensors.count;
    self->partials = arena_allocate(&self->scratch, end - self->first, sizeof *self->partials);
    if (!self->partials)
        return false;
    mark_dependents(self, wanted, count);
    for (size_t i = 0; i < seeds.count; i++)
        if (seeds.gradients[i] && wants_gradient(self, seeds.tensors[i]) &&
            !accumulate(&self->scratch, partial_of(self, seeds.tensors[i]), seeds.gradients[i]))
            return false;
    for (size_t id = end; id-- > self->first;)
        if (!pass_back(self, self->graph->tensors.items[id]))
            return false;
    return true;
}

bool graph_pull_back(graph *g, gradient_seeds seeds, mr_tensor *const *wanted, size_t count,
                     mr_tensor **gradients)
{
    if (g->memory.error->code)
        return false;
    walk self = {g, {.error = g->memory.error}, .first = g->tensors.count};
    for (size_t i = 0; i < count; i++)
        self.first = wanted[i]->id < self.first ? wanted[i]->id : self.first;
    int origin = g->origin;
    mr_dtype precision = g->precision;
    bool passed = walk_back(&self, seeds, wanted, count);
    for (size_t i = 0; passed && i < count; i++)
        gradients[i] = complete(partial_of(&self, wanted[i]));
    g->origin = origin;
    g->precision = precision;
    arena_free(&self.scratch);
    return passed && !g->memory.error->code;
}

bool graph_gradients(mr_tensor *loss, mr_tensor *const *wanted, size_t count, mr_tensor **gradients)
{
    mr_tensor *ones = op_filled(loss, 1, mr_tensor_shape(loss));
    if (!ones || !graph_pull_back(loss->graph, (gradient_seeds){&loss, &ones, 1}, wanted, count, gradients))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!gradients[i] && !(gradients[i] = op_filled(loss, 0, wanted[i]->shape)))
            return false;
    return true;
}

mr_tensor *op_identity(mr_tensor *x)
{
    return op_with_gradient(pass_to_first_input, TENSORS(x));
}
