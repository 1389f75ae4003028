/* A model's configuration: its layers, and how their calls are joined. */
#include "formats/keras/write/writer.h"

#include "core/layers/recurrent/wrappers.h"
#include "core/model/options/option_kinds.h"

#include <stdio.h>

typedef struct graph_writer {
    keras_writer *writer;
    json_t *seen; /* the entries of layers with weights, by address */
    size_t shared_count;
} graph_writer;

/* A call's mark is its number among those of its layer. A nested model's own making counts as its call 0,
 * except where Keras 3 leaves that out. */
static json_t *reference_to(keras_writer *writer, const mr_symbol *symbol, bool is_end)
{
    const mr_layer *layer = symbol->call->layer;
    bool counts_making =
        layer->nested && (writer->generation == KERAS2 || (is_end && !layer->nested->sequential));
    return json_pack("[sII]", keras_name(writer, layer->name), (json_int_t)symbol->call->mark + counts_making,
                     (json_int_t)symbol->index);
}

json_t *keras_tensor(keras_writer *writer, const mr_symbol *symbol)
{
    json_t *reference = reference_to(writer, symbol, false);
    if (writer->generation == KERAS2)
        return reference;
    mr_array described = mr_symbol_describe(symbol);
    json_t *shape =
        described.shape.rank ? option_codec_of(OPTION_OPEN_SHAPE)->write(&described.shape) : json_array();
    return json_pack("{ss s{so ss so}}", "class_name", "__keras_tensor__", "config", "shape", shape, "dtype",
                     mr_dtype_name(described.dtype), "keras_history", reference);
}

static json_t *tensor_list(keras_writer *writer, mr_symbol *const *symbols, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_appended(list, keras_tensor(writer, symbols[i]));
    return list;
}

/* Keras meets the inputs in our order only if Keras 3 gets all but the mask by position, and Keras 2 all but
 * the first by keyword. That order decides which layer gets which weights. */
static json_t *with_attention(keras_writer *writer, const layer_call *call, json_t *keywords,
                              size_t *positional)
{
    size_t unmasked = call->operand_count - layer_flag(call->layer, "has_attention_mask");
    *positional = writer->generation == KERAS2 ? 1 : unmasked;
    for (size_t i = *positional; i < call->operand_count; i++) {
        const char *key = i == unmasked ? "attention_mask" : i == 1 ? "value" : "key";
        keywords = json_with(keywords, key, keras_tensor(writer, call->inputs[i]));
    }
    for (const char *const *key = MR_NAMES("use_causal_mask", "return_attention_scores"); *key; key++)
        if (layer_flag(call->layer, *key))
            keywords = json_with(keywords, *key, json_true());
    return keywords;
}

static json_t *write_call(keras_writer *writer, const layer_call *call)
{
    if (keras_is_operation(call->layer))
        return keras_operator_call(writer, call);
    json_t *keywords =
        call->training.set ? json_pack("{sb}", "training", call->training.value != 0) : json_object();
    size_t positional = call->operand_count;
    bool is_attention = call->layer->type->keras.attends;
    if (is_attention) {
        keywords = with_attention(writer, call, keywords, &positional);
    } else if (writer->generation == KERAS3 && positional > 1 && call->layer->type->is_recurrent) {
        keywords =
            json_with(keywords, "initial_state", tensor_list(writer, call->inputs + 1, positional - 1));
        positional = 1;
    } else if (positional > 1 && call->layer->type->keras.takes_mask_as_input) {
        keywords = json_with(keywords, "mask", keras_tensor(writer, call->inputs[--positional]));
    }
    if (call->masks[0].symbol) /* keras_translate leaves no other */
        keywords = json_with(keywords, is_attention ? "query_mask" : "mask",
                             keras_tensor(writer, call->masks[0].symbol));
    json_t *tensors = tensor_list(writer, call->inputs, positional);
    if (writer->generation == KERAS3)
        return json_pack(positional > 1 && !is_attention ? "{s[o] so}" : "{so so}", "args", tensors, "kwargs",
                         keywords);
    json_t *node = tensors ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(tensors); i++)
        node =
            json_appended(node, json_appended(json_copy(json_array_get(tensors, i)), json_incref(keywords)));
    json_decref(tensors);
    json_decref(keywords);
    return node;
}

static void warn_of_differences(keras_writer *writer, const layer_call *call)
{
    const mr_layer *layer = call->layer;
    if (writer->generation == KERAS3 && call->training.set && call->training.value != 0)
        keras_refuse(writer, layer, "Keras 3 ignores a stored training=True when it predicts");
    else if (writer->generation == KERAS3 && call->training.set)
        keras_warn(writer, layer, "Keras 3 ignores a stored training=False, so further training will differ");
    if (layer->type->applies_to_steps && layer_takes_steps_apart(layer) != (writer->generation == KERAS3) &&
        (layer_holds(layer->children.items[0], layer_penalizes_activity) ||
         layer_holds(layer, layer_takes_statistics)))
        keras_warn(writer, layer,
                   "only Keras 3 takes the steps one by one, so statistics and penalties inside will differ");
    if (!call->input_count)
        return;
    if (layer->type->keras.attends && KERAS_DIFFERS(writer, layer, penalizes_attention_output) &&
        layer_penalizes_activity(layer))
        keras_warn(writer, layer,
                   "Keras 2 penalizes its outputs, and Keras 3 its projections, so the loss will differ");
    const symbol_type *input = symbol_type_of(call->inputs[0]);
    if (writer->generation == KERAS3 && layer->conventions->fuses_batch_normalization &&
        layer_takes_statistics(layer) && input->shape.rank >= 4)
        keras_warn(writer, layer,
                   "Keras 3 keeps a biased moving variance, so further training will differ a little");
}

/* For each layer, the list of its calls. */
static json_t *write_calls(keras_writer *writer, const mr_model *model)
{
    json_t *lists = json_array();
    for (size_t i = 0; i < model->layers.count; i++) {
        model->layers.items[i]->mark = i;
        lists = json_appended(lists, json_array());
    }
    for (size_t i = 0; lists && i < model->calls.count; i++) {
        layer_call *call = model->calls.items[i];
        json_t *list = json_array_get(lists, call->layer->mark);
        call->mark = json_array_size(list);
        warn_of_differences(writer, call);
        if (call->input_count && json_array_append_new(list, write_call(writer, call))) {
            json_decref(lists);
            return NULL;
        }
    }
    return lists;
}

static json_t *write_ends(keras_writer *writer, mr_symbol *const *symbols, size_t count,
                          const char *const *keys)
{
    if (count == 1 && !keys && writer->generation == KERAS3)
        return reference_to(writer, symbols[0], true);
    json_t *ends = keys ? json_object() : json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *reference = reference_to(writer, symbols[i], true);
        ends = keys ? json_with(ends, keys[i], reference) : json_appended(ends, reference);
    }
    return ends;
}

/* Marks both entries of a layer that another model has too. */
static json_t *note_sharing(graph_writer *out, const mr_layer *layer, json_t *entry)
{
    char address[32];
    snprintf(address, sizeof address, "%p", (const void *)layer);
    json_t *first = json_object_get(out->seen, address);
    if (!first) {
        out->seen = json_with(out->seen, address, json_incref(entry));
        return entry;
    }
    if (out->writer->generation == KERAS3)
        keras_refuse(out->writer, layer, "Keras 3 cannot load a layer that nested models share");
    json_t *id = json_object_get(first, "shared_object_id");
    id = id ? json_incref(id) : json_integer((json_int_t)++out->shared_count);
    json_object_set(first, "shared_object_id", id);
    return json_with(entry, "shared_object_id", id);
}

static json_t *write_model(graph_writer *out, const mr_model *model, const mr_layer *as_layer);

static shape_list first_inputs(keras_writer *writer, const mr_model *model, const mr_layer *layer)
{
    layer_call *const *call = model->calls.items;
    while ((*call)->layer != layer)
        call++;
    shape_list inputs = {0};
    for (size_t i = 0; i < (*call)->operand_count; i++)
        (void)LIST_PUSH(&writer->memory, &inputs, symbol_type_of((*call)->inputs[i])->shape);
    return inputs;
}

/* It may overwrite the shapes. */
static json_t *write_layer(graph_writer *out, const mr_layer *layer, shape_list inputs)
{
    if (layer->nested)
        return write_model(out, layer->nested, layer);
    if (keras_is_operation(layer))
        return keras_write_operator(out->writer, layer);
    json_t *entry = object_ready(layer) ? keras_write_layer(out->writer, layer, inputs) : NULL;
    if (inputs.count && layer->type->applies_to_steps)
        inputs.items[0] =
            shape_with_first(MR_UNKNOWN, shape_without_first(shape_without_first(inputs.items[0])));
    for (size_t i = 0; entry && layer->type->wraps && i < layer->children.count; i++) {
        const mr_layer *inner = layer->children.items[i];
        if (keras_is_operation(inner))
            error_set(out->writer->memory.error, MR_UNSUPPORTED,
                      "layer \"%s\": Keras cannot wrap an operation; call it on the whole sequence",
                      layer->name);
        json_t *config = json_incref(json_object_get(entry, "config"));
        entry = json_with(entry, "config",
                          json_with(config, layer->type->wraps[i], write_layer(out, inner, inputs)));
    }
    return entry;
}

static json_t *write_entry(graph_writer *out, const mr_layer *layer, const mr_model *model, json_t *calls)
{
    keras_writer *writer = out->writer;
    json_t *entry = write_layer(out, layer, first_inputs(writer, model, layer));
    if (layer->weights.count && writer->written->nesting)
        entry = note_sharing(out, layer, entry);
    if (model->sequential)
        return entry;
    /* An operator's call is one reference, not a list of them. */
    bool is_operator =
        text_is_among(json_string_at(entry, "class_name"), MR_NAMES("TFOpLambda", "SlicingOpLambda"));
    for (size_t i = 0; is_operator && i < json_array_size(calls); i++)
        json_array_set(calls, i, json_array_get(json_array_get(calls, i), 0));
    entry = json_with(entry, "name", json_string(keras_name(writer, layer->name)));
    return json_with(entry, "inbound_nodes", json_incref(calls));
}

/* To Keras, all that is inside a frozen model is frozen. */
static bool is_trainable(const mr_model *model, const mr_layer *as_layer)
{
    bool trainable = !as_layer || as_layer->trainable;
    for (size_t i = 0; i < model->weights.count; i++)
        trainable |= weight_is_trainable(model->weights.items[i].weight);
    return trainable;
}

static void check_names(keras_writer *writer, const mr_model *model)
{
    json_t *taken = json_object();
    for (size_t i = 0; object_ready(model) && i < model->layers.count; i++) {
        const char *name = keras_name(writer, model->layers.items[i]->name);
        if (name && !text_equal(name_take(&writer->memory, taken, name), name))
            error_set(writer->memory.error, MR_UNSUPPORTED,
                      "two layers would be named \"%s\" in this Keras; rename one", name);
    }
    json_decref(taken);
}

static json_t *write_model(graph_writer *out, const mr_model *model, const mr_layer *as_layer)
{
    keras_writer *writer = out->writer;
    check_names(writer, model);
    json_t *config =
        json_pack("{ss}", "name", keras_name(writer, as_layer ? as_layer->name : writer->whole.name));
    if (writer->generation == KERAS3)
        config = json_with(config, "trainable", json_boolean(is_trainable(model, as_layer)));
    json_t *calls = write_calls(writer, model);
    if (!model->sequential) { /* while the marks last: a nested model may share calls with this one */
        const mr_model *keyed = as_layer ? &(mr_model){0} : writer->model;
        config = json_with(config, "input_layers",
                           write_ends(writer, model->inputs.items, model->inputs.count, keyed->input_keys));
        config =
            json_with(config, "output_layers",
                      write_ends(writer, model->outputs.items, model->outputs.count, keyed->output_keys));
    }
    json_t *layers = calls ? json_array() : NULL;
    for (size_t i = 0; layers && i < model->layers.count; i++)
        layers =
            json_appended(layers, write_entry(out, model->layers.items[i], model, json_array_get(calls, i)));
    json_decref(calls);
    config = json_with(config, "layers", layers);
    return model->sequential ? keras_object(writer, "keras", "Sequential", config)
                             : keras_object(writer, "keras.src.models.functional", "Functional", config);
}

json_t *keras_write_model(keras_writer *writer)
{
    graph_writer out = {.writer = writer, .seen = json_object()};
    json_t *model = write_model(&out, writer->written, NULL);
    json_decref(keras_built(writer, out.seen));
    return keras_built(writer, model);
}
