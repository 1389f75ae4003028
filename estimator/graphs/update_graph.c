/* The graph of one update: the optimizer's step, the commit of the moving weights, and the finite checks. */
#include "estimator/graphs/update_graph.h"

#include "core/model/options/constraint.h"
#include "core/training/scaling.h"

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

static bool find_row_owners(const graph_setup *setup, const device_state *state, graph *g, update *step)
{
    size_t rows = state->trainable_size / BUFFER_ALIGNMENT;
    float *owners = memory_allocate(g->memory.error, rows, sizeof *owners);
    for (size_t i = 0; owners && i < setup->model->weights.count; i++) {
        if (state->offsets[i] >= state->trainable_size)
            continue;
        size_t end = state->offsets[i] + aligned_size(setup->model->weights.items[i].weight->shape);
        for (size_t row = state->offsets[i] / BUFFER_ALIGNMENT; row < end / BUFFER_ALIGNMENT; row++)
            owners[row] = (float)step->weight_count;
        step->weight_count++;
    }
    step->row_owners = owners ? graph_constant(g, MR_SHAPE((int64_t)rows), owners) : NULL;
    memory_free(owners);
    return step->row_owners;
}

/* A constraint needs its weight's shape, so those weights are cut out of the rows and put back. */
static mr_tensor *constrained(const graph_setup *setup, const device_state *state, mr_tensor *rows)
{
    mr_tensor *flat = mr_op_reshape(rows, MR_SHAPE(MR_UNKNOWN));
    LIST(mr_tensor *) parts = {0};
    int64_t done = 0;
    for (size_t i = 0; flat && i < setup->model->weights.count; i++) {
        const model_weight *entry = &setup->model->weights.items[i];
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
    return mr_op_reshape(mr_op_concatenate(parts.items, parts.count, 0), rows->shape);
}

/* `loss_scale` is NULL if there is none. The result is NULL too for a device with nothing to train. */
static mr_tensor *true_gradients(const graph_setup *setup, const device_state *state, graph *g,
                                 mr_tensor *loss_scale)
{
    if (!state->trainable_size)
        return NULL;
    mr_tensor *stored = state_rows(g, state_gradients(state), state->trainable_size);
    if (loss_scale)
        return mr_op_multiply(stored, mr_op_divide(CONTROL(g, scale), loss_scale));
    return setup->weighs_gradients ? mr_op_multiply(stored, CONTROL(g, scale)) : stored;
}

static mr_tensor *loss_scale_of(const device_state *state, graph *g)
{
    return state->optimizer.scales_loss ? scaling_scale(g, state_scaling(state)) : NULL;
}

static mr_tensor *own_squares(const graph_setup *setup, graph *g, mr_tensor *gradients)
{
    return gradients ? training_squares(setup->model, gradients) : graph_scalar(g, 0);
}

bool measure_graph_build(const graph_setup *setup, const device_state *state, graph *g)
{
    return report(g, 0, own_squares(setup, g, true_gradients(setup, state, g, loss_scale_of(state, g))));
}

static bool assign_unless_skipped(const scaling_step *scaling, mr_tensor *variable, mr_tensor *value)
{
    return graph_assign(variable, scaling->fits ? mr_op_where(scaling->fits, value, variable) : value);
}

static bool step_weights(const graph_setup *setup, const device_state *state, const scaling_step *scaling,
                         update step)
{
    graph *g = step.gradients->graph;
    mr_tensor *weights = step.weights = state_rows(g, 0, state->trainable_size);
    mr_tensor *everything = step.gradients;
    mr_tensor *stored[MOST_SLOTS] = {0};
    const slot_format *formats = state->optimizer.formats;
    for (int slot = 0; slot < state->optimizer.slot_count; slot++) {
        stored[slot] = graph_typed_variable(
            g, SPACE_STATE,
            (int64_t)(state_slot(state, slot) * sizeof(float) / dtype_size(formats[slot].dtype)),
            everything->shape, formats[slot].dtype);
        step.slots[slot] = slot_values(formats[slot], stored[slot]);
    }
    if (!find_row_owners(setup, state, g, &step) || !training_update(setup->model, &step))
        return false;
    /* Checking the sum of everything joins the check to the optimizer's own pass over the weights. */
    step.weights = constrained(setup, state, step.weights);
    everything = mr_op_add(step.weights, everything);
    for (int slot = 0; slot < state->optimizer.slot_count; slot++) {
        everything = mr_op_add(everything, step.slots[slot]);
        mr_tensor *seed = mr_op_affine(step.iterations, 1, (slot + 1.0) / (MOST_SLOTS + 1));
        if (!assign_unless_skipped(scaling, stored[slot], slot_stored(formats[slot], step.slots[slot], seed)))
            return false;
    }
    if (scaling->counts)
        everything = mr_op_where(scaling->counts, everything, graph_scalar(g, 0));
    return assign_unless_skipped(scaling, weights, step.weights) &&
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

bool update_graph_build(const graph_setup *setup, const device_state *state, graph *g)
{
    scaling_step scaling = {.scale = loss_scale_of(state, g)};
    update step = {.gradients = true_gradients(setup, state, g, scaling.scale)};
    step.iterations = CONTROL(g, iterations);
    step.rate = CONTROL(g, rate);
    if (training_needs_squares(setup->model))
        step.squares = setup->is_measured ? CONTROL(g, squares) : own_squares(setup, g, step.gradients);
    if (scaling.scale && scaling_advance(setup->model, state_scaling(state), step.squares, &scaling))
        step.iterations = mr_op_subtract(step.iterations, scaling.skipped);
    bool stepped = step.gradients ? step_weights(setup, state, &scaling, step)
                                  : report(g, UPDATE_WEIGHTS_CHECK, graph_scalar(g, 0)) &&
                                        report(g, UPDATE_RATE, step.rate);
    return stepped && commit_moving(state, g) &&
           report(g, UPDATE_SKIPPED, scaling.fits ? mr_op_affine(scaling.fits, -1, 1) : graph_scalar(g, 0));
}
