/* The graph of one update: the optimizer's step, the commit of the moving weights, and the finite checks. */
#include "estimator/steps/steps.h"

#include "core/model/constraint.h"

#define CONTROL(g, field) \
    graph_variable((g), SPACE_FEED, offsetof(update_controls, field) / sizeof(float), (mr_shape){0})

static mr_tensor *state_rows(graph *g, size_t offset, size_t size)
{
    return graph_variable(g, SPACE_STATE, (int64_t)offset,
                          MR_SHAPE((int64_t)size / BUFFER_ALIGNMENT, BUFFER_ALIGNMENT));
}

static bool report(graph *g, int index, mr_tensor *value)
{
    return graph_assign(graph_variable(g, SPACE_RESULT, index, (mr_shape){0}), value);
}

/* Zero times a value is zero only if that value is finite. */
static mr_tensor *finite_check(mr_tensor *values)
{
    return mr_op_sum(mr_op_affine(values, 0, 0), MR_ALL_AXES);
}

static bool find_row_owners(const step_runner *runner, const device_state *state, graph *g, update *step)
{
    size_t rows = state->trainable_size / BUFFER_ALIGNMENT;
    float *owners = memory_allocate(g->memory.error, rows, sizeof *owners);
    for (size_t i = 0; owners && i < runner->model->weights.count; i++) {
        if (state->offsets[i] >= state->trainable_size)
            continue;
        size_t end = state->offsets[i] + aligned_size(runner->model->weights.items[i].weight->shape);
        for (size_t row = state->offsets[i] / BUFFER_ALIGNMENT; row < end / BUFFER_ALIGNMENT; row++)
            owners[row] = (float)step->weight_count;
        step->weight_count++;
    }
    step->row_owners = owners ? graph_constant(g, MR_SHAPE((int64_t)rows), owners) : NULL;
    memory_free(owners);
    return step->row_owners;
}

/* A constraint needs its weight's shape, so those weights are cut out of the rows and put back. */
static mr_tensor *constrained(const step_runner *runner, const device_state *state, mr_tensor *rows)
{
    mr_tensor *flat = mr_op_reshape(rows, MR_SHAPE(MR_UNKNOWN));
    LIST(mr_tensor *) parts = {0};
    int64_t done = 0;
    for (size_t i = 0; flat && i < runner->model->weights.count; i++) {
        const model_weight *entry = &runner->model->weights.items[i];
        if (!entry->weight->constraint.kind || state->offsets[i] >= state->trainable_size)
            continue;
        arena *memory = &flat->graph->memory;
        int64_t start = (int64_t)state->offsets[i], size = mr_shape_size(entry->weight->shape);
        mr_tensor *values = mr_op_reshape(mr_op_slice(flat, 0, start, size, 1), entry->weight->shape);
        values = mr_op_reshape(constraint_apply(&entry->weight->constraint, values), MR_SHAPE(size));
        error_prefix(memory->error, "%s", entry->path);
        if (!values ||
            (start > done && !LIST_PUSH(memory, &parts, mr_op_slice(flat, 0, done, start - done, 1))) ||
            !LIST_PUSH(memory, &parts, values))
            return NULL;
        done = start + size;
    }
    int64_t rest = tensor_size(flat) - done;
    if (!parts.count)
        return rows;
    if (rest && !LIST_PUSH(&flat->graph->memory, &parts, mr_op_slice(flat, 0, done, rest, 1)))
        return NULL;
    return mr_op_concatenate(parts.items, parts.count, 0);
}

static mr_tensor *mean_gradients(const step_runner *runner, mr_tensor *stored)
{
    return stored && steps_weigh_gradients(runner) ? mr_op_multiply(stored, CONTROL(stored->graph, scale))
                                                   : stored;
}

bool steps_are_measured(const step_runner *runner)
{
    return runner->pipeline && runner->device_count > 1 && training_needs_squares(runner->model);
}

bool measure_graph_build(const step_runner *runner, const device_state *state, graph *g)
{
    if (!state->trainable_size)
        return report(g, 0, graph_scalar(g, 0));
    mr_tensor *stored = state_rows(g, state_gradients(state), state->trainable_size);
    return report(g, 0, training_squares(runner->model, mean_gradients(runner, stored)));
}

static bool step_weights(const step_runner *runner, const device_state *state, graph *g)
{
    size_t size = state->trainable_size;
    if (!size)
        return report(g, UPDATE_WEIGHTS_CHECK, graph_scalar(g, 0)) &&
               report(g, UPDATE_RATE, CONTROL(g, rate));
    update old = {.weights = state_rows(g, 0, size),
                  .gradients = state_rows(g, state_gradients(state), size),
                  .iterations = CONTROL(g, iterations),
                  .rate = CONTROL(g, rate)};
    for (int slot = 0; slot < state->optimizer.slot_count; slot++)
        old.slots[slot] = state_rows(g, state_slot(state, slot), size);
    update step = old;
    step.gradients = mean_gradients(runner, old.gradients);
    step.squares = steps_are_measured(runner) ? CONTROL(g, squares) : NULL;
    if (!find_row_owners(runner, state, g, &step) || !training_update(runner->model, &step))
        return false;
    /* Checking the sum of everything joins the check to the optimizer's own pass over the weights. */
    mr_tensor *everything = mr_op_add(step.weights, old.gradients);
    for (int slot = 0; slot < state->optimizer.slot_count; slot++) {
        everything = mr_op_add(everything, step.slots[slot]);
        if (!graph_assign(old.slots[slot], step.slots[slot]))
            return false;
    }
    return graph_assign(old.weights, constrained(runner, state, step.weights)) &&
           report(g, UPDATE_WEIGHTS_CHECK, finite_check(everything)) && report(g, UPDATE_RATE, step.rate);
}

static bool commit_moving(const device_state *state, graph *g)
{
    if (!state->moving_size)
        return report(g, UPDATE_MOVING_CHECK, graph_scalar(g, 0));
    mr_tensor *moving = op_copy(state_rows(g, state->trainable_size, state->moving_size));
    return graph_assign(state_rows(g, state->weights_size, state->moving_size), moving) &&
           report(g, UPDATE_MOVING_CHECK, finite_check(moving));
}

bool update_graph_build(const step_runner *runner, const device_state *state, graph *g)
{
    return step_weights(runner, state, g) && commit_moving(state, g);
}
