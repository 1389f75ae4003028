/* Operation layers, as Keras 3's operations and Keras 2's operator layers. */
#include "formats/keras/write/writer.h"

#include "core/layers/operation/operation.h"
#include "core/model/options/option_kinds.h"
#include "formats/keras/operators.h"

#include <math.h>
#include <string.h>

mr_dtype keras_dtype_of(const mr_symbol *symbol)
{
    for (; keras_is_operation(symbol->call->layer); symbol = symbol->call->inputs[0]) {
        const mr_operation_options *options = symbol->call->layer->options;
        mr_dtype dtype = MR_FLOAT32;
        if (options->dtype && dtype_from_name(options->dtype, &dtype))
            return dtype;
        if (text_is_among(options->function, MR_NAMES("less", "less_equal", "greater", "greater_equal",
                                                      "equal", "not_equal", "any", "all")) ||
            strstr(options->function, "logical_"))
            return MR_BOOL;
        if (text_is_among(options->function, MR_NAMES("argmax", "divide", "where")))
            return text_equal(options->function, "argmax") ? MR_INT64 : MR_FLOAT32;
    }
    return mr_symbol_describe(symbol).dtype;
}

static const keras_operator *find_operator(keras_writer *writer, const mr_layer *layer)
{
    const char *function = ((const mr_operation_options *)layer->options)->function;
    const keras_operator *row = keras_operators;
    while (row->function && !text_equal(row->function, function))
        row++;
    mr_shape axes = ((const mr_operation_options *)layer->options)->axes;
    if (writer->generation == KERAS2 && axes.rank == 1 && axes.dims[0] == MR_ALL_AXES &&
        strstr(function, "softmax"))
        keras_refuse(writer, layer, "Keras 2 has no softmax over all the axes");
    else if (keras_spelling_of(row, writer->generation)->names[0])
        return row;
    if (!row->function)
        error_set(writer->memory.error, MR_UNSUPPORTED,
                  "layer \"%s\": Keras has no operation %s; use mr_activation", layer->name, function);
    keras_refuse(writer, layer,
                 arena_format(&writer->memory, "this Keras cannot store the operation %s", function));
    return NULL;
}

static json_t *write_axes(const keras_writer *writer, const keras_operator *row, mr_shape axes)
{
    const char *key = keras_spelling_of(row, writer->generation)->axes_key;
    bool needs_list = writer->generation == KERAS2 && text_equal(row->function, "flip");
    if (axes.rank == 1 && text_equal(key, "axis") && !needs_list)
        return axes.dims[0] == MR_ALL_AXES ? json_null() : json_integer(axes.dims[0]);
    if (text_equal(row->function, "broadcast_to"))
        return option_codec_of(OPTION_OPEN_SHAPE)->write(&axes);
    if (!text_equal(row->function, "pad"))
        return option_codec_of(OPTION_SHAPE)->write(&axes);
    json_t *pairs = json_array();
    for (int i = 0; i < axes.rank; i += 2)
        pairs =
            json_appended(pairs, json_pack("[II]", (json_int_t)axes.dims[i], (json_int_t)axes.dims[i + 1]));
    return pairs;
}

static json_t *write_settings(const keras_writer *writer, const keras_operator *row,
                              const mr_operation_options *options)
{
    const operator_spelling *spelling = keras_spelling_of(row, writer->generation);
    json_t *settings = json_object();
    mr_shape axes = options->axes;
    if (!axes.rank && text_is_among(row->function, MR_NAMES("argmax", "concatenate")))
        axes = MR_SHAPE(text_equal(row->function, "argmax") ? -1 : 0);
    if (!axes.rank && text_equal(row->function, "normalize")) /* Keras 3 would take the last */
        axes = MR_SHAPE(MR_ALL_AXES);
    if (spelling->axes_key && axes.rank)
        settings = json_with(settings, spelling->axes_key, write_axes(writer, row, axes));
    if (spelling->parts_key)
        settings = json_with(settings, spelling->parts_key, json_integer(options->parts));
    if (options->keepdims)
        settings = json_with(settings, "keepdims", json_true());
    if (text_equal(row->function, "einsum"))
        settings = json_with(settings, "subscripts", json_string(options->equation));
    if (options->dtype)
        settings = json_with(settings, "dtype", json_string(options->dtype));
    if (text_equal(row->function, "gelu")) /* Keras 3 would otherwise approximate */
        settings = json_with(settings, "approximate", json_false());
    return row->flag ? json_with(settings, row->flag, json_true()) : settings;
}

/* With null for each input. */
static json_t *operands_of(keras_writer *writer, const mr_operation_options *options, size_t input_count)
{
    if (options->operands)
        return operands_to_json(&writer->memory, options->operands);
    json_t *list = json_array();
    for (size_t i = 0; i < input_count; i++)
        list = json_appended(list, json_null());
    return list;
}

json_t *keras_write_operator(keras_writer *writer, const mr_layer *layer)
{
    const mr_operation_options *options = layer->options;
    const keras_operator *row = find_operator(writer, layer);
    if (!row)
        return NULL;
    const char *name = keras_name(writer, layer->name);
    if (writer->generation == KERAS2)
        return keras_object(writer, NULL, options->index ? "SlicingOpLambda" : "TFOpLambda",
                            json_pack("{ss ss}", "name", name, "function", row->keras2.names[0]));
    json_t *config = json_with(write_settings(writer, row, options), "name", json_string(name));
    json_t *operands = operands_of(writer, options, 0);
    for (size_t i = 0; i < 2 && row->keras3.operand_keys[i]; i++) {
        json_t *value = json_array_get(operands, i + 1);
        if (!json_is_number(value))
            keras_refuse(writer, layer, "Keras 3 takes only a number for each of its further operands");
        config = json_with(config, row->keras3.operand_keys[i], json_incref(value));
    }
    json_decref(operands);
    const char *dot = strchr(row->keras3.names[0], '.');
    const char *module = arena_format(&writer->memory, "keras.src.ops.%.*s",
                                      (int)(dot - row->keras3.names[0]), row->keras3.names[0]);
    return keras_object(writer, module, dot + 1, config);
}

static json_t *write_term(const keras_writer *writer, index_term term)
{
    const option_codec *codec = option_codec_of(OPTION_INDEX);
    if (term.kind == TERM_ELLIPSIS)
        return json_pack("{ss s{}}", "class_name", "__ellipsis__", "config");
    if (term.kind != TERM_SLICE)
        return codec->write(&term.start);
    json_t *slice = json_pack("{so so so}", "start", codec->write(&term.start), "stop",
                              codec->write(&term.stop), "step", codec->write(&term.step));
    return writer->generation == KERAS2 ? slice
                                        : json_pack("{ss so}", "class_name", "__slice__", "config", slice);
}

static json_t *write_index(const keras_writer *writer, const char *index)
{
    index_terms terms;
    json_t *list = index_parse(index, &terms) ? json_array() : NULL;
    for (int i = 0; list && i < terms.count; i++)
        list = json_appended(list, write_term(writer, terms.items[i]));
    return list;
}

/* TensorFlow takes no 1.0 beside whole numbers. */
static json_t *write_constant(const keras_writer *writer, json_t *value, mr_dtype beside)
{
    double number = json_number_value(value);
    if (writer->generation == KERAS2 && json_is_number(value) && !dtype_is_float(beside) &&
        beside != MR_BOOL && number == floor(number) && fabs(number) <= INT32_MAX)
        return json_integer((json_int_t)number);
    if (writer->generation == KERAS2 || !json_is_array(value))
        return json_incref(value);
    return json_pack("{ss s{sO ss}}", "class_name", "__numpy__", "config", "value", value, "dtype",
                     "float32");
}

/* Takes over `values`. The first is an entry that holds the others, or a list of such entries. */
static json_t *keras2_call(const keras_writer *writer, const keras_operator *row,
                           const mr_operation_options *options, json_t *values, bool starts_with_constant)
{
    json_t *keywords = write_settings(writer, row, options);
    for (int i = 1; i < row->operand_count; i++)
        keywords = json_with(keywords, row->keras2.operand_keys[i - 1],
                             json_incref(json_array_get(values, (size_t)i)));
    if (options->index)
        keywords = json_with(keywords, "slice_spec", write_index(writer, options->index));
    json_t *entries = json_array();
    for (size_t i = 0; i < (row->operand_count ? 1 : json_array_size(values)); i++) {
        json_t *value = json_array_get(values, i);
        json_t *entry =
            starts_with_constant ? json_pack("[siO]", "_CONSTANT_VALUE", -1, value) : json_copy(value);
        entries = json_appended(entries, json_appended(entry, json_incref(keywords)));
    }
    json_decref(keywords);
    json_decref(values);
    return row->operand_count ? entries : json_pack("[o]", entries);
}

static json_t *keras3_call(const keras_writer *writer, const keras_operator *row,
                           const mr_operation_options *options, json_t *values)
{
    while (row->keras3.operand_keys[0] && json_array_size(values) > 1)
        json_array_remove(values, 1);
    if (options->index)
        values = json_appended(values, write_index(writer, options->index));
    return json_pack(row->operand_count ? "{so s{}}" : "{s[o] s{}}", "args", values, "kwargs");
}

json_t *keras_operator_call(keras_writer *writer, const layer_call *call)
{
    const mr_operation_options *options = call->layer->options;
    const keras_operator *row = find_operator(writer, call->layer);
    if (!row || (!row->operand_count && options->operands &&
                 !keras_refuse(writer, call->layer, "Keras cannot join constants to tensors")))
        return NULL;
    json_t *operands = operands_of(writer, options, call->input_count);
    json_t *values = operands ? json_array() : NULL;
    for (size_t i = 0, input = 0; i < json_array_size(operands); i++) {
        json_t *given = json_array_get(operands, i);
        values = json_appended(values, json_is_null(given)
                                           ? keras_tensor(writer, call->inputs[input++])
                                           : write_constant(writer, given, keras_dtype_of(call->inputs[0])));
    }
    bool starts_with_constant = !json_is_null(json_array_get(operands, 0));
    json_decref(operands);
    return writer->generation == KERAS2 ? keras2_call(writer, row, options, values, starts_with_constant)
                                        : keras3_call(writer, row, options, values);
}
