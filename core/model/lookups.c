/* Telling tables, of which a model only takes rows, from its other weights. */
#include "core/model/builder.h"

#include "core/loops/body.h"

/* The weight that x is a view of, or NULL. */
static weight *weight_under(const lowering *pass, const mr_tensor *x)
{
    bool is_weight = x && x->base->op == OP_VARIABLE && x->base->variable.space == SPACE_STATE;
    for (size_t i = pass->weights.count; is_weight && i-- > 0;)
        if (pass->weights.items[i].variable == x->base)
            return pass->weights.items[i].weight;
    return NULL;
}

static bool takes_rows(const mr_tensor *reader, const mr_tensor *table)
{
    return reader->op == OP_GATHER && reader->inputs[0] == table &&
           tensor_size(table) == tensor_size(table->base) && table->base->shape.rank &&
           table->shape.dims[0] == table->base->shape.dims[0];
}

static void note_use(const lowering *pass, const mr_tensor *x, bool is_lookup)
{
    weight *used = weight_under(pass, x);
    if (used) {
        used->is_looked_up |= is_lookup;
        used->is_used_whole |= !is_lookup;
    }
}

/* What a scan's step reads whole is left out: the step was built in the graph too, and tells how it is used.
 */
static size_t own_input_count(const mr_tensor *x)
{
    if (x->op == OP_SCAN)
        return x->scan.body->state_count + x->scan.body->sequence_count;
    return x->base == x ? x->input_count : 0;
}

void lowering_note_lookups(const lowering *pass, masked_list outputs)
{
    const graph *g = pass->graph;
    for (size_t id = 0; id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        for (size_t i = 0; i < own_input_count(x); i++)
            note_use(pass, x->inputs[i], takes_rows(x, x->inputs[i]));
    }
    for (size_t i = 0; i < outputs.count; i++)
        note_use(pass, outputs.items[i].tensor, false);
}
