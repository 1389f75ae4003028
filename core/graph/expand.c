/* The pass that replaces composites by their definitions, where the device does not claim them. */
#include "core/graph/table.h"

#include <math.h>

typedef struct expander {
    graph *graph;
    arena scratch;
    tensor_order order;
} expander;

/* A view whose base has become a view itself. */
static void follow_base(mr_tensor *x)
{
    while (x->base->base != x->base) {
        x->offset += x->base->offset;
        x->base = x->base->base;
    }
}

static bool become_view_of(mr_tensor *x, mr_tensor *value)
{
    mr_tensor **inputs = arena_copy(&x->graph->memory, &value, 1, sizeof *inputs);
    if (!inputs)
        return false;
    x->op = OP_IDENTITY;
    x->rule = pass_to_first_input;
    x->inputs = inputs;
    x->input_count = x->output_count = 1;
    x->outputs = NULL;
    x->base = value->base;
    x->offset = value->offset;
    return true;
}

/* Adds the definition at the graph's end, and turns each output into a view of its part of that. */
static bool define(expander *self, mr_tensor *composite)
{
    size_t count = composite->output_count;
    mr_tensor **outputs = composite->outputs;
    mr_tensor *values[MOST_KERNEL_OUTPUTS] = {0};
    self->graph->origin = composite->origin;
    self->graph->precision = composite->precision;
    row_of(composite)->definition(composite, values);
    for (size_t i = 0; i < count; i++) {
        mr_tensor *output = i ? outputs[i] : composite;
        mr_tensor *value = i && !values[i] ? mr_op_scalar(composite, NAN) : values[i];
        value = op_contiguous(mr_op_broadcast_to(value, output->shape));
        if (!value || (output->destination && !graph_assign(output->destination, value)) ||
            !become_view_of(output, value))
            return false;
        output->destination = NULL;
    }
    return true;
}

static bool needs_definition(const graph *g, const mr_tensor *x)
{
    return row_of(x)->definition && !(g->abilities && g->abilities->claims(g->abilities, x));
}

static bool expand_range(expander *self, size_t first, size_t end)
{
    graph *g = self->graph;
    for (size_t id = first; id < end; id++) {
        mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; i < x->input_count; i++)
            follow_base(x->inputs[i]);
        size_t start = g->tensors.count;
        if (needs_definition(g, x) && !(define(self, x) && expand_range(self, start, g->tensors.count)))
            return false;
        follow_base(x);
        if (!LIST_PUSH(&self->scratch, &self->order, x))
            return false;
    }
    return true;
}

bool graph_expand(graph *g, size_t first)
{
    expander self = {g, .scratch = {.error = g->memory.error}};
    int origin = g->origin;
    mr_dtype precision = g->precision;
    bool done = !g->memory.error->code && expand_range(&self, first, g->tensors.count) &&
                graph_reorder(g, first, &self.order);
    g->origin = origin;
    g->precision = precision;
    arena_free(&self.scratch);
    return done;
}
