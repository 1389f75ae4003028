/* Writing a scan's step into a graph, and the scan's row in the table of operations. */
#include "core/loops/body.h"

#include "core/graph/table.h"

static void pass_to_second_input(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    (void)self;
    gradients[1] = *upstream;
}

static mr_tensor *write_tensor(graph *g, const mr_tensor *x, mr_tensor **copies)
{
    mr_tensor **inputs = arena_allocate(&g->memory, x->input_count, sizeof *inputs);
    if (!inputs)
        return NULL;
    for (size_t i = 0; i < x->input_count; i++)
        inputs[i] = copies[x->inputs[i]->id];
    mr_tensor *copy = tensor_replay(g, x, inputs);
    for (size_t i = 1; copy && i < x->output_count; i++)
        copies[x->outputs[i]->id] = copy->outputs[i];
    return copy;
}

mr_tensor **body_write(const scan_body *body, graph *g, mr_tensor *const *arguments, mr_tensor *const *known)
{
    mr_tensor **copies = arena_allocate(&g->memory, body->tensors.count, sizeof *copies);
    if (!copies || g->memory.error->code)
        return NULL;
    for (size_t i = 0; i < body->arguments.count; i++)
        copies[body->arguments.items[i]->id] = arguments[i];
    for (size_t id = 0; id < body->tensors.count; id++) {
        if (copies[id])
            continue;
        copies[id] = write_tensor(g, body->tensors.items[id], copies);
        if (known && known[id])
            copies[id] = op_with_gradient(pass_to_second_input, TENSORS(known[id], copies[id]));
        if (!copies[id])
            return NULL;
    }
    return copies;
}

static operation_cost scan_cost(const mr_tensor *self)
{
    const scan_body *body = self->scan.body;
    operation_cost total = {0};
    for (size_t id = 0; id < body->tensors.count; id++) {
        operation_cost once = row_of(body->tensors.items[id])->cost(body->tensors.items[id]);
        total.products += once.products * (double)body->steps;
        total.values += once.values * (double)body->steps;
    }
    return total;
}

OPERATION_ROW(scan_row, KIND_LOOP, NULL, scan_gradient, scan_cost, never_cut, KEEPS_FLOAT32, 0, NULL);
