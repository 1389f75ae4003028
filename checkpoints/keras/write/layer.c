/* One layer's configuration, as the target Keras spells it. */
#include "checkpoints/keras/write/writer.h"

#include "core/model/option_kinds.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static bool is_allowed(const keras_writer *writer, char letter, bool is_first)
{
    if (writer->generation == KERAS3)
        return letter != '/';
    return (isascii(letter) && isalnum(letter)) || (!is_first && strchr("_.-/", letter));
}

static bool is_reserved(const keras_writer *writer, const char *name)
{
    bool reserved = writer->reserves_concatenate &&
                    (text_equal(name, "concatenate") || fnmatch("concatenate_[0-9]*", name, 0) == 0);
    for (size_t i = 0; reserved && i < writer->model->output_names.count; i++)
        reserved = !text_equal(name, writer->model->output_names.items[i]);
    return reserved;
}

const char *keras_name(keras_writer *writer, const char *name)
{
    if (is_reserved(writer, name))
        return arena_format(&writer->memory, "layer_%s", name);
    char *allowed = arena_string(&writer->memory, name);
    for (char *letter = allowed; letter && *letter; letter++)
        if (!is_allowed(writer, *letter, letter == allowed))
            *letter = letter == allowed ? 'x' : '_';
    if (allowed && !text_equal(allowed, name))
        keras_warn(writer, NULL, "some names have characters that this Keras refuses, so those are replaced");
    return allowed;
}

static json_t *input_config(const keras_writer *writer, const input_options *input)
{
    mr_shape shape = shape_with_first(MR_UNKNOWN, input->shape);
    return json_pack("{so ss}", writer->generation == KERAS2 ? "batch_input_shape" : "batch_shape",
                     option_codec_of(OPTION_OPEN_SHAPE)->write(&shape), "dtype", input->dtype);
}

/* A frozen layer's penalties count in Keras 2 and not in Keras 3. */
static json_t *with_regularizers(keras_writer *writer, const mr_layer *layer, json_t *config)
{
    for (const option *row = layer->type->options; row->key; row++) {
        if (row->kind != OPTION_REGULARIZER || !json_is_object(json_object_get(config, row->key)) ||
            layer->trainable || !keras_is_crossing(writer, layer))
            continue;
        if (layer->keras2)
            keras_warn(writer, layer,
                       "Keras 3 leaves a frozen layer's regularizers out of the loss that it reports");
        else
            config = json_with(config, row->key, json_null());
    }
    const option_codec *codec = option_codec_of(OPTION_REGULARIZER);
    return codec->is_unset(&layer->activity_regularizer)
               ? config
               : json_with(config, "activity_regularizer", codec->write(&layer->activity_regularizer));
}

static bool exceeds_one(const json_t *config, const char *key)
{
    const json_t *pair = json_object_get(config, key);
    return json_integer_value(json_array_get(pair, 0)) > 1 || json_integer_value(json_array_get(pair, 1)) > 1;
}

static json_t *built_in_config(keras_writer *writer, const mr_model *model, const mr_layer *layer)
{
    json_t *config =
        options_to_keras(layer->type->options, layer->options, (option_generation)writer->generation);
    for (const char *const *key = MR_NAMES("activation", "recurrent_activation"); *key; key++) {
        const char *known = keras2_activation(json_string_value(json_object_get(config, *key)));
        if (known && writer->generation == KERAS2)
            config = json_with(config, *key, json_string(known));
    }
    /* Only its fused kernel makes Keras 2 keep an unbiased moving variance. */
    if (writer->generation == KERAS2 && !layer->keras2 &&
        text_equal(layer->type->class_name, "BatchNormalization"))
        config = json_with(config, "fused", json_false());
    if (text_equal(layer->type->class_name, "Normalization"))
        config = keras_with_statistics(model, layer, config);
    if (writer->generation == KERAS3 && exceeds_one(config, "strides") &&
        exceeds_one(config, "dilation_rate"))
        keras_refuse(writer, layer, "Keras 3 cannot load a convolution with both strides and dilation");
    return json_with(config, "dtype", json_string("float32"));
}

json_t *keras_write_layer(keras_writer *writer, const mr_model *model, const mr_layer *layer)
{
    json_t *name = json_string(keras_name(writer, layer->name));
    const char *class_name = layer_class_name(layer);
    if (layer->type == &input_layer_type)
        return keras_object(writer, "keras.layers", class_name,
                            json_with(input_config(writer, layer->options), "name", name));
    bool is_custom = layer->type == &custom_layer_type;
    if (is_custom)
        keras_warn(writer, layer,
                   "its code is in this program, so Keras will need its own in custom_objects");
    json_t *config = is_custom ? layer_to_json(layer) : built_in_config(writer, model, layer);
    const char *function = keras2_function(json_string_value(json_object_get(config, "activation")));
    if (function && writer->generation == KERAS2 && !is_custom) {
        json_object_del(config, "activation");
        config = json_with(config, "function", json_string(function));
        class_name = "TFOpLambda";
    }
    if (writer->generation == KERAS2 && !layer->keras2 && !is_custom && text_equal(class_name, "Identity")) {
        config = json_with(config, "activation", json_string("linear"));
        class_name = "Activation"; /* since Keras 2's Identity would end a mask */
    }
    config = json_with(config, "name", name);
    if (layer->weights.count || layer->children.count) /* some of the others refuse the key */
        config = json_with(config, "trainable", json_boolean(layer->trainable));
    bool is_of_keras = !is_custom || text_equal(class_name, "Lambda");
    return keras_object(writer, is_of_keras ? "keras.layers" : NULL, class_name,
                        with_regularizers(writer, layer, config));
}
