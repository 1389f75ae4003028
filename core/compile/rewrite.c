/* What the passes that change a graph share. */
#include "core/compile/rewrite.h"

#include <stdlib.h>

mr_tensor *tensor_rebased(mr_tensor *view, mr_tensor *base)
{
    if (!base || base == view->base)
        return base ? view : NULL;
    mr_tensor *copy = arena_copy(&base->graph->memory, view, 1, sizeof *view);
    if (copy) {
        copy->graph = base->graph;
        copy->base = base;
    }
    return copy;
}

bool *graph_find_needed(const graph *g, arena *memory)
{
    bool *needed = arena_allocate(memory, g->tensors.count, sizeof *needed);
    for (size_t id = g->tensors.count; needed && id-- > 0;) {
        const mr_tensor *x = g->tensors.items[id];
        needed[id] |= x->destination != NULL;
        for (size_t i = 0; needed[id] && i < x->input_count; i++)
            needed[x->inputs[i]->base->id] = true;
    }
    return needed;
}

static mr_tensor *existing_copy(graph_copy *copy, const mr_tensor *x)
{
    return copy->copies[x->id] ? copy->copies[x->id] : tensor_copy(copy, x);
}

static mr_tensor *add_copy(graph_copy *copy, const mr_tensor *x)
{
    graph *g = copy->into;
    mr_tensor *twin = arena_copy(&g->memory, x, 1, sizeof *x);
    mr_tensor **inputs = arena_allocate(&g->memory, x->input_count, sizeof *inputs);
    if (!twin || !inputs)
        return NULL;
    for (size_t i = 0; i < x->input_count; i++)
        if (!(inputs[i] = tensor_rebased(x->inputs[i], existing_copy(copy, x->inputs[i]->base))))
            return NULL;
    twin->graph = g;
    twin->id = g->tensors.count;
    twin->base = twin;
    twin->inputs = inputs;
    twin->destination = twin->twin_of = twin->counterpart = twin->cast_of = NULL;
    copy->copies[x->id] = twin;
    return LIST_PUSH(&g->memory, &g->tensors, twin) ? twin : NULL;
}

mr_tensor *tensor_copy(graph_copy *copy, const mr_tensor *x)
{
    if (x->op == OP_OUTPUT)
        return copy->copies[x->id];
    mr_tensor *twin = add_copy(copy, x);
    if (!twin || !x->outputs)
        return twin;
    twin->outputs = arena_allocate(&copy->into->memory, x->output_count, sizeof *twin->outputs);
    for (size_t i = 0; twin->outputs && i < x->output_count; i++)
        if (!(twin->outputs[i] = i ? add_copy(copy, x->outputs[i]) : twin))
            return NULL;
    return twin->outputs ? twin : NULL;
}

mr_tensor *tensor_copy_assigned(graph_copy *copy, const mr_tensor *x)
{
    mr_tensor *twin = tensor_copy(copy, x);
    if (!twin || !x->destination)
        return twin;
    twin->destination = existing_copy(copy, x->destination);
    return twin->destination ? twin : NULL;
}

typedef struct anchored {
    size_t anchor; /* the id of the tensor that it is to follow */
    mr_tensor *tensor;
} anchored;

static int compare_anchors(const void *a, const void *b)
{
    const anchored *left = a;
    const anchored *right = b;
    if (left->anchor != right->anchor)
        return left->anchor < right->anchor ? -1 : 1;
    return (left->tensor->id > right->tensor->id) - (left->tensor->id < right->tensor->id);
}

bool graph_hoist(graph *g, size_t first, size_t earliest)
{
    anchored *all = memory_allocate(g->memory.error, g->tensors.count, sizeof *all);
    if (!all)
        return false;
    for (size_t id = 0; id < g->tensors.count; id++) {
        mr_tensor *x = g->tensors.items[id];
        all[id] = (anchored){id < first ? id : earliest - 1, x};
        for (size_t i = 0; i < x->input_count; i++)
            if (all[x->inputs[i]->id].anchor > all[id].anchor)
                all[id].anchor = all[x->inputs[i]->id].anchor;
    }
    qsort(all, g->tensors.count, sizeof *all, compare_anchors);
    for (size_t id = 0; id < g->tensors.count; id++) {
        g->tensors.items[id] = all[id].tensor;
        all[id].tensor->id = id;
    }
    memory_free(all);
    return true;
}
