/* Layers and models whose code is the program's own. */
#include "core/context/context.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/builder.h"
#include "core/model/model.h"

typedef struct layer_registration {
    const struct layer_registration *older;
    mr_custom_layer_options layer;
} layer_registration;

static mr_tensor *call_custom(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    const mr_custom_layer_options *given = options;
    mr_tensor **inputs =
        arena_allocate(&builder->pass->graph->memory, builder->input_count + 1, sizeof *inputs);
    mr_scope *scope = mr_scope_begin(builder->base.context);
    if (!inputs || !scope)
        return NULL;
    for (size_t i = 0; i < builder->input_count; i++)
        inputs[i] = builder->inputs[i].tensor;
    mr_tensor *output = given->function(builder, inputs, given->user_data);
    mr_scope_end(scope);
    return output;
}

static const option custom_table[] = {
    {OPTION(mr_custom_layer_options, class_name, OPTION_NAME)},
    {LAYER_NAME_OPTION(mr_custom_layer_options)},
    {0},
};

const layer_type custom_layer_type = {"custom layer", custom_table, sizeof(custom_options),
                                      .many_inputs = true, .call = call_custom};

mr_layer *mr_custom_layer_ex(const mr_custom_layer_options *options)
{
    mr_layer *layer = layer_new(&custom_layer_type, options, sizeof *options);
    if (!layer || ((const custom_options *)layer->options)->given.function)
        return layer;
    error_set(layer->base.memory.error, MR_INVALID_ARGUMENT, "a custom layer needs a function");
    return NULL;
}

mr_status mr_register_layer(mr_context *mr, const char *name, mr_layer_fn *function, void *user_data)
{
    if (object_ready(mr) && (!name || !function))
        error_set(&mr->error, MR_INVALID_ARGUMENT, "mr_register_layer needs a name and a function");
    layer_registration *entry = object_ready(mr) ? arena_allocate(&mr->base.memory, 1, sizeof *entry) : NULL;
    if (entry) {
        const char *copy = arena_string(&mr->base.memory, name);
        *entry = (layer_registration){mr->layers,
                                      {sizeof entry->layer, mr, copy, function, .user_data = user_data}};
        mr->layers = entry;
    }
    return object_status(mr);
}

mr_layer *layer_from_registration(mr_context *mr, const char *class_name, const json_t *config,
                                  mr_layer_fn *fallback)
{
    const char *name = json_string_at(config, "name");
    const layer_registration *entry = mr->layers;
    while (entry && !text_equal(entry->layer.class_name, class_name) &&
           !text_equal(entry->layer.class_name, name))
        entry = entry->older;
    mr_layer_fn *function = entry ? entry->layer.function : fallback;
    if (!function)
        return NULL;
    mr_layer *layer = mr_custom_layer(mr, class_name, function, entry ? entry->layer.user_data : NULL, name);
    if (layer)
        ((custom_options *)layer->options)->config = json_text(&layer->base.memory, config, JSON_COMPACT);
    return object_ready(mr) ? layer : NULL;
}

double mr_builder_option(const mr_builder *builder, const char *key, double fallback)
{
    json_t *config = builder && key ? layer_to_json(builder->layer) : NULL;
    const json_t *value = json_object_get(config, key);
    double number = json_is_number(value)    ? json_number_value(value)
                    : json_is_boolean(value) ? json_is_true(value)
                                             : fallback;
    json_decref(config);
    return number;
}

/* The child of this name, which keeps the weights from the first time; else the layer itself. */
static mr_layer *child_for(const mr_layer *parent, mr_layer *layer)
{
    for (size_t i = 0; layer->name && i < parent->children.count; i++)
        if (text_equal(parent->children.items[i]->name, layer->name))
            return parent->children.items[i];
    return layer;
}

static bool are_alike(const mr_layer *a, const mr_layer *b)
{
    json_t *first = layer_to_json(a);
    json_t *second = layer_to_json(b);
    if (!first || !second)
        error_out_of_memory(a->base.memory.error);
    bool alike = text_equal(layer_class_name(a), layer_class_name(b)) && json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return alike;
}

static bool add_child(mr_builder *builder, mr_layer *layer)
{
    mr_layer *parent = builder->layer;
    for (size_t i = 0; i < parent->children.count; i++)
        if (parent->children.items[i] == layer)
            return true;
    if (!layer->weights.count && !layer->children.count && !layer->nested)
        return true;
    if (!layer->name)
        return builder_fail(builder, "a %s layer has weights, so mr_apply needs it to have a .name",
                            layer_class_name(layer));
    if (!parent->trainable) /* a file freezes a layer before its first call finds its children */
        layer_set_trainable(layer, false);
    return object_hold(parent, layer) && LIST_PUSH(&parent->base.memory, &parent->children, layer);
}

mr_tensor *mr_apply(mr_builder *builder, mr_layer *layer, mr_tensor *x)
{
    if (!object_ready(builder))
        return NULL;
    if (!layer || !x || layer == builder->layer || layer->base.context != builder->base.context)
        return builder_fail(builder, "mr_apply needs a tensor, and another layer of the same context");
    mr_layer *child = child_for(builder->layer, layer);
    if (child != layer && !are_alike(child, layer))
        return builder_fail(builder, "two different layers are named \"%s\"", layer->name);
    masked_list outputs;
    if (!lowering_call(builder->pass, child, builder->training, &(masked){.tensor = x}, 1, &outputs) ||
        !add_child(builder, child))
        return NULL;
    return outputs.items[0].tensor;
}

typedef struct model_fn_options {
    size_t struct_size;
    mr_context *context;
    const char *name;
    mr_model_fn *function;
    void *user_data;
} model_fn_options;

static mr_tensor *call_model_fn(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    const model_fn_options *given = options;
    mr_scope *scope = mr_scope_begin(builder->base.context);
    if (scope)
        given->function(builder, given->user_data);
    mr_scope_end(scope);
    return graph_scalar(builder->pass->graph, 0); /* its real results are in the pass */
}

static const option model_fn_table[] = {
    {LAYER_NAME_OPTION(model_fn_options)},
    {0},
};

const layer_type model_fn_layer_type = {"model_fn", model_fn_table, sizeof(model_fn_options),
                                        .many_inputs = true, .call = call_model_fn};

mr_model *mr_model_from_fn(mr_context *mr, mr_model_fn *function, void *user_data)
{
    if (object_ready(mr) && !function)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "mr_model_from_fn needs a function");
    model_fn_options options = {sizeof options, mr, "model_fn", function, user_data};
    mr_layer *layer = layer_new(&model_fn_layer_type, &options, sizeof options);
    mr_model *model = model_new(mr);
    if (!model || !object_hold(model, layer) || !LIST_PUSH(&model->base.memory, &model->layers, layer))
        return NULL;
    model->function = layer;
    return model;
}

bool model_note_feature(mr_model *model, const char *name, const mr_array *array)
{
    mr_array *known = model->features.items;
    for (size_t i = 0; i < model->features.count; i++) {
        if (!text_equal(known[i].name, name))
            continue;
        for (int axis = 0; axis < known[i].shape.rank; axis++)
            if (known[i].shape.dims[axis] != array->shape.dims[axis])
                known[i].shape.dims[axis] = MR_UNKNOWN;
        return true;
    }
    mr_array feature = {arena_string(&model->base.memory, name), array->dtype, .shape = array->shape};
    feature.shape.dims[0] = MR_UNKNOWN;
    return feature.name && LIST_PUSH(&model->base.memory, &model->features, feature);
}

static mr_tensor *find_array(mr_builder *builder, const char *group, const char *name)
{
    if (!object_ready(builder))
        return NULL;
    if (builder->layer->type != &model_fn_layer_type || !name)
        return builder_fail(builder, "only a model_fn can ask for features and labels, by name");
    return builder->pass->find_array(builder->pass, group, name);
}

mr_tensor *mr_feature(mr_builder *builder, const char *name)
{
    return find_array(builder, "inputs", name);
}

mr_tensor *mr_label(mr_builder *builder, const char *name)
{
    return find_array(builder, "labels", name);
}
