/* What the passes that change a graph share. */
#include "core/compile/rewrite.h"

mr_tensor *tensor_rebased(mr_tensor *view, mr_tensor *base)
{
    if (!base || base == view->base)
        return base ? view : NULL;
    mr_tensor *copy = arena_copy(&view->graph->memory, view, 1, sizeof *view);
    if (copy)
        copy->base = base;
    return copy;
}

bool graph_reorder(graph *g, const tensor_order *order)
{
    if (!arena_reserve(&g->memory, &g->tensors.items, &g->tensors.capacity, order->count,
                       sizeof(mr_tensor *)))
        return false;
    for (g->tensors.count = 0; g->tensors.count < order->count; g->tensors.count++) {
        g->tensors.items[g->tensors.count] = order->items[g->tensors.count];
        g->tensors.items[g->tensors.count]->id = g->tensors.count;
    }
    return true;
}
