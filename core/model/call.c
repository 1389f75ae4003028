/* Lowering one call of a layer, with the masks that the call chooses for its operands. */
#include "core/model/model.h"

/* A mask may have a last axis of size 1, and may stand for all the positions along x's later axes. */
static mr_tensor *fitted_to(const mr_tensor *x, mr_tensor *mask, const mr_layer *layer)
{
    mr_shape positions = x->shape, shape = mask->shape;
    positions.rank -= positions.rank > 0;
    shape.rank -= shape.rank > positions.rank && tensor_dim(mask, -1) == 1;
    bool fits = shape.rank <= positions.rank;
    for (int axis = 0; fits && axis < shape.rank; axis++)
        fits = shape.dims[axis] == positions.dims[axis] || shape.dims[axis] == 1;
    if (!fits)
        return tensor_fail(mask, "layer \"%s\": a mask of shape %s does not fit inputs of shape %s",
                           layer->name ? layer->name : layer_class_name(layer),
                           shape_text(shape_without_first(mask->shape)).text,
                           shape_text(shape_without_first(x->shape)).text);
    while (shape.rank < positions.rank)
        shape.dims[shape.rank++] = 1;
    return mr_op_broadcast_to(mr_op_reshape(mask, shape), positions);
}

static mr_tensor *mask_for(const mr_layer *layer, mask_source source, masked operand, masked given)
{
    if (source == MASK_OWN)
        return operand.mask;
    mr_tensor *mask = source == MASK_VALUES ? given.tensor : source == MASK_BORROWED ? given.mask : NULL;
    if (!mask || layer->type->takes_any_mask)
        return mask;
    mask = fitted_to(operand.tensor, mask, layer);
    return source == MASK_VALUES ? mr_op_cast(mask, MR_BOOL) : mask;
}

bool call_lower(const layer_call *call, lowering *pass, bool training, masked *inputs, masked_list *outputs)
{
    mr_tensor *unused = call->masks[0].source == MASK_UNUSED ? inputs[0].mask : NULL;
    for (size_t i = 0, next = call->operand_count; i < call->operand_count; i++) {
        masked given = call->masks[i].symbol ? inputs[next++] : (masked){0};
        inputs[i].mask = mask_for(call->layer, call->masks[i].source, inputs[i], given);
    }
    if (!lowering_call(pass, call->layer, training, inputs, call->operand_count, outputs))
        return false;
    for (size_t i = 0; unused && i < outputs->count; i++)
        if (mr_tensor_shape(outputs->items[i].tensor).rank == unused->shape.rank + 1)
            outputs->items[i].mask = unused;
    return true;
}
