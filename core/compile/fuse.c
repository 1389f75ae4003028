/* Fuses elementwise operations and reductions, and drops what no assignment needs.
 *
 * An expression stays open, and takes in the operations that read it position by position, until something
 * else needs its values. An open expression reads only what is closed, so no cycle can form. */
#include "core/compile/passes.h"
#include "core/graph/table.h"

typedef struct fuser {
    arena *scratch;
    expression **homes; /* by tensor id: the open expression that holds it, if any */
    expression_list open, spare, *closed;
} fuser;

static expression *open_expression(fuser *f, mr_shape shape, unsigned axes)
{
    arena *scratch = f->scratch;
    expression *fused =
        f->spare.count ? f->spare.items[--f->spare.count] : arena_allocate(scratch, 1, sizeof *fused);
    if (!fused || !LIST_PUSH(scratch, &f->open, fused))
        return NULL;
    *fused = (expression){.shape = shape, .axes = axes};
    return fused;
}

/* Moves the members of an open expression to another, or if there is none, closes it. */
static bool dissolve(fuser *f, expression *fused, expression *into)
{
    for (size_t i = 0; i < fused->count; i++) {
        f->homes[fused->members[i]->id] = into;
        if (into)
            into->members[into->count++] = fused->members[i];
    }
    size_t index = f->open.count;
    while (index > 0 && f->open.items[index - 1] != fused)
        index--;
    for (; index < f->open.count; index++)
        f->open.items[index - 1] = f->open.items[index];
    f->open.count--;
    return LIST_PUSH(f->scratch, into ? &f->spare : f->closed, fused);
}

static bool close_expression(fuser *f, expression *fused)
{
    return !fused || dissolve(f, fused, NULL);
}

/* Whether x is the values of an elementwise operation, each at its own position. */
static bool is_fusible(const mr_tensor *x)
{
    return x->base->op == OP_MAP && shape_equal(x->shape, x->base->shape) && tensor_is_contiguous(x);
}

static bool can_merge(const expression *a, const expression *b)
{
    return a->count + b->count < MOST_FUSED && (!a->axes || !b->axes || a->axes == b->axes);
}

static bool fuse(fuser *f, const mr_tensor *x)
{
    for (size_t i = 0; i < x->input_count; i++)
        if (!is_fusible(x->inputs[i]) && !close_expression(f, f->homes[x->inputs[i]->base->id]))
            return false;
    expression *fused = open_expression(f, x->inputs[0]->shape, x->op == OP_REDUCE ? x->reduce.axes : 0);
    if (!fused)
        return false;
    for (size_t i = 0; i < x->input_count; i++) {
        expression *source = f->homes[x->inputs[i]->base->id];
        if (!source || source == fused)
            continue;
        bool merges = can_merge(fused, source);
        fused->axes |= merges ? source->axes : 0;
        if (!(merges ? dissolve(f, source, fused) : close_expression(f, source)))
            return false;
    }
    fused->members[fused->count++] = x;
    f->homes[x->id] = fused;
    return true;
}

/* An expression that reduces or assigns would only keep its inputs alive by staying open. */
static bool is_settled(const expression *fused)
{
    return fused->axes || fused->members[fused->count - 1]->destination;
}

static bool add_alone(fuser *f, const mr_tensor *x)
{
    for (size_t i = 0; i < f->open.count;) {
        if (!is_settled(f->open.items[i]))
            i++;
        else if (!close_expression(f, f->open.items[i]))
            return false;
    }
    for (size_t i = 0; i < x->input_count; i++)
        if (!close_expression(f, f->homes[x->inputs[i]->base->id]))
            return false;
    expression *alone = open_expression(f, x->shape, 0);
    if (alone)
        alone->members[alone->count++] = x;
    return alone && close_expression(f, alone);
}

bool fuse_graph(emitter *e, const graph *g, expression_list *result)
{
    fuser f = {&e->scratch, arena_allocate(&e->scratch, g->tensors.count, sizeof *f.homes), .closed = result};
    if (!f.homes)
        return false;
    for (size_t id = 0; id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        if (!x->input_count || x->op == OP_OUTPUT || !e->placements[id].is_needed)
            continue;
        if (!(tensor_is_kind(x, KIND_EXPRESSION) ? fuse(&f, x) : add_alone(&f, x)))
            return false;
    }
    while (f.open.count)
        if (!close_expression(&f, f.open.items[0]))
            return false;
    return true;
}
