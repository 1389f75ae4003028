/* The backward pass of a batch's graph, and where it stores the gradients. */
#include "estimator/graphs/gradients.h"

#include "core/base/integers.h"
#include "core/compile/rewrite.h"
#include "core/training/scaling.h"

static bool store_gradient(const graph_setup *setup, int64_t offset, mr_tensor *gradient)
{
    graph *g = gradient->graph;
    if (gradient->op == OP_CONCATENATE && gradient->axis == 0) { /* of a weight that was used in slices */
        for (size_t i = 0; i < gradient->input_count; offset += tensor_size(gradient->inputs[i++]))
            if (!store_gradient(setup, offset, gradient->inputs[i]))
                return false;
        return true;
    }
    mr_tensor *stored = graph_variable(g, SPACE_STATE, offset, gradient->shape);
    if (setup->accumulates) {
        mr_tensor *keep = graph_variable(g, SPACE_FEED, FEED_KEEP, (mr_shape){0});
        gradient = mr_op_multiply(gradient, graph_variable(g, SPACE_FEED, FEED_TAKE, (mr_shape){0}));
        /* What a skipped update left behind may not be finite. */
        gradient = mr_op_where(keep, mr_op_add(gradient, mr_op_multiply(stored, keep)), gradient);
    }
    return graph_assign(stored, gradient);
}

/* Sets the gradient of each weight that is trainable, and stores those that the batch has assigned to. */
static bool differentiate(const graph_setup *setup, const lowering *pass, mr_tensor *loss,
                          mr_tensor **gradients, size_t *backward_start)
{
    graph *g = pass->graph;
    LIST(mr_tensor *) wanted = {0};
    for (size_t i = 0; i < pass->weights.count; i++) {
        const lowered_weight *next = &pass->weights.items[i];
        g->origin = next->variable->origin;
        if (weight_is_trainable(next->weight)
                ? !LIST_PUSH(&g->memory, &wanted, next->variable)
                : next->value != next->variable && !graph_assign(next->variable, next->value))
            return false;
    }
    g->origin = 0;
    const state_layout *last =
        &setup->devices[setup->placed->devices[larger(setup->placed->stage_count - 1, 0)]].state.layout;
    if (last->optimizer.scales_loss)
        loss = mr_op_multiply(loss, scaling_scale(g, layout_scaling(last)));
    mr_tensor **found = arena_allocate(&g->memory, wanted.count, sizeof *found);
    if (!found || !graph_expand(g, 0))
        return false;
    *backward_start = g->tensors.count;
    if (!graph_gradients(loss, wanted.items, wanted.count, found))
        return false;
    for (size_t i = 0; i < pass->weights.count; i++)
        gradients[i] = weight_is_trainable(pass->weights.items[i].weight) ? *found++ : NULL;
    return true;
}

static bool store_dense_gradients(const graph_setup *setup, graph *g, mr_tensor *const *gradients)
{
    for (size_t i = 0; i < setup->model->weights.count; i++) {
        const weight_place *place = &layout_keeping(setup, i)->places[i];
        g->origin = placement_weight_origin(setup->placed, i);
        if (place->role == ROLE_DENSE &&
            !store_gradient(setup, (int64_t)(place->group->gradients + place->offset), gradients[i]))
            return false;
    }
    return true;
}

static bool store_rows(const graph_setup *setup, step_program *step, size_t weight_index, mr_tensor *gradient)
{
    graph *g = gradient->graph;
    g->origin = placement_weight_origin(setup->placed, weight_index);
    indexed_rows rows = table_gradient_rows(setup->model, weight_index, gradient);
    if (!rows.values)
        return false;
    row_block block =
        row_block_place(&step->rows_end, tensor_dim(rows.values, 0), tensor_dim(rows.values, 1));
    step->rows[step->row_block_count++] = block;
    indexed_rows stored = row_block_variables(g, setup->sums_rows ? SPACE_RESULT : SPACE_ROWS, block);
    return graph_assign(stored.indices, rows.indices) && graph_assign(stored.values, rows.values);
}

static bool store_sparse_gradients(const graph_setup *setup, step_program *step, mr_tensor *const *gradients)
{
    size_t count = 0;
    for (int device = 0; device < setup->device_count; device++)
        count += setup->devices[device].state.layout.tables.count;
    step->rows = arena_allocate(&step->memory, count, sizeof *step->rows);
    step->rows_end = setup->sums_rows ? step->result_size : 0;
    bool stored = step->rows;
    for (int device = 0; device < setup->device_count; device++) {
        const state_layout *layout = &setup->devices[device].state.layout;
        for (size_t i = 0; stored && i < layout->tables.count; i++) {
            size_t index = layout->tables.items[i]->members.items[0];
            stored = store_rows(setup, step, index, gradients[index]);
        }
    }
    return stored;
}

/* Each gradient is stored as soon as it is whole, which frees its memory and lets replicas exchange it. */
bool add_gradients(const graph_setup *setup, const wiring *w, mr_tensor *loss, size_t *backward_start)
{
    graph *g = w->pass.graph;
    mr_tensor **gradients = arena_allocate(&g->memory, w->pass.weights.count, sizeof *gradients);
    if (!gradients || !differentiate(setup, &w->pass, loss, gradients, backward_start))
        return false;
    size_t first_store = g->tensors.count;
    return store_dense_gradients(setup, g, gradients) && graph_hoist(g, first_store, *backward_start) &&
           store_sparse_gradients(setup, w->step, gradients);
}
