/* One layer's configuration, as the target Keras spells it. */
#include "formats/keras/write/writer.h"

#include "core/model/options/option_kinds.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static bool is_allowed(const keras_writer *writer, char letter, bool is_first)
{
    if (writer->generation == KERAS3)
        return letter != '/';
    return (isascii(letter) && isalnum(letter)) || (!is_first && strchr("_.-/", letter));
}

static bool has_stem(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    return strncmp(name, stem, length) == 0 && (!name[length] || fnmatch("_[0-9]*", name + length, 0) == 0);
}

/* For the operators that Keras 3 adds on loading, to compute masks. */
static bool is_reserved(const keras_writer *writer, const char *name)
{
    bool reserved = writer->reserves_concatenate && has_stem(name, "concatenate");
    for (const char *const *stem =
             MR_NAMES("not_equal", "any", "logical_or", "expand_dims", "zeros_like", "ones_like");
         writer->generation == KERAS3 && writer->has_masks && *stem; stem++)
        reserved |= has_stem(name, *stem);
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
            layer->trainable || !KERAS_DIFFERS(writer, layer, penalizes_frozen_weights))
            continue;
        if (layer->conventions->penalizes_frozen_weights)
            keras_warn(writer, layer,
                       "Keras 3 leaves a frozen layer's regularizers out of the loss that it reports");
        else
            config = json_with(config, row->key, json_null());
    }
    if (layer_penalizes_activity(layer) &&
        layer->type->keras.ignores_activity_in == (option_generation)writer->generation)
        keras_warn(writer, layer, "this Keras ignores its activity_regularizer, so the loss will differ");
    const option_codec *codec = option_codec_of(OPTION_REGULARIZER);
    return codec->is_unset(&layer->activity_regularizer)
               ? config
               : json_with(config, "activity_regularizer", codec->write(&layer->activity_regularizer));
}

static bool exceeds_one(const json_t *config, const char *key)
{
    const json_t *pair = json_object_get(config, key);
    return json_integer_value(pair) > 1 || json_integer_value(json_array_get(pair, 0)) > 1 ||
           json_integer_value(json_array_get(pair, 1)) > 1;
}

/* Refuses what only Keras 3's image layers can do. */
static void check_image_options(keras_writer *writer, const mr_layer *layer, const json_t *config)
{
    json_t *all = layer_to_json(layer);
    if (!json_object_get(config, "antialias") && json_is_true(json_object_get(all, "antialias")))
        keras_refuse(writer, layer, "Keras 2 resizes without antialiasing");
    if (!json_object_get(config, "data_format") &&
        text_equal(json_string_at(all, "data_format"), "channels_first"))
        keras_refuse(writer, layer, "Keras 2 has it only for channels_last");
    if (!json_object_get(config, "value_range") && json_object_get(all, "value_range") &&
        (json_number_value(json_array_get(json_object_get(all, "value_range"), 0)) != 0))
        keras_warn(writer, layer, "Keras 2 clips its results to 0 to 255, so further training will differ");
    json_decref(all);
}

static json_t *built_in_config(keras_writer *writer, keras_export *file)
{
    const mr_layer *layer = file->layer;
    json_t *config = options_to_keras(layer->type->options, layer->options, file->generation);
    for (const char *const *key = MR_NAMES("activation", "recurrent_activation"); *key; key++) {
        const char *known = keras2_activation(json_string_value(json_object_get(config, *key)));
        if (known && writer->generation == KERAS2)
            config = json_with(config, *key, json_string(known));
    }
    if (writer->generation == KERAS3 && exceeds_one(config, "strides") &&
        exceeds_one(config, "dilation_rate"))
        keras_refuse(writer, layer, "Keras 3 cannot load a convolution with both strides and dilation");
    if (layer->type->keras.export_config)
        config = layer->type->keras.export_config(config, file);
    if (layer->type->keras.is_unknown)
        file->refusal = "Keras has no such layer";
    if (file->refusal)
        keras_refuse(writer, layer, file->refusal);
    check_image_options(writer, layer, config);
    return json_with(config, "dtype", json_string(layer->policy ? layer->policy->name : "float32"));
}

json_t *keras_write_layer(keras_writer *writer, const mr_layer *layer, shape_list inputs)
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
    keras_export file = {layer,
                         inputs.items,
                         inputs.count,
                         (option_generation)writer->generation,
                         keras_conventions(writer->generation),
                         .class_name = class_name};
    json_t *config = is_custom ? layer_to_json(layer) : built_in_config(writer, &file);
    config = json_with(config, "name", name);
    if (layer->weights.count || layer->children.count) /* some of the others refuse the key */
        config = json_with(config, "trainable", json_boolean(layer->trainable));
    bool is_of_keras = !is_custom || text_equal(class_name, "Lambda");
    return keras_object(writer, is_of_keras ? "keras.layers" : NULL, file.class_name,
                        with_regularizers(writer, layer, config));
}
