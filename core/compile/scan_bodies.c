/* The step of a scan as a graph of its own, over a buffer for each of the scan's operands. */
#include "core/compile/passes.h"
#include "core/graph/table.h"
#include "core/loops/body.h"

static mr_tensor *variable_for(graph *inner, const mr_tensor *scan, size_t index, mr_shape shape)
{
    return graph_typed_variable(inner, step_space(index), 0, shape,
                                mr_tensor_dtype(tensor_operand(scan, index)));
}

/* A composite's definition may be one too. */
static bool may_hold_a_loop(const scan_body *body)
{
    for (size_t id = 0; id < body->tensors.count; id++)
        if (body->tensors.items[id]->op == OP_SCAN || row_of(body->tensors.items[id])->definition)
            return true;
    return false;
}

/* A state lies in the output that is to hold its last value. An operand can move only with the innermost
 * loop, so an inner loop gets copies of what moves with this one. */
bool write_body_graph(const emitter *e, const mr_tensor *scan, graph *inner)
{
    const scan_body *body = scan->scan.body;
    bool copies_sequences = may_hold_a_loop(body);
    mr_tensor **arguments = arena_allocate(&inner->memory, body->arguments.count, sizeof *arguments);
    if (!arguments)
        return false;
    inner->origin = scan->origin;
    for (size_t i = 0; i < body->arguments.count; i++) {
        size_t index = i < body->state_count ? scan->input_count + i : i;
        arguments[i] = variable_for(inner, scan, index, body->arguments.items[i]->shape);
        if (copies_sequences && body_takes_sequence(body, i))
            arguments[i] = op_copy(arguments[i]);
    }
    mr_tensor **copies = body_write(body, inner, arguments, NULL);
    for (size_t i = 0; copies && i < body->results.count; i++) {
        size_t index = scan->input_count + i;
        mr_tensor *value = copies[body->results.items[i]->id];
        if (i < body->state_count)
            graph_assign(arguments[i], value);
        else if (e->placements[tensor_operand(scan, index)->id].is_needed)
            graph_assign(variable_for(inner, scan, index, value->shape),
                         copies_sequences ? op_copy(value) : value);
    }
    return !inner->memory.error->code;
}
