/* Lowering a whole model, by itself or as a layer of another. */
#include "core/model/model.h"

static masked value_of(const masked_list *results, const mr_symbol *symbol)
{
    return results[symbol->call->mark].items[symbol->index];
}

void model_number_calls(const mr_model *model)
{
    for (size_t i = 0; i < model->calls.count; i++)
        model->calls.items[i]->mark = i;
}

static bool lower_call(const mr_model *model, lowering *pass, bool training, size_t index,
                       masked_list *results)
{
    const layer_call *call = model->calls.items[index];
    masked *inputs = arena_allocate(&pass->graph->memory, call->input_count, sizeof *inputs);
    if (!inputs)
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        inputs[i] = value_of(results, call->inputs[i]);
    if (call->training.set)
        training = call->training.value != 0;
    if (!call_lower(call, pass, training, inputs, &results[index]))
        return false;
    /* A model in there may share calls with this one. */
    if (call->layer->nested || call->layer->children.count)
        model_number_calls(model);
    return true;
}

static masked as_declared(const mr_symbol *input, masked given)
{
    mr_dtype dtype = mr_symbol_describe(input).dtype;
    bool casts = ((const input_options *)input->call->layer->options)->casts;
    if (casts && given.tensor && !(given.tensor->is_cast && given.tensor->cast_to == dtype))
        given.tensor = mr_op_cast(given.tensor, dtype);
    return given;
}

bool model_lower(mr_model *model, lowering *pass, bool training, const masked *inputs, masked_list *outputs)
{
    graph *g = pass->graph;
    masked_list *results = arena_allocate(&g->memory, model->calls.count, sizeof *results);
    if (!results)
        return false;
    model_number_calls(model);
    int outer_origin = g->origin;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const mr_symbol *input = model->inputs.items[i];
        g->origin = outer_origin ? outer_origin : (int)input->call->mark + 1;
        if (!LIST_PUSH(&g->memory, &results[input->call->mark], as_declared(input, inputs[i])))
            return false;
    }
    for (size_t i = 0; i < model->calls.count; i++) {
        g->origin = outer_origin ? outer_origin : (int)i + 1;
        if (model->calls.items[i]->input_count && !lower_call(model, pass, training, i, results))
            return false;
    }
    g->origin = outer_origin;
    *outputs = (masked_list){0};
    for (size_t i = 0; i < model->outputs.count; i++)
        if (!LIST_PUSH(&g->memory, outputs, value_of(results, model->outputs.items[i])))
            return false;
    return true;
}

static mr_tensor *call_nested(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)options;
    (void)x;
    mr_model *model = builder->layer->nested;
    if (builder->input_count != model->inputs.count)
        return builder_fail(builder, "it takes %zu inputs, but was given %zu", model->inputs.count,
                            builder->input_count);
    masked_list outputs;
    if (!model_lower(model, builder->pass, builder->training, builder->inputs, &outputs) || !outputs.count)
        return NULL;
    for (size_t i = 1; i < outputs.count; i++)
        builder_add_output(builder, outputs.items[i].tensor, outputs.items[i].mask);
    builder->output_mask = outputs.items[0].mask;
    return outputs.items[0].tensor;
}

typedef struct nested_options {
    size_t struct_size;
    mr_context *context;
    const char *name;
} nested_options;

static const option nested_table[] = {
    {LAYER_NAME_OPTION(nested_options)},
    {0},
};

static const layer_type nested_type = {"Functional", nested_table, sizeof(nested_options),
                                       .many_inputs = true, .call = call_nested};

mr_layer *mr_model_as_layer(mr_model *model, const char *name)
{
    if (!object_ready(model))
        return NULL;
    if (model->function) {
        error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
                  "a model_fn cannot be a layer of another model");
        return NULL;
    }
    nested_options options = {sizeof options, model->base.context, name ? name : model->name};
    mr_layer *layer = layer_new(&nested_type, &options, sizeof options);
    if (!layer || !object_hold(layer, model))
        return NULL;
    layer->nested = model;
    return layer;
}
