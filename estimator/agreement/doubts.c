/* Pointing out what Keras would train without a word, though it is seldom meant. */
#include "estimator/agreement/agreement.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/training/training.h"
#include "data/preprocessing/compare.h"
#include "data/text/bucket.h"

#include <millrace/compile.h>

static bool shrinks_bytes(const mr_layer *layer)
{
    json_t *config = text_equal(layer->type->class_name, "Rescaling") ? layer_to_json(layer) : NULL;
    const json_t *scale = json_object_get(config, "scale");
    bool shrinks =
        scale_is_for_bytes(json_number_value(json_is_array(scale) ? json_array_get(scale, 0) : scale));
    json_decref(config);
    return shrinks;
}

/* Looks for a Rescaling layer that expects bytes, up to the first layer with weights. Returns whether the
 * search is over. */
static bool find_rescaling(const mr_model *model, const mr_layer **found)
{
    for (size_t i = 0; i < model->layers.count; i++) {
        const mr_layer *layer = model->layers.items[i];
        if (layer->nested ? find_rescaling(layer->nested, found)
                          : layer->weights.count || layer->children.count)
            return true;
        if (shrinks_bytes(layer)) {
            *found = layer;
            return true;
        }
    }
    return false;
}

void doubt_scaling(const mr_model *model, mr_dataset *dataset)
{
    const mr_layer *rescaling = NULL;
    find_rescaling(model, &rescaling);
    if (rescaling && preprocessing_shrinks_bytes(dataset))
        mr_log(
            model->base.context, MR_LOG_WARNING,
            "the model rescales its input itself, in the layer \"%s\", so these examples are scaled twice; "
            "leave out --rescale and --preprocess, or those stages",
            rescaling->name);
}

void doubt_padding(const mr_model *model, const mr_dataset *dataset)
{
    bool may_mask = model->function != NULL;
    for (size_t i = 0; i < model->layers.count; i++)
        may_mask |= layer_holds(model->layers.items[i], layer_makes_mask);
    if (!may_mask && dataset_holds(dataset, bucket_changes_padding))
        mr_log(model->base.context, MR_LOG_WARNING,
               "bucketing changes how far a sequence is padded, and the model does not mask padding, so its "
               "results depend on the batches; give its Embedding mask_zero, or do not bucket");
}

/* The layer that gives a symbol its values, past those that only reshape them. */
static const mr_layer *computed_by(const mr_symbol *symbol)
{
    const layer_call *call = symbol->call;
    const mr_layer *layer = call->layer;
    if (layer->nested)
        return computed_by(layer->nested->outputs.items[symbol->index]);
    if (text_equal(layer->type->class_name, "TimeDistributed") && layer->children.count)
        return layer->children.items[0];
    bool passes_on =
        text_is_among(layer->type->class_name, MR_NAMES("Flatten", "Reshape", "Identity", "Dropout",
                                                        "GlobalAveragePooling1D", "GlobalAveragePooling2D"));
    return passes_on ? computed_by(call->inputs[0]) : layer;
}

static bool is_linear(const mr_layer *layer)
{
    json_t *config = layer->weights.count ? layer_to_json(layer) : NULL;
    bool linear = text_equal(json_string_at(config, "activation"), "linear");
    json_decref(config);
    return linear;
}

void doubt_losses(const mr_model *model)
{
    for (size_t i = 0; i < model->outputs.count; i++)
        if (training_output_kind(model, i) == OUTPUT_PROBABILITY &&
            is_linear(computed_by(model->outputs.items[i])))
            mr_log(model->base.context, MR_LOG_WARNING,
                   "the output \"%s\" is linear, but %s takes it for probabilities, so it will hardly learn; "
                   "give "
                   "--from-logits or .from_logits, or end the model with a softmax or a sigmoid",
                   model->output_names.items[i], mr_model_loss(model, i));
}
