/* Compiling a graph, pass by pass. */
#include "core/compile/passes/passes.h"

/* Counts each tensor's readers among the tensors that are needed. */
static bool count_readers(emitter *e, const graph *g)
{
    e->placements = arena_allocate(&e->scratch, g->tensors.count, sizeof *e->placements);
    for (size_t id = g->tensors.count; e->placements && id-- > 0;) {
        const mr_tensor *x = g->tensors.items[id];
        if (x->base == x && (x->destination || e->placements[id].readers))
            for (size_t i = 0; i < x->input_count; i++)
                e->placements[x->inputs[i]->base->id].readers++;
    }
    return e->placements;
}

static bool emit_all(emitter *e, const graph *g, const expression_list *all)
{
    if (g->claims && g->claims(&(mr_tensor){.op = OP_CHAIN}))
        return emit_in_chains(e, g, all);
    for (size_t i = 0; i < all->count; i++)
        if (!emit(e, all->items[i]))
            return false;
    return true;
}

bool program_compile(program *compiled, graph *g)
{
    error_state *error = g->memory.error;
    *compiled = (program){.memory = {.error = error}};
    emitter e = {.out = compiled, .scratch = {.error = error}};
    expression_list all = {0};
    bool done = !error->code && convert_operands(g, &e.scratch) && recompute_cheap_tensors(g, &e.scratch) &&
                count_readers(&e, g) && fuse_graph(&e, g, &all) &&
                narrow_stored_tensors(g, &all, &e.scratch) && emit_all(&e, g, &all) && emit_finish(&e);
    arena_free(&e.scratch);
    return done;
}

void program_free(program *compiled)
{
    arena_free(&compiled->memory);
}

static bool may_touch(const operand *used, space where, size_t offset, size_t size)
{
    int64_t last = used->offset;
    for (int axis = 0; axis < used->shape.rank; axis++)
        last += (used->shape.dims[axis] - 1) * used->strides[axis];
    return used->space == where && used->offset < (int64_t)(offset + size) &&
           (used->advance || last >= (int64_t)offset);
}

size_t program_last_write(const program *compiled, space where, size_t offset, size_t size)
{
    size_t end = 0;
    size_t chain_end = 0;
    for (size_t i = 0; i < compiled->instructions.count; i++) {
        const instruction *kernel = &compiled->instructions.items[i];
        if (kernel->op == OP_CHAIN)
            chain_end = i + 1 + (size_t)kernel->chain.length;
        for (int j = 0; j < kernel->output_count; j++)
            if (may_touch(&instruction_outputs(compiled, kernel)[j], where, offset, size))
                end = i < chain_end ? chain_end : i + 1;
    }
    return end;
}
