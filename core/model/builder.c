/* Lowering one layer: its call, its variables, and what else it adds to the pass. */
#include "core/model/builder.h"

#include "core/base/text/text.h"
#include "core/model/options/constraint.h"
#include "core/model/options/initializer.h"

#include <math.h>

lowering lowering_probe(graph *g, mr_mode mode)
{
    g->is_sketch = true;
    return (lowering){g, mode, graph_variable(g, SPACE_FEED, 0, MR_SHAPE(2)), .is_probe = true};
}

bool lowering_add_weight(lowering *pass, weight *added, mr_tensor *variable)
{
    added->mark = pass->weights.count;
    return variable &&
           LIST_PUSH(&pass->graph->memory, &pass->weights, (lowered_weight){added, variable, variable});
}

mr_tensor *builder_fail(const mr_builder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_list(builder->pass->graph->memory.error, MR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return NULL;
}

void builder_add_output(mr_builder *builder, mr_tensor *tensor, mr_tensor *mask)
{
    (void)LIST_PUSH(&builder->pass->graph->memory, &builder->more_outputs, (masked){tensor, mask});
}

mr_tensor *regularizer_penalty(mr_regularizer penalty, mr_tensor *values)
{
    mr_tensor *linear = penalty.l1 != 0 ? mr_op_affine(mr_op_abs(values), penalty.l1, 0) : NULL;
    mr_tensor *square = penalty.l2 != 0 ? mr_op_affine(mr_op_square(values), penalty.l2, 0) : NULL;
    return mr_op_sum(linear && square ? mr_op_add(linear, square) : linear ? linear : square, MR_ALL_AXES);
}

mr_tensor *builder_penalize(mr_builder *builder, mr_tensor *values)
{
    mr_tensor *penalty = regularizer_penalty(builder->layer->activity_regularizer, values);
    penalty = penalty ? mr_op_affine(penalty, 1 / (double)tensor_dim(values, 0), 0) : NULL;
    if (penalty)
        (void)LIST_PUSH(&builder->pass->graph->memory, &builder->pass->losses, penalty);
    return values;
}

static bool run_layer(mr_builder *builder, masked_list *outputs)
{
    const layer_type *type = builder->layer->type;
    arena *memory = &builder->pass->graph->memory;
    if (!type->many_inputs && builder->input_count != 1)
        return builder_fail(builder, "it takes one input, but was given %zu", builder->input_count);
    masked first = builder->input_count ? builder->inputs[0] : (masked){0};
    builder->output_mask = type->keeps_mask ? first.mask : NULL;
    mr_tensor *output = type->call(builder, builder->layer->options, first.tensor);
    if (!output || output->graph != builder->pass->graph)
        return builder_fail(builder, "it returned no tensor of this computation");
    bool listed = LIST_PUSH(memory, outputs, (masked){output, builder->output_mask});
    for (size_t i = 0; listed && i < builder->more_outputs.count; i++)
        listed = LIST_PUSH(memory, outputs, builder->more_outputs.items[i]);
    for (size_t i = 0; !builder->is_penalized && i < outputs->count; i++)
        builder_penalize(builder, outputs->items[i].tensor);
    return !memory->error->code;
}

bool lowering_call(lowering *pass, mr_layer *layer, bool training, const masked *inputs, size_t count,
                   masked_list *outputs)
{
    error_state *error = pass->graph->memory.error;
    if (error->code)
        return false;
    mr_builder builder = {{.context = layer->base.context}, pass, layer, training, count, .inputs = inputs};
    *outputs = (masked_list){0};
    mr_dtype outer = pass->graph->precision;
    pass->graph->precision = layer->policy ? layer->policy->compute : outer;
    bool has_run = run_layer(&builder, outputs);
    pass->graph->precision = outer;
    if (has_run)
        return true;
    if (layer->name)
        error_prefix(error, layer->type == &model_fn_layer_type ? "%s" : "layer \"%s\"", layer->name);
    else
        error_prefix(error, "a %s layer", layer_class_name(layer));
    return false;
}

mr_context *mr_builder_context(const mr_builder *builder)
{
    return builder ? builder->base.context : NULL;
}

mr_mode mr_builder_mode(const mr_builder *builder)
{
    if (!builder)
        return MR_PREDICT;
    return builder->pass->mode == MR_TRAIN && !builder->training ? MR_EVALUATE : builder->pass->mode;
}

static weight *new_weight(mr_builder *builder, const mr_variable_options *options)
{
    mr_layer *layer = builder->layer;
    arena *memory = &layer->base.memory;
    const char *initializer =
        initializer_find(options->initializer ? options->initializer : "glorot_uniform");
    mr_constraint constraint = options->constraint;
    if (!builder->pass->is_probe)
        builder_fail(builder, "the variable \"%s\" is new; ask for the same ones in every mode",
                     options->name);
    else if (!initializer)
        builder_fail(builder, "%s: there is no initializer \"%s\"", options->name, options->initializer);
    else if (!constraint_complete(&constraint))
        builder_fail(builder, "%s: a constraint must be %s", options->name, CONSTRAINT_EXPECTED);
    else if (!isfinite(options->regularizer.l1 + options->regularizer.l2))
        builder_fail(builder, "%s: a regularizer's factors must be finite", options->name);
    else if (mr_shape_size(options->shape) <= 0)
        builder_fail(builder, "%s would have the shape %s, but needs from 1 to 2^40 values", options->name,
                     shape_text(options->shape).text);
    weight *made = memory->error->code ? NULL : arena_allocate(memory, 1, sizeof *made);
    if (!made)
        return NULL;
    *made = (weight){.layer = layer,
                     .name = arena_string(memory, options->name),
                     .shape = options->shape,
                     .initializer = initializer,
                     .regularizer = options->regularizer,
                     .constraint = constraint,
                     .learned = !options->non_trainable};
    return made->name && LIST_PUSH(memory, &layer->weights, made) ? made : NULL;
}

static lowered_weight *find_lowered(const lowering *pass, const weight *w)
{
    lowered_weight *lowered = w->mark < pass->weights.count ? &pass->weights.items[w->mark] : NULL;
    return lowered && lowered->weight == w ? lowered : NULL;
}

weight *builder_weight_of(const mr_builder *builder, const mr_tensor *value)
{
    for (size_t i = 0; i < builder->layer->weights.count; i++) {
        const lowered_weight *lowered = find_lowered(builder->pass, builder->layer->weights.items[i]);
        if (lowered && lowered->value == value)
            return lowered->weight;
    }
    return NULL;
}

mr_tensor *builder_value_of(mr_builder *builder, weight *wanted)
{
    lowering *pass = builder->pass;
    const lowered_weight *lowered = find_lowered(pass, wanted);
    if (lowered)
        return lowered->value;
    if (!pass->is_probe)
        return builder_fail(builder, "the variable \"%s\" is not part of this model", wanted->name);
    mr_tensor *variable = graph_variable(pass->graph, SPACE_STATE, 0, wanted->shape);
    return lowering_add_weight(pass, wanted, variable) ? variable : NULL;
}

mr_tensor *mr_variable_ex(const mr_variable_options *given)
{
    mr_variable_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_builder *builder = options.builder;
    if (!options.name || !*options.name || options.shape.rank < 0 || options.shape.rank > MR_MAX_RANK)
        return builder_fail(builder, "a variable needs a name and a shape");
    weight *found = NULL;
    for (size_t i = 0; !found && i < builder->layer->weights.count; i++)
        if (text_equal(builder->layer->weights.items[i]->name, options.name))
            found = builder->layer->weights.items[i];
    found = found ? found : new_weight(builder, &options);
    if (found && !shape_equal(found->shape, options.shape))
        return builder_fail(builder, "%s is %s, but this input needs %s", found->name,
                            shape_text(found->shape).text, shape_text(options.shape).text);
    return found ? builder_value_of(builder, found) : NULL;
}

/* NULL passes, for the caller to refuse in its own words. */
static bool is_ready_for(mr_builder *builder, const mr_tensor *tensor)
{
    if (object_ready(builder) && tensor && tensor->graph != builder->pass->graph)
        builder_fail(builder, "a tensor belongs to another computation");
    return object_ready(builder);
}

void mr_assign(mr_builder *builder, mr_tensor *variable, mr_tensor *value)
{
    if (!is_ready_for(builder, value))
        return;
    for (size_t i = 0; variable && value && i < builder->layer->weights.count; i++) {
        const weight *candidate = builder->layer->weights.items[i];
        lowered_weight *lowered = find_lowered(builder->pass, candidate);
        if (!lowered || candidate->learned || (lowered->value != variable && lowered->variable != variable))
            continue;
        value = mr_op_stop_gradient(mr_op_broadcast_to(value, candidate->shape));
        if (value && builder->training && builder->layer->trainable)
            lowered->value = value;
        return;
    }
    builder_fail(builder, "mr_assign needs a non-trainable variable of this layer, and a value");
}

void mr_add_loss(mr_builder *builder, mr_tensor *values)
{
    if (!is_ready_for(builder, values))
        return;
    builder->pass->has_objective = true;
    mr_tensor *mean = mr_op_mean(values, MR_ALL_AXES);
    if (mean)
        (void)LIST_PUSH(&builder->pass->graph->memory, &builder->pass->losses, mean);
    else
        builder_fail(builder, "mr_add_loss was given no tensor");
}

static void add_named(mr_builder *builder, named_tensors *list, const char *name, mr_tensor *values)
{
    arena *memory = &builder->pass->graph->memory;
    if (!name || !*name || !values)
        builder_fail(builder, "a metric or a prediction needs a name and a tensor");
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            builder_fail(builder, "the name \"%s\" was added twice", name);
    if (!memory->error->code)
        (void)LIST_PUSH(memory, list, (named_tensor){arena_string(memory, name), values});
}

void mr_add_metric(mr_builder *builder, const char *name, mr_tensor *values)
{
    if (is_ready_for(builder, values))
        add_named(builder, &builder->pass->metrics, name, values);
}

void mr_add_prediction(mr_builder *builder, const char *name, mr_tensor *values)
{
    if (!is_ready_for(builder, values))
        return;
    if (builder->layer->type != &model_fn_layer_type)
        builder_fail(builder, "only a model_fn can add a prediction; a layer returns its output");
    add_named(builder, &builder->pass->predictions, name, values);
}

mr_tensor *mr_op_random_uniform(mr_builder *builder, mr_shape shape)
{
    return builder ? op_random_uniform(builder->pass->random_key, shape) : NULL;
}
