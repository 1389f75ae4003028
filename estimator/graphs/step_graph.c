/* The graph of one batch: the forward pass, then the predictions, or the loss, metrics and gradients. */
#include "estimator/graphs/step_graph.h"

#include "core/training/losses/labels.h"
#include "estimator/graphs/gradients.h"
#include "estimator/graphs/mixture.h"

/* `next` lacks its place and shape. */
static bool add_column(wiring *w, column next, mr_tensor *values)
{
    step_program *step = w->step;
    if (!values)
        return false;
    next.name = arena_string(&step->memory, next.name);
    next.offset = step->result_size;
    next.size = (size_t)tensor_size(values);
    next.shape = values->shape;
    step->result_size += next.size;
    mr_tensor *variable = graph_typed_variable(w->pass.graph, SPACE_RESULT, (int64_t)next.offset,
                                               values->shape, next.is_integer ? MR_INT32 : MR_FLOAT32);
    return next.name && LIST_PUSH(&step->memory, &step->columns, next) &&
           graph_assign(variable, next.is_integer ? values : op_as_float(values));
}

static bool run_forward(wiring *w, mr_model *model, masked_list *outputs)
{
    lowering *pass = &w->pass;
    bool training = pass->mode == MR_TRAIN;
    if (model->function) {
        bool called = lowering_call(pass, model->function, training, NULL, 0, outputs);
        *outputs = (masked_list){0};
        return called &&
               (w->step->feed.examples || FAIL(pass->graph->memory.error, MR_INVALID_ARGUMENT,
                                               "the model_fn reads nothing of the batch; call mr_feature"));
    }
    masked *inputs = arena_allocate(&pass->graph->memory, model->inputs.count, sizeof *inputs);
    for (size_t i = 0; inputs && i < model->inputs.count; i++)
        if (!(inputs[i].tensor = wiring_input(w, i)))
            return false;
    return inputs && model_lower(model, pass, training, inputs, outputs);
}

static bool add_predictions(wiring *w, masked_list outputs)
{
    named_tensors *predictions = &w->pass.predictions;
    arena *memory = &w->pass.graph->memory;
    for (size_t i = 0; i < outputs.count; i++)
        if (!LIST_PUSH(memory, predictions,
                       (named_tensor){w->model->output_names.items[i], outputs.items[i].tensor}))
            return false;
    for (size_t i = 0; i < predictions->count; i++) {
        named_tensor next = predictions->items[i];
        if (!next.tensor->shape.rank || next.tensor->shape.dims[0] != w->step->feed.examples)
            return tensor_fail(next.tensor,
                               "the prediction \"%s\" is %s, but its first axis must be the batch", next.name,
                               shape_text(next.tensor->shape).text);
        column predicted = {next.name, .is_integer = mr_tensor_dtype(next.tensor) == MR_INT32,
                            .is_probability = next.tensor->logits != NULL};
        if (!add_column(w, predicted, next.tensor))
            return false;
    }
    return predictions->count ||
           FAIL(memory->error, MR_INVALID_ARGUMENT, "the model_fn predicts nothing; call mr_add_prediction");
}

/* Multiplies an output's weights by those of its labels' classes. */
static bool weigh_classes(scored_output *output, mr_numbers class_weights, mr_optional ignored)
{
    for (int i = 0; output->parts && i < MIXED_PARTS; i++)
        if (!weigh_classes(&output->parts[i], class_weights, ignored))
            return false;
    mr_tensor *labels = output->labels;
    float *table = labels ? arena_allocate(&labels->graph->memory, class_weights.count, sizeof *table) : NULL;
    if (!table)
        return false;
    dtype_convert(table, MR_FLOAT32, class_weights.values, MR_FLOAT64, class_weights.count);
    int64_t width = output->prediction.tensor->shape.rank > 1 ? tensor_dim(output->prediction.tensor, -1) : 1;
    int64_t classes = width > 1 ? width : 2;
    if ((int64_t)class_weights.count != classes)
        return tensor_fail(labels, "there are %zu class weights, but the model has %lld classes",
                           class_weights.count, (long long)classes);
    if (labels->shape.rank == output->prediction.tensor->shape.rank && labels->shape.rank > 1)
        labels = tensor_dim(labels, -1) > 1 ? mr_op_argmax(labels, -1) : op_select(labels, -1, 0);
    if (ignored.set) /* its positions do not count, so any class's weight will do */
        labels = mr_op_where(mr_op_equal(labels, mr_op_scalar(labels, ignored.value)),
                             mr_op_scalar(labels, 0), labels);
    mr_tensor *weights = mr_op_take(mr_op_constant(labels, MR_SHAPE(classes), table), labels);
    if (output->weights) {
        mr_shape shape = mr_tensor_shape(output->weights);
        for (; shape.rank < mr_tensor_shape(weights).rank; shape.rank++)
            shape.dims[shape.rank] = 1;
        shape.rank = mr_tensor_shape(weights).rank;
        weights = mr_op_multiply(weights, mr_op_reshape(output->weights, shape));
    }
    output->weights = weights;
    return weights;
}

/* Gives each output its labels and weights. NULL on failure. */
static scored_output *label_outputs(wiring *w, masked_list outputs, mr_numbers class_weights)
{
    graph *g = w->pass.graph;
    if (class_weights.count && outputs.count != 1)
        error_set(g->memory.error, MR_INVALID_ARGUMENT,
                  "class weights need a compiled model with one output; give example weights instead");
    scored_output *scored = arena_allocate(&g->memory, outputs.count + 1, sizeof *scored);
    for (size_t i = 0; scored && i < outputs.count; i++) {
        scored[i].prediction = outputs.items[i];
        if (training_needs_labels(w->model, i)) {
            scored[i].labels = wiring_labels(w, i, outputs.items[i].tensor);
            scored[i].weights = wiring_weights(w, i);
            scored[i].counted = wiring_counted_pixels(w);
            if (scored[i].counted)
                scored[i].weights = weights_combine(scored[i].weights, scored[i].counted, scored[i].counted);
            if (!mixture_separate(w, i, &scored[i]))
                return NULL;
        }
        if (w->step->feed.share_count)
            scored[i].share = graph_variable(g, SPACE_FEED, FEED_SHARES + (int64_t)i, (mr_shape){0});
    }
    if (g->memory.error->code || !scored || (outputs.count && !wiring_check_weights(w)) ||
        (class_weights.count && !weigh_classes(scored, class_weights, training_ignored_class(w->model, 0))))
        return NULL;
    return scored;
}

static bool add_counts(wiring *w, masked_list outputs, mr_numbers class_weights)
{
    const scored_output *scored = label_outputs(w, outputs, class_weights);
    for (size_t i = 0; scored && i < outputs.count; i++)
        if (!add_column(w, (column){.name = "count"}, training_count(w->model, i, &scored[i])))
            return false;
    return scored;
}

static mr_tensor *score_outputs(wiring *w, masked_list outputs, mr_numbers class_weights, tally_list *tallies)
{
    graph *g = w->pass.graph;
    const scored_output *scored = label_outputs(w, outputs, class_weights);
    if (w->model->function && !w->pass.losses.count)
        error_set(g->memory.error, MR_INVALID_ARGUMENT, "the model_fn has no loss; call mr_add_loss");
    if (!scored)
        return NULL;
    return w->model->function ? graph_scalar(g, 0) : training_score(w->model, scored, tallies);
}

static mr_tensor *add_penalties(const lowering *pass, mr_tensor *loss)
{
    for (size_t i = 0; i < pass->losses.count; i++)
        loss = mr_op_add(loss, pass->losses.items[i]);
    for (size_t i = 0; i < pass->weights.count; i++) {
        const lowered_weight *next = &pass->weights.items[i];
        bool counts =
            weight_is_trainable(next->weight) || next->weight->layer->conventions->penalizes_frozen_weights;
        pass->graph->origin = next->variable->origin;
        mr_tensor *penalty = counts ? regularizer_penalty(next->weight->regularizer, next->variable) : NULL;
        pass->graph->origin = 0;
        loss = penalty ? mr_op_add(loss, penalty) : loss;
    }
    return loss;
}

static mr_tensor *add_scores(wiring *w, masked_list outputs, mr_numbers class_weights)
{
    tally_list tallies = {0};
    mr_tensor *of_outputs = score_outputs(w, outputs, class_weights, &tallies);
    mr_tensor *loss = add_penalties(&w->pass, of_outputs);
    uint64_t of_losses = training_score_definition(w->model, NULL);
    bool added = add_column(w, (column){"loss", .goal = GOAL_LOWER, .definition = of_losses}, loss);
    for (size_t i = 0; added && i < w->pass.metrics.count; i++) {
        named_tensor metric = w->pass.metrics.items[i];
        added = LIST_PUSH(&w->pass.graph->memory, &tallies, tally_of_mean(metric.name, metric.tensor, NULL));
    }
    for (size_t i = 0; added && i < tallies.count; i++) {
        tally next = tallies.items[i];
        uint64_t definition = next.metric ? training_score_definition(w->model, next.metric) : of_losses;
        bool gives_loss = next.gives_loss && loss == of_outputs;
        added = add_column(w, (column){next.name, .finish = next.finish, next.goal, definition, gives_loss},
                           next.sums);
    }
    return added ? loss : NULL;
}

bool step_graph_add_weights(const graph_setup *setup, lowering *pass)
{
    graph *g = pass->graph;
    for (size_t i = 0; i < setup->model->weights.count; i++) {
        weight *next = setup->model->weights.items[i].weight;
        g->origin = placement_weight_origin(setup->placed, i);
        if (!lowering_add_weight(pass, next, layout_weight(layout_keeping(setup, i), g, setup->model, i)))
            return false;
    }
    g->origin = 0;
    return true;
}

static bool add_results(const graph_setup *setup, wiring *w, masked_list outputs, size_t *backward_start)
{
    if (w->step->mode == MR_PREDICT)
        return add_predictions(w, outputs);
    if (w->step->mode == MODE_COUNTING)
        return add_counts(w, outputs, setup->class_weights);
    mr_tensor *loss = add_scores(w, outputs, setup->class_weights);
    return loss && (w->step->mode != MR_TRAIN || add_gradients(setup, w, loss, backward_start));
}

bool step_graph_build(const graph_setup *setup, graph *g, const batch *like, step_program *step,
                      size_t *backward_start)
{
    mr_model *model = setup->model;
    if (setup->shares_counts)
        step->feed.share_count = model->outputs.count;
    lowering pass = {g, step->mode == MODE_COUNTING ? MR_TRAIN : step->mode,
                     .random_key = graph_variable(g, SPACE_FEED, FEED_RANDOM_KEY, MR_SHAPE(2))};
    bool binds_arrays = !setup->placed->stage_count && loop_shares_memory(setup->devices->loop);
    wiring w;
    masked_list outputs;
    return step_graph_add_weights(setup, &pass) && wiring_start(&w, pass, model, like, step) &&
           run_forward(&w, model, &outputs) && add_results(setup, &w, outputs, backward_start) &&
           wiring_finish(&w, binds_arrays ? layout_end_space(&setup->devices->state.layout) : SPACE_FEED);
}

bool step_graph_probe(mr_model *model, mr_mode mode, const batch *like)
{
    graph g = {.memory = {.error = model->base.memory.error}};
    step_program unused = {.memory = g.memory};
    wiring w;
    masked_list outputs;
    bool probed = wiring_start(&w, lowering_probe(&g, mode), model, like, &unused) &&
                  run_forward(&w, model, &outputs) && model_list_weights(model);
    if (probed)
        lowering_note_lookups(&w.pass, outputs);
    arena_free(&unused.memory);
    arena_free(&g.memory);
    return probed;
}
