/* Operation: one function of tensors and constants. */
#include "core/layers/operation/operation.h"

#include "core/base/text/json.h"

#include <string.h>

json_t *operands_to_json(arena *memory, const char *operands)
{
    text list = {.memory = memory};
    text_append(&list, "[");
    for (const char *at = operands; *at; at++)
        text_append_bytes(&list, *at == 'x' ? "null" : at, *at == 'x' ? strlen("null") : 1);
    text_append(&list, "]");
    return json_parse(memory->error, text_string(&list), JSON_DECODE_INT_AS_REAL, NULL);
}

const char *operands_from_json(arena *memory, const json_t *list)
{
    text operands = {.memory = memory};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *dumped = json_text(memory, json_array_get(list, i), 0);
        text_append(&operands, "%s%s", i ? ", " : "", !dumped || text_equal(dumped, "null") ? "x" : dumped);
    }
    return text_string(&operands);
}

typedef LIST(double) number_list;

static bool flatten(arena *memory, const json_t *value, mr_shape shape, number_list *values)
{
    if (!shape.rank)
        return json_is_number(value) && LIST_PUSH(memory, values, json_number_value(value));
    bool is_whole = json_array_size(value) == (size_t)shape.dims[0];
    for (size_t i = 0; is_whole && i < json_array_size(value); i++)
        is_whole = flatten(memory, json_array_get(value, i), shape_without_first(shape), values);
    return is_whole;
}

static mr_tensor *constant_of(mr_tensor *beside, const json_t *value)
{
    mr_shape shape = {0};
    for (const json_t *inner = value; json_is_array(inner) && shape.rank < MR_MAX_RANK;
         inner = json_array_get(inner, 0))
        shape.dims[shape.rank++] = (int64_t)json_array_size(inner);
    number_list values = {0};
    return flatten(&beside->graph->memory, value, shape, &values)
               ? op_rounded_constant(beside, shape, values.items)
               : NULL;
}

static bool take_operands(operation_call *call)
{
    const mr_builder *builder = call->builder;
    arena *memory = &builder->pass->graph->memory;
    const char *operands = call->options->operands;
    json_t *list = operands ? operands_to_json(memory, operands) : NULL;
    call->count = operands ? json_array_size(list) : builder->input_count;
    call->operands = arena_allocate(memory, call->count, sizeof *call->operands);
    size_t inputs = 0;
    bool is_sound = call->operands;
    for (size_t i = 0; is_sound && i < call->count; i++) {
        const json_t *given = json_array_get(list, i);
        if (given && !json_is_null(given))
            call->operands[i] = constant_of(builder->inputs[0].tensor, given);
        else if (inputs < builder->input_count)
            call->operands[i] = builder->inputs[inputs++].tensor;
        is_sound = call->operands[i];
    }
    json_decref(list);
    return (is_sound && inputs == builder->input_count) ||
           builder_fail(
               builder,
               "the operands \"%.80s\" must be numbers, lists of them, and an x for each of its %zu inputs",
               operands ? operands : "", builder->input_count);
}

static operation_function find_function(const char *name)
{
    const operation_function *const tables[] = {arithmetic_functions, structure_functions};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const operation_function *row = tables[i]; row->name; row++)
            if (text_equal(row->name, name))
                return *row;
    const named_activation *row = activations;
    while (row->name && !text_equal(row->name, name))
        row++;
    return (operation_function){row->name, .unary = row->function};
}

static bool is_function(const char *name)
{
    return find_function(name).name;
}

/* The name of an option that is given, although the function has no use for it. */
static const char *unexpected_option(const mr_operation_options *given, operation_function function)
{
    if (given->index && !text_equal(function.name, "get_item"))
        return "index";
    if (given->equation && !text_equal(function.name, "einsum"))
        return "equation";
    if (given->dtype && !text_is_among(function.name, MR_NAMES("cast", "zeros_like", "ones_like")))
        return "dtype";
    return given->axes.rank && !function.general ? "axes" : NULL;
}

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)x;
    operation_call given = {.builder = builder, .options = options};
    operation_function function = find_function(given.options->function);
    size_t wanted = function.unary ? 1 : function.binary ? 2 : function.operand_count;
    const char *unexpected = unexpected_option(options, function);
    if (unexpected)
        return builder_fail(builder, "%s takes no %s", function.name, unexpected);
    if (!take_operands(&given))
        return NULL;
    if (wanted && given.count != wanted)
        return builder_fail(builder, "%s takes %zu operands, not %zu", function.name, wanted, given.count);
    if (function.binary)
        return function.binary(given.operands[0], given.operands[1]);
    if (function.unary)
        return function.unary(given.operands[0]);
    return function.general ? function.general(&given) : NULL;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_operation_options)},
    {OPTION(mr_operation_options, function, OPTION_NAME), .accepts = is_function,
     .expected = "one of the operations in docs/layers.md"},
    {OPTION(mr_operation_options, operands, OPTION_NAME), .fallback = "null"},
    {OPTION(mr_operation_options, axes, OPTION_SHAPE), .fallback = "null"},
    {OPTION(mr_operation_options, keepdims, OPTION_FLAG)},
    {OPTION(mr_operation_options, parts, OPTION_INT), .fallback = "null", .range = RANGE_NOT_NEGATIVE},
    {OPTION(mr_operation_options, index, OPTION_NAME), .fallback = "null"},
    {OPTION(mr_operation_options, equation, OPTION_NAME), .fallback = "null"},
    {OPTION(mr_operation_options, dtype, OPTION_NAME), .fallback = "null"},
    {0},
};

const layer_type operation_type = {"Operation", table, sizeof(mr_operation_options), .many_inputs = true,
                                   .call = call};

LAYER_CONSTRUCTOR(operation)
