/* Looking into a model: its ends and its layers. */
#include "core/base/text/text.h"
#include "core/model/adapters.h"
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
        int64_t added =
            w->adapter ? mr_shape_size(w->adapter->a.shape) + mr_shape_size(w->adapter->b.shape) : 0;
        info->parameters += mr_shape_size(w->shape) + added;
        info->trainable_parameters += (weight_is_trainable(w) ? mr_shape_size(w->shape) : 0) + added;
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
    mr_layer *layer = model->layers.items[index];
    const layer_call *call = first_call(model, layer->name);
    model->layer_info = (mr_layer_info){.name = layer->name,
                                        .class_name = layer_class_name(layer),
                                        .output_shape = call ? call->outputs[0].shape : (mr_shape){0},
                                        .nested = layer->nested,
                                        .layer = layer};
    count_parameters(layer, &model->layer_info);
    return &model->layer_info;
}
