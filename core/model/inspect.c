/* Looking into a model: its ends, its layers, and what it remembers of its data. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/model.h"

mr_symbol *mr_model_input(mr_model *model, size_t index)
{
    return object_ready(model) && index < model->inputs.count ? model->inputs.items[index] : NULL;
}

mr_symbol *mr_model_output(mr_model *model, size_t index)
{
    return object_ready(model) && index < model->outputs.count ? model->outputs.items[index] : NULL;
}

static layer_call *first_call(const mr_model *model, const char *layer_name)
{
    for (size_t i = 0; i < model->calls.count; i++)
        if (text_equal(model->calls.items[i]->layer->name, layer_name))
            return model->calls.items[i];
    return NULL;
}

mr_model *mr_model_cut(mr_model *model, const char *layer_name)
{
    if (!object_ready(model))
        return NULL;
    layer_call *last = first_call(model, layer_name);
    if (!last) {
        error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
                  "the model has no layer \"%s\"; `millrace inspect` lists the names",
                  layer_name ? layer_name : "");
        return NULL;
    }
    return model_ending_at(model, symbol_new(last, 0));
}

static void count_parameters(const mr_layer *layer, mr_layer_info *info)
{
    for (size_t i = 0; i < layer->weights.count; i++) {
        const weight *w = layer->weights.items[i];
        info->parameters += mr_shape_size(w->shape);
        info->trainable_parameters += weight_is_trainable(w) ? mr_shape_size(w->shape) : 0;
    }
    for (size_t i = 0; i < layer->children.count; i++)
        count_parameters(layer->children.items[i], info);
    for (size_t i = 0; layer->nested && i < layer->nested->layers.count; i++)
        count_parameters(layer->nested->layers.items[i], info);
}

const mr_layer_info *mr_model_layer(mr_model *model, size_t index)
{
    if (!object_ready(model) || index >= model->layers.count)
        return NULL;
    const mr_layer *layer = model->layers.items[index];
    const layer_call *call = first_call(model, layer->name);
    model->layer_info = (mr_layer_info){.name = layer->name,
                                        .class_name = layer_class_name(layer),
                                        .output_shape = call ? call->outputs[0].shape : (mr_shape){0}};
    model->layer_info.nested = layer->nested;
    count_parameters(layer, &model->layer_info);
    return &model->layer_info;
}

const char *const *mr_model_class_names(const mr_model *model)
{
    return model ? model->class_names : NULL;
}

const char *mr_model_preprocessing(const mr_model *model)
{
    return model ? model->preprocessing : NULL;
}

/* Copies both into a fresh arena, so that retraining for ever does not grow the model. */
static mr_status remember(mr_model *model, const char *const *names, const char *preprocessing)
{
    arena fresh = {.error = model->remembered.error};
    size_t count = text_count(names);
    const char **copies = count ? arena_allocate(&fresh, count + 1, sizeof *copies) : NULL;
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = arena_string(&fresh, names[i]);
    preprocessing = arena_string(&fresh, preprocessing);
    if (fresh.error->code) {
        arena_free(&fresh);
        return fresh.error->code;
    }
    arena_free(&model->remembered);
    model->remembered = fresh;
    model->class_names = copies;
    model->preprocessing = preprocessing;
    return MR_OK;
}

mr_status mr_model_set_class_names(mr_model *model, const char *const *names)
{
    return object_ready(model) ? remember(model, names, model->preprocessing) : object_status(model);
}

mr_status mr_model_set_preprocessing(mr_model *model, const char *preprocessing)
{
    if (object_ready(model) && preprocessing) {
        json_t *parsed = json_parse(model->base.memory.error, preprocessing, 0, NULL);
        if (!json_is_object(parsed))
            error_set(model->base.memory.error, MR_INVALID_ARGUMENT,
                      "the preprocessing is not a text from mr_dataset_preprocessing");
        json_decref(parsed);
    }
    return object_ready(model) ? remember(model, model->class_names, preprocessing) : object_status(model);
}
