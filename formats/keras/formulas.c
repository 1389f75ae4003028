/* What each mask is computed from. A layer's mask gets the formula of the operations that Keras 3 spells it
 * with. */
#include "formats/keras/formulas.h"

#include "core/layers/operation/operation.h"
#include "core/layers/recurrent/wrappers.h"

#include <string.h>
#include <xxhash.h>

typedef enum term {
    TERM_OPAQUE,
    TERM_OPAQUE_MASK,
    TERM_DIFFERS,
    TERM_ANY,
    TERM_OR,
    TERM_AND,
    TERM_JOINED,
    TERM_ONES,
    TERM_ZEROS,
} term;

typedef struct call_formulas {
    const layer_call *call;
    formula values, mask; /* of its outputs. A hash of 0 if they are like no others */
} call_formulas;

bool keras_is_operation(const mr_layer *layer)
{
    return layer->type == &operation_type;
}

int keras_axis_of(const mr_layer *layer)
{
    return *(const int *)layer_option(layer, "axis", OPTION_INT);
}

bool keras_is_redundant_cast(const layer_call *call)
{
    const mr_operation_options *options = call->layer->options;
    if (!keras_is_operation(call->layer) || !text_equal(options->function, "cast"))
        return false;
    const mr_layer *source = call->inputs[0]->call->layer;
    mr_dtype dtype = source->policy ? source->policy->compute : mr_symbol_describe(call->inputs[0]).dtype;
    return !keras_is_operation(source) && text_equal(options->dtype, mr_dtype_name(dtype));
}

bool keras_returns_its_input(const mr_layer *layer)
{
    const keras_traits *traits = &layer->type->keras;
    return traits->returns_input ||
           (traits->only_activates && text_equal(layer_named_option(layer, "activation"), "linear"));
}

mr_symbol *keras_same_object(mr_symbol *symbol)
{
    while (keras_returns_its_input(symbol->call->layer))
        symbol = symbol->call->inputs[0];
    return symbol;
}

static formula compose(term kind, uint64_t first, uint64_t second)
{
    const uint64_t parts[] = {kind, first, second};
    return (formula){.hash = XXH3_64bits(parts, sizeof parts) | 1, .is_all = kind == TERM_ONES};
}

static formula spread(formula mask)
{
    mask.is_spread = true;
    return mask;
}

static formula differs_from(formula values, double number)
{
    uint64_t bits = 0;
    if (number != 0)
        memcpy(&bits, &number, sizeof bits);
    return values.is_spread ? (formula){0} : compose(TERM_DIFFERS, values.hash, bits);
}

static formula any_of(formula values)
{
    if (!values.is_spread)
        return compose(TERM_ANY, values.hash, 0);
    values.is_spread = false;
    return values;
}

static formula combined(term kind, formula a, formula b)
{
    if (a.hash == b.hash && (kind != TERM_JOINED || a.is_all))
        return a.origin.symbol ? a : b;
    if (kind != TERM_JOINED && (a.is_all || b.is_all))
        return a.is_all == (kind == TERM_OR) ? a : b;
    return compose(kind, a.hash, b.hash);
}

static bool is_last_axis(const mr_symbol *symbol, int64_t axis)
{
    return axis == -1 || axis == symbol_type_of(symbol)->shape.rank - 1;
}

static formula of_comparison(formula_cache *cache, const layer_call *call, const char *operands)
{
    json_t *list = operands ? operands_to_json(cache->memory, operands) : NULL;
    const json_t *number = json_array_get(list, 1);
    formula result = json_is_number(number)
                         ? differs_from(formula_of_values(cache, call->inputs[0]), json_number_value(number))
                         : (formula){0};
    json_decref(list);
    return result;
}

static formula of_pieces(formula_cache *cache, const layer_call *call, term kind)
{
    formula total = formula_of_values(cache, call->inputs[0]);
    for (size_t i = 1; i < call->operand_count; i++) {
        formula next = formula_of_values(cache, call->inputs[i]);
        if (kind == TERM_OR && next.hash == compose(TERM_ZEROS, 0, 0).hash)
            continue;
        if (next.is_spread != total.is_spread)
            return (formula){0};
        total = combined(kind, total, next);
        total.is_spread = next.is_spread;
    }
    return total;
}

static formula of_operation(formula_cache *cache, const layer_call *call)
{
    const mr_operation_options *options = call->layer->options;
    const char *function = options->function;
    if (text_equal(function, "not_equal"))
        return of_comparison(cache, call, options->operands);
    if (options->operands || options->keepdims)
        return (formula){0};
    formula first = formula_of_values(cache, call->inputs[0]);
    int64_t axis = options->axes.rank == 1 ? options->axes.dims[0] : 0;
    if (text_equal(function, "ones_like") || text_equal(function, "zeros_like"))
        return spread(compose(text_equal(function, "ones_like") ? TERM_ONES : TERM_ZEROS, 0, 0));
    if (text_equal(function, "logical_or"))
        return of_pieces(cache, call, TERM_OR);
    if (text_equal(function, "any") && is_last_axis(call->inputs[0], axis))
        return any_of(first);
    if (!first.is_spread)
        return text_equal(function, "expand_dims") && axis == -1 ? spread(first) : (formula){0};
    if (text_equal(function, "concatenate"))
        return of_pieces(cache, call, is_last_axis(call->inputs[0], axis) ? TERM_OR : TERM_JOINED);
    return text_equal(function, "broadcast_to") ? first : (formula){0};
}

static formula of_merge(formula_cache *cache, const layer_call *call)
{
    const mr_layer *layer = call->layer;
    term kind = layer->conventions->intersects_masks ? TERM_AND : TERM_OR;
    if (layer->type->keras.merges == MERGE_ALONG_AXIS && !is_last_axis(call->inputs[0], keras_axis_of(layer)))
        kind = TERM_JOINED;
    formula total = {0};
    for (size_t i = 0; i < call->operand_count; i++) {
        formula next = formula_of_operand(cache, call->inputs[i], call->masks[i]);
        next = next.hash ? next : compose(TERM_ONES, 0, 0);
        total = i ? combined(kind, total, next) : next;
    }
    return total;
}

static formula of_output_mask(formula_cache *cache, const layer_call *call)
{
    const mr_layer *layer = call->layer;
    padding_rule padding = layer_padding(layer);
    if (padding.kind != PADS_NOTHING) {
        formula differs = differs_from(formula_of_values(cache, call->inputs[0]), padding.value);
        return padding.kind == PADS_VECTORS && differs.hash ? any_of(differs) : differs;
    }
    if (layer->type->keras.merges)
        return of_merge(cache, call);
    bool is_opaque = layer->nested ||
                     (layer_holds(layer, layer_makes_mask) && !layer_takes_steps_apart(layer)) ||
                     (layer->type->keras.takes_mask_as_input && call->operand_count > 1);
    return is_opaque ? (formula){0} : formula_of_operand(cache, call->inputs[0], call->masks[0]);
}

static call_formulas formulas_of(formula_cache *cache, layer_call *call)
{
    if (call->mark < cache->calls.count && cache->calls.items[call->mark].call == call)
        return cache->calls.items[call->mark];
    call_formulas found = {.call = call};
    if (keras_is_operation(call->layer))
        found.values = of_operation(cache, call);
    else if (call->input_count && call->outputs[0].has_mask)
        found.mask = of_output_mask(cache, call);
    if (call->input_count && found.mask.hash && !found.mask.origin.symbol && layer_makes_mask(call->layer))
        found.mask.origin = (call_mask){MASK_BORROWED, symbol_new(call, 0)};
    call->mark = cache->calls.count;
    (void)LIST_PUSH(cache->memory, &cache->calls, found);
    return found;
}

formula formula_of_values(formula_cache *cache, const mr_symbol *symbol)
{
    formula values = formulas_of(cache, symbol->call).values;
    return values.hash ? values : compose(TERM_OPAQUE, symbol->call->mark, symbol->index);
}

formula formula_of_mask(formula_cache *cache, mr_symbol *symbol)
{
    formula mask = formulas_of(cache, symbol->call).mask;
    if (!symbol_type_of(symbol)->has_mask)
        return (formula){0};
    return mask.hash ? mask : compose(TERM_OPAQUE_MASK, symbol->call->mark, symbol->index);
}

formula formula_of_operand(formula_cache *cache, mr_symbol *operand, call_mask mask)
{
    if (mask.source == MASK_NONE)
        return (formula){0};
    if (mask.source != MASK_VALUES)
        return formula_of_mask(cache, mask.source == MASK_BORROWED ? mask.symbol : operand);
    formula values = formula_of_values(cache, mask.symbol);
    return (formula){values.hash, .is_all = values.is_all, .origin = mask};
}

mr_symbol *formula_source(const formula_cache *cache, formula values)
{
    for (size_t i = 0; !values.is_spread && i < cache->calls.count; i++) {
        formula mask = cache->calls.items[i].mask;
        if (mask.hash == values.hash && mask.origin.source == MASK_BORROWED)
            return mask.origin.symbol;
    }
    return NULL;
}
