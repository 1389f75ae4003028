/* Fine-tuning: finding a model's classifier, and putting another in its place. */
#include "core/applications/new_head.h"

#include "core/base/text/text.h"

#include <millrace/layers.h>

static mr_shape shape_of(const mr_symbol *symbol)
{
    return symbol->call->outputs[symbol->index].shape;
}

/* Whether each example is a single list of numbers, whatever axes of size 1 it has. */
static bool is_one_row(const mr_symbol *symbol)
{
    mr_shape shape = shape_of(symbol);
    int long_axes = 0;
    for (int axis = 1; axis < shape.rank; axis++)
        long_axes += shape.dims[axis] != 1;
    return long_axes <= 1;
}

/* A walk back from a model's output, over the layers that may follow a classifier. */
typedef struct search {
    bool gives_probabilities;
    bool has_ended;  /* at the classifier, or at a layer which shows that there is none */
    bool is_one_row; /* the outermost model's output */
} search;

static mr_symbol *classifier_input(search *walk, mr_symbol *output);

/* Looks for the classifier inside a nested model, and calls what is left of that model in its place. */
static mr_symbol *search_inside(search *walk, const mr_symbol *output)
{
    const layer_call *call = output->call;
    mr_model *nested = call->layer->nested;
    mr_symbol *features = classifier_input(walk, nested->outputs.items[output->index]);
    if (!features)
        return NULL;
    for (size_t i = 0; i < nested->inputs.count; i++)
        if (features->call == nested->inputs.items[i]->call)
            return call->inputs[i];
    mr_layer *rest = mr_model_as_layer(model_ending_at(nested, features), call->layer->name);
    if (rest) {
        rest->trainable = call->layer->trainable;
        rest->conventions = call->layer->conventions;
    }
    return layer_connect_masked(rest, call->inputs, call->operand_count, call->training, call->masks);
}

static mr_symbol *look_at(search *walk, const mr_symbol *output)
{
    const mr_layer *layer = output->call->layer;
    if (layer->nested)
        return search_inside(walk, output);
    const char *class_name = layer_class_name(layer);
    const char *activation =
        text_equal(class_name, "Softmax") ? "softmax" : layer_named_option(layer, "activation");
    bool is_probability = text_is_among(activation, MR_NAMES("softmax", "sigmoid", "log_softmax"));
    walk->gives_probabilities |= is_probability;
    bool may_classify = is_probability || !activation || text_equal(activation, "linear");
    walk->has_ended =
        !may_classify ||
        !text_is_among(class_name, MR_NAMES("Activation", "Softmax", "Identity", "Reshape", "Flatten",
                                            "GlobalAveragePooling2D", "GlobalMaxPooling2D"));
    /* A convolution classifies if it sees one position, or if its maps are pooled into probabilities. */
    bool acts_as_dense = is_one_row(output) || (walk->is_one_row && walk->gives_probabilities);
    bool classifies = text_equal(class_name, "Dense") ||
                      (text_is_among(class_name, MR_NAMES("Conv2D", "SeparableConv2D")) && acts_as_dense);
    return may_classify && classifies ? output->call->inputs[0] : NULL;
}

/* What the classifier behind this output reads. NULL, without an error, if there is no classifier. */
static mr_symbol *classifier_input(search *walk, mr_symbol *output)
{
    for (; output && output->call->input_count; output = output->call->inputs[0]) {
        mr_symbol *features = look_at(walk, output);
        if (features || walk->has_ended)
            return features;
    }
    return NULL;
}

/* That of the last layer which has one, or NULL. */
static const char *data_format_of(const mr_model *model)
{
    for (size_t i = model->layers.count; i-- > 0;) {
        const mr_layer *layer = model->layers.items[i];
        const char *format =
            layer->nested ? data_format_of(layer->nested) : layer_named_option(layer, "data_format");
        if (format && !text_equal(layer_class_name(layer), "Flatten"))
            return format;
    }
    return NULL;
}

static mr_symbol *as_one_row(const mr_model *model, mr_symbol *features)
{
    mr_context *mr = model->base.context;
    const char *name = "new_head_pool";
    switch (shape_of(features).rank) {
    case 2:
        return features;
    case 3:
        return mr_call(mr_global_average_pooling1d(mr, .name = name), features);
    case 4:
        return mr_call(mr_global_average_pooling2d(mr, .name = name, .data_format = data_format_of(model)),
                       features);
    default:
        return mr_call(mr_flatten(mr, name), features);
    }
}

mr_model *model_new_head(mr_model *model, int classes)
{
    error_state *error = model->base.memory.error;
    if (model->outputs.count != 1)
        error_set(error, MR_INVALID_ARGUMENT,
                  "a new head needs a model with one output, but this has %zu; choose one with mr_model_cut",
                  model->outputs.count);
    if (error->code)
        return NULL;
    mr_symbol *output = model->outputs.items[0];
    mr_symbol *features = classifier_input(&(search){.is_one_row = is_one_row(output)}, output);
    features = as_one_row(model, features ? features : output);
    output = mr_call(mr_dense(model->base.context, classes, "softmax", "new_head"), features);
    return model_ending_at(model, output);
}
