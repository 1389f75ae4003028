/* The operators that Keras 3 adds on loading to compute masks, which can change the order of the layers. */
#include "core/layers/registry.h"
#include "formats/keras/write/writer.h"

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
    if (layer_padding(call->layer).kind == PADS_VECTORS)
        return 2;
    if (call->layer->type->keras.merges == MERGE_ALONG_AXIS)
        return 4;
    return call->layer->type->keras.merges ? call->operand_count - 1 : 0;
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
        if (follower->layer->type != layer_type_find("Identity") ||
            follower->inputs[0]->call != model->calls.items[next - 1])
            break;
    }
    return needed;
}

bool keras_concatenates_masks(const mr_model *model)
{
    for (size_t i = 0; i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        if (call->layer->nested
                ? keras_concatenates_masks(call->layer->nested)
                : call->layer->type->keras.merges == MERGE_ALONG_AXIS && call->outputs[0].has_mask)
            return true;
    }
    return false;
}
