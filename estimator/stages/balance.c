/* Cutting a model into stages of about equal work.
 *
 * The work is estimated from a graph of the forward and backward pass, not timed, so the same model is always
 * cut in the same places. */
#include "estimator/stages/placement.h"

#include "core/compile/rewrite.h"
#include "core/graph/table.h"

#include <math.h>

enum {
    USUAL_BATCH = 16,
    USUAL_SIZE = 96, /* for any other size that is unknown */
    /* In the time of one multiply-add of a matrix product: */
    MAP_COST = 4,      /* a step of a fused expression */
    MEMORY_COST = 12,  /* a value that a kernel reads or writes */
    WEIGHT_COST = 100, /* a value of a weight, which is packed for products and whose gradient accumulates */
    SEARCH_STEPS = 60,
};

static double size_of(const mr_tensor *x)
{
    return (double)tensor_size(x);
}

static double cost_of(const mr_tensor *x)
{
    if (tensor_is_kind(x, KIND_EXPRESSION))
        return MAP_COST * size_of(x->inputs[0]);
    operation_cost cost = row_of(x)->cost(x);
    return cost.products + MEMORY_COST * cost.values + (x->destination ? WEIGHT_COST * size_of(x) : 0);
}

static mr_tensor *stand_in(graph *g, mr_shape shape)
{
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == MR_UNKNOWN)
            shape.dims[axis] = axis ? USUAL_SIZE : USUAL_BATCH;
    return graph_variable(g, SPACE_FEED, 0, shape);
}

static bool demand(mr_tensor *x)
{
    return x && graph_assign(graph_variable(x->graph, SPACE_RESULT, 0, x->shape), x);
}

/* The sum of the outputs stands in for a loss, since the model may not be compiled yet. */
static bool build_both_passes(graph *g, mr_model *model, const abilities *able)
{
    lowering pass = lowering_probe(g, MR_TRAIN);
    g->abilities = able;
    masked *inputs = arena_allocate(&g->memory, model->inputs.count, sizeof *inputs);
    for (size_t i = 0; inputs && i < model->inputs.count; i++)
        inputs[i].tensor = stand_in(g, mr_symbol_describe(model->inputs.items[i]).shape);
    masked_list outputs;
    if (g->memory.error->code || !model_lower(model, &pass, true, inputs, &outputs))
        return false;
    mr_tensor *loss = graph_scalar(g, 0);
    for (size_t i = 0; i < outputs.count; i++)
        loss = mr_op_add(loss, mr_op_sum(outputs.items[i].tensor, MR_ALL_AXES));
    LIST(mr_tensor *) wanted = {0};
    for (const lowered_weight *next = pass.weights.items; next < pass.weights.items + pass.weights.count;
         next++)
        if (weight_is_trainable(next->weight) && !LIST_PUSH(&g->memory, &wanted, next->variable))
            return false;
    mr_tensor **gradients = arena_allocate(&g->memory, wanted.count, sizeof *gradients);
    bool built = gradients && graph_gradients(loss, wanted.items, wanted.count, gradients) && demand(loss);
    for (size_t i = 0; built && i < wanted.count; i++)
        built = demand(gradients[i]);
    return built;
}

/* By call, in the graph's arena. */
static double *estimate_costs(graph *g, mr_model *model, const abilities *able)
{
    const bool *needed = build_both_passes(g, model, able) ? graph_find_needed(g, &g->memory) : NULL;
    double *costs = needed ? arena_allocate(&g->memory, model->calls.count, sizeof *costs) : NULL;
    for (size_t id = 0; costs && id < g->tensors.count; id++) {
        const mr_tensor *x = g->tensors.items[id];
        if (needed[id] && x->input_count && x->origin)
            costs[x->origin - 1] += cost_of(x);
    }
    return costs;
}

/* Fills each stage up to the limit, but leaves a layer for each later one. Returns the last one's cost. */
static double fill_stages(stage_placement *placed, const mr_model *model, const double *costs, double limit)
{
    size_t layers_left = model->calls.count - model->inputs.count;
    int stage = 0;
    double load = 0;
    bool is_empty = true;
    for (size_t i = 0; i < model->calls.count; i++) {
        if (!model->calls.items[i]->input_count)
            continue;
        size_t stages_left = (size_t)(placed->stage_count - 1 - stage);
        if (!is_empty && stages_left && (load + costs[i] > limit || layers_left == stages_left)) {
            stage++;
            load = 0;
        }
        placed->call_stages[i] = stage;
        load += costs[i];
        is_empty = false;
        layers_left--;
    }
    return load;
}

bool placement_balance(stage_placement *placed, mr_model *model, const abilities *able)
{
    graph g = {.memory = {.error = model->base.memory.error}};
    const double *costs = estimate_costs(&g, model, able);
    bool estimated = costs;
    double low = 0;
    double high = 0;
    for (size_t i = 0; estimated && i < model->calls.count; i++) {
        low = fmax(low, costs[i]);
        high += costs[i];
    }
    for (int i = 0; estimated && i < SEARCH_STEPS; i++) {
        double limit = (low + high) / 2;
        if (fill_stages(placed, model, costs, limit) <= limit)
            high = limit;
        else
            low = limit;
    }
    if (estimated)
        fill_stages(placed, model, costs, high);
    arena_free(&g.memory);
    return estimated;
}
