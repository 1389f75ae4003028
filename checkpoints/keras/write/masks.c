/* Masks, where the target Keras would treat them differently or let them change the order of layers. */
#include "checkpoints/keras/write/writer.h"

static bool is_one_of(const layer_call *call, const char *const *class_names)
{
    return text_is_among(call->layer->type->class_name, class_names);
}

bool keras_is_recurrent(const mr_layer *layer)
{
    return text_is_among(layer->type->class_name, MR_NAMES("LSTM", "GRU", "SimpleRNN", "Bidirectional"));
}

static bool is_merge(const layer_call *call)
{
    return is_one_of(call,
                     MR_NAMES("Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract"));
}

static size_t count_masks(const layer_call *call)
{
    size_t count = 0;
    for (size_t i = 0; i < call->input_count; i++)
        count += call->inputs[i]->call->outputs[call->inputs[i]->index].has_mask;
    return count;
}

/* Whether the call's results depend on a mask, or those of a call inside it. */
static bool uses_mask(const layer_call *call)
{
    const mr_model *inner = call->layer->nested;
    for (size_t i = 0; inner && i < inner->calls.count; i++)
        if (uses_mask(inner->calls.items[i]))
            return true;
    return keras_is_recurrent(call->layer) ||
           is_one_of(call, MR_NAMES("GlobalAveragePooling1D", "MultiHeadAttention"));
}

static bool precedes_mask_user(const mr_model *model, const layer_call *call)
{
    for (size_t i = model->calls.count; model->calls.items[--i] != call;)
        if (uses_mask(model->calls.items[i]))
            return true;
    return false;
}

static bool stands_for_an_activation(const keras_writer *writer, const mr_layer *layer)
{
    for (size_t i = 0; keras_is_operation(layer) && i < writer->replacements.count; i++)
        if (writer->replacements.items[i]->steps.count &&
            writer->replacements.items[i]->steps.items[0] == layer)
            return true;
    return false;
}

/* Why no layers of the target can do what the call does with a mask; else NULL. */
static const char *mask_obstacle(const keras_writer *writer, const layer_call *call)
{
    if (stands_for_an_activation(writer, call->layer))
        return "Keras 2 has its activation only as an operation that drops the mask";
    if (keras_is_crossing(writer, call->layer) && keras_is_recurrent(call->layer) && call->input_count > 1)
        return "it has a mask and an initial state, and then only Keras 2 skips the padding";
    return NULL;
}

/* A nested model's calls were made without the mask that it is given, so any of them may meet it. */
static bool treats_masks_differently(const keras_writer *writer, const layer_call *call)
{
    const mr_model *inner = call->layer->nested;
    for (size_t i = 0; inner && i < inner->calls.count; i++)
        if (treats_masks_differently(writer, inner->calls.items[i]))
            return true;
    bool differs = is_merge(call) || is_one_of(call, MR_NAMES("Normalization", "Rescaling")) ||
                   (call->layer->keras2 && is_one_of(call, MR_NAMES("Identity")));
    return mask_obstacle(writer, call) || (differs && keras_is_crossing(writer, call->layer));
}

void keras_check_mask(keras_writer *writer, const mr_model *model, const layer_call *call)
{
    size_t masks = count_masks(call);
    if (!masks || !treats_masks_differently(writer, call))
        return;
    const char *obstacle = mask_obstacle(writer, call);
    if (masks < call->input_count && is_merge(call) && precedes_mask_user(model, call))
        obstacle = "it merges inputs with and without a mask, after which only Keras 2 skips the padding";
    if (obstacle)
        keras_refuse(writer, call->layer, obstacle);
    else
        keras_warn(
            writer, call->layer,
            "Keras 2 and 3 pass masks through this layer differently, so check the results on padded data");
}

static bool has_branches(const mr_model *model)
{
    bool branches = model->outputs.count > 1;
    for (size_t i = 0; !branches && i < model->calls.count; i++)
        branches = model->calls.items[i]->input_count > 1;
    return branches;
}

/* How many operators lie on the longest path from a call's inputs to its mask. */
static size_t mask_operators(const layer_call *call)
{
    if (is_one_of(call, MR_NAMES("Masking")))
        return 2;
    if (is_one_of(call, MR_NAMES("Concatenate")))
        return 4;
    return is_merge(call) ? call->input_count - 1 : 0;
}

/* On loading, Keras 3 adds operators that compute each mask, then orders the layers by their longest path to
 * an output, and gives out the weights in that order. A path through those operators could put one branch
 * before another, and so swap their weights. Identity layers make the tensor's own path at least as long. */
size_t keras_identities_after(const keras_writer *writer, const mr_model *model, size_t index)
{
    const layer_call *call = model->calls.items[index];
    if (writer->generation != KERAS3 || !call->outputs[0].has_mask || mask_operators(call) < 2)
        return 0;
    for (size_t i = 0; i < model->outputs.count; i++)
        if (model->outputs.items[i]->call == call)
            return 0;
    size_t needed = has_branches(model) ? mask_operators(call) - 1 : 0;
    /* A model that was saved before has them already. */
    for (size_t next = index + 1; needed && next < model->calls.count; next++, needed--) {
        const layer_call *follower = model->calls.items[next];
        if (!is_one_of(follower, MR_NAMES("Identity")) ||
            follower->inputs[0]->call != model->calls.items[next - 1])
            break;
    }
    return needed;
}

bool keras_concatenates_masks(const mr_model *model)
{
    for (size_t i = 0; i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        if (call->layer->nested ? keras_concatenates_masks(call->layer->nested)
                                : is_one_of(call, MR_NAMES("Concatenate")) && count_masks(call))
            return true;
    }
    return false;
}
