/* The mask that each operand of a call gets in Keras.
 *
 * There a mask is an attribute of a tensor, which a call can replace for all later calls: Keras 3's attention
 * deletes those of its inputs, and a nested model sets those that it is given. Keras 3 also stores most masks
 * as operations, as if they had been given by hand; such a mask is ours again if its formula is. */
#include "formats/keras/read/stored.h"

static bool is_same(const mr_symbol *a, const mr_symbol *b)
{
    return a->call == b->call && a->index == b->index;
}

/* Inside a nested model, a mask may come with the inputs. */
static bool may_have_mask(const stored_graph *stored, const mr_symbol *symbol)
{
    return stored->depth || symbol_type_of(symbol)->has_mask;
}

static call_mask current_mask(const stored_graph *stored, mr_symbol *symbol)
{
    const mr_symbol *tensor = keras_same_object(symbol);
    for (size_t i = stored->changes.count; i-- > 0;) {
        mask_change change = stored->changes.items[i];
        if (is_same(change.tensor, tensor))
            return change.mask.source != MASK_NONE || may_have_mask(stored, symbol) ? change.mask
                                                                                    : (call_mask){0};
    }
    return (call_mask){0};
}

static void change_mask(stored_graph *stored, const mr_symbol *tensor, call_mask mask)
{
    (void)LIST_PUSH(&stored->reader->memory, &stored->changes, (mask_change){tensor, mask});
}

static call_mask given_mask(stored_graph *stored, mr_symbol *operand, mr_symbol *given)
{
    formula values = formula_of_values(&stored->formulas, given);
    mr_shape shape = symbol_type_of(given)->shape;
    if (!values.is_spread && values.hash == formula_of_mask(&stored->formulas, operand).hash &&
        shape.rank <= symbol_type_of(operand)->mask_shape.rank)
        return (call_mask){0};
    mr_symbol *source = formula_source(&stored->formulas, values);
    return source ? (call_mask){MASK_BORROWED, source} : (call_mask){MASK_VALUES, given};
}

/* In Keras 3. */
static bool deletes_mask(const mr_layer *layer, size_t operand)
{
    const mr_model *model = layer->nested;
    for (size_t i = 0; model && operand < model->inputs.count && i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        for (size_t j = 0; j < call->operand_count; j++)
            if (is_same(keras_same_object(call->inputs[j]), model->inputs.items[operand]) &&
                deletes_mask(call->layer, j))
                return true;
    }
    return layer->type->keras.attends;
}

static void note_changes(stored_graph *stored, const stored_call *source, mr_symbol *result,
                         mr_symbol *const *given)
{
    const layer_call *call = result->call;
    for (size_t i = 0; i < call->operand_count; i++) {
        const mr_symbol *tensor = keras_same_object(call->inputs[i]);
        if (stored->reader->generation == KERAS3 && deletes_mask(call->layer, i) &&
            !stored->reader->keeps_every_mask)
            change_mask(stored, tensor, (call_mask){.source = MASK_NONE});
        else if (call->layer->nested && i < source->arguments.masks.count && given[i])
            change_mask(stored, tensor, call->masks[i]);
    }
    /* Keras 3 passes on only a mask that it is given by keyword. */
    bool passes_own = source->arguments.has_mask_by_place && !call->layer->nested && call->masks[0].symbol &&
                      call->outputs[0].has_mask;
    if (passes_own || (keras_is_redundant_cast(call) && symbol_type_of(call->inputs[0])->has_mask)) {
        call_mask own = current_mask(stored, call->inputs[0]);
        change_mask(stored, result, own.source ? own : (call_mask){MASK_BORROWED, call->inputs[0]});
    }
}

/* keras.activations.relu on a tensor is stored like a ReLU layer, but is an operation and so ends a mask. */
static bool is_activation_function(const stored_graph *stored, const stored_layer *layer)
{
    const json_t *entry = layer->entry;
    const json_t *config = keras_get(entry, "config");
    return stored->reader->generation == KERAS3 && layer->part.layer->type->keras.stands_for_function &&
           !keras_get(config, "trainable") && !text_equal(json_string_at(entry, "module"), "keras.layers");
}

/* Where a layer takes its masks otherwise than as those of its operands. Returns the number of operands. */
static size_t apply_exceptions(stored_graph *stored, const stored_call *call, mr_symbol **operands,
                               mr_symbol *first_given, call_mask *masks)
{
    const mr_layer *layer = call->owner->part.layer;
    size_t count = call->arguments.tensors.count;
    keras_generation generation = stored->reader->generation;
    if ((generation == KERAS2 && call->arguments.has_null_mask) ||
        (is_activation_function(stored, call->owner) && may_have_mask(stored, operands[0])))
        for (size_t i = 0; i < count; i++)
            masks[i] = (call_mask){.source = MASK_NONE};
    /* Keras 3 hands a mask only to a call with one tensor, and replaces a query_mask by the queries' own. */
    if (generation == KERAS3 && layer->type->is_recurrent && count > 1 && !first_given &&
        masks[0].source == MASK_OWN)
        masks[0].source = MASK_UNUSED;
    if (layer->type->keras.attends && first_given) {
        call_mask own = current_mask(stored, operands[0]);
        masks[0] =
            own.symbol ? own : (call_mask){own.source, masks[0].source == MASK_VALUES ? first_given : NULL};
    }
    if (layer->type->keras.takes_mask_as_input && first_given && masks[0].symbol) {
        masks[0] = (call_mask){0};
        operands[count++] = first_given;
    }
    for (size_t i = 0; layer->type == &custom_layer_type && i < count; i++)
        if (masks[i].source == MASK_VALUES)
            keras_unsupported(stored->reader, call->owner->name,
                              "it is given a mask, which C code cannot see");
    return count;
}

mr_symbol *stored_connect(stored_graph *stored, const stored_call *call)
{
    const keras_arguments *arguments = &call->arguments;
    size_t count = arguments->tensors.count;
    mr_symbol **operands = stored_symbols(stored, call, arguments->tensors);
    mr_symbol **given = operands ? stored_symbols(stored, call, arguments->masks) : NULL;
    call_mask *masks = arena_allocate(&stored->reader->memory, count + 1, sizeof *masks);
    if (!given || !masks)
        return NULL;
    for (size_t i = count; i < arguments->masks.count; i++)
        if (given[i])
            keras_unsupported(stored->reader, call->owner->name, "it is given more masks than inputs");
    for (size_t i = 0; i < count; i++)
        masks[i] = i < arguments->masks.count && given[i] ? given_mask(stored, operands[i], given[i])
                                                          : current_mask(stored, operands[i]);
    if (count)
        count = apply_exceptions(stored, call, operands, given[0], masks);
    /* Keras 3 overrides a stored mode with the model's. */
    mr_optional training = stored->reader->generation == KERAS2 ? arguments->training : (mr_optional){0};
    mr_symbol *result = layer_connect_masked(call->owner->part.layer, operands, count, training, masks);
    if (result) {
        formula_of_mask(&stored->formulas, result);
        note_changes(stored, call, result, given);
    }
    return result;
}

void stored_check_output(stored_graph *stored, mr_symbol *output)
{
    call_mask mask = current_mask(stored, output);
    if (formula_of_operand(&stored->formulas, output, mask).hash !=
        formula_of_mask(&stored->formulas, output).hash)
        keras_unsupported(
            stored->reader, output->call->layer->name,
            "it is an output, and a later call replaces its mask; put a Rescaling(1) between them");
}
