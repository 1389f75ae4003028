/* Compiling a graph, pass by pass. */
#include "core/compile/compile.h"

#include "core/compile/join.h"
#include "core/compile/rewrite.h"

typedef LIST(program *) program_list;

static bool compile(program *compiled, graph *g, bool in_chains);

/* Counts each tensor's readers among the tensors that are needed. */
static bool count_readers(emitter *e, const graph *g)
{
    const bool *needed = graph_find_needed(g, &e->scratch);
    e->placements = needed ? arena_allocate(&e->scratch, g->tensors.count, sizeof *e->placements) : NULL;
    for (size_t id = 0; e->placements && id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        e->placements[id].is_needed = needed[id];
        if (needed[id] && x->op == OP_ARGUMENT)
            return tensor_fail(x, "a tensor from the step of a scan is used outside it, which a loss, a "
                                  "metric or batch normalization in the step does too; "
                                  "return it from the step, and use the scan's result");
        for (size_t i = 0; needed[id] && x->op != OP_OUTPUT && i < x->input_count; i++)
            e->placements[x->inputs[i]->base->id].readers++;
    }
    return e->placements;
}

static bool compile_body(emitter *e, mr_tensor *scan, program_list *steps)
{
    program *step = arena_allocate(&e->scratch, 1, sizeof *step);
    graph inner = {.memory = {.error = e->scratch.error}, .abilities = scan->graph->abilities};
    bool done = step && LIST_PUSH(&e->scratch, steps, step) && write_body_graph(e, scan, &inner) &&
                compile(step, &inner, false);
    arena_free(&inner.memory);
    scan->scan.compiled = step;
    return done;
}

static bool compile_bodies(emitter *e, const graph *g, program_list *steps)
{
    for (size_t id = 0; id < g->tensors.count; id++)
        if (g->tensors.items[id]->op == OP_SCAN && e->placements[id].is_needed &&
            !compile_body(e, g->tensors.items[id], steps))
            return false;
    return true;
}

static bool emit_all(emitter *e, const graph *g, const expression_list *all)
{
    bool joins = g->abilities && !g->abilities->runs_chains;
    joiner *blocks = joiner_new(e, g, joins ? g->abilities : NULL, all);
    for (const joined *next; blocks && (next = joiner_next(blocks));)
        if (!emit_joined(e, next))
            return false;
    return blocks;
}

static bool compile(program *compiled, graph *g, bool in_chains)
{
    error_state *error = g->memory.error;
    *compiled = (program){.memory = {.error = error}};
    emitter e = {.out = compiled, .scratch = {.error = error}};
    expression_list all = {0};
    program_list steps = {0};
    bool done = graph_expand(g, 0) && convert_operands(g, &e.scratch) &&
                recompute_cheap_tensors(g, &e.scratch) && count_readers(&e, g) && fuse_graph(&e, g, &all) &&
                narrow_stored_tensors(g, &all, &e.scratch) && compile_bodies(&e, g, &steps) &&
                (in_chains ? emit_in_chains(&e, g, &all) : emit_all(&e, g, &all)) && emit_finish(&e);
    for (size_t i = 0; i < steps.count; i++)
        program_free(steps.items[i]);
    arena_free(&e.scratch);
    return done;
}

bool program_compile(program *compiled, graph *g)
{
    return compile(compiled, g, g->abilities && g->abilities->runs_chains);
}
