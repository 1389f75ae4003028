/* Making one layer from its entry in a Keras configuration. */
#include "formats/keras/read/reader.h"

#include "core/applications/own_layers.h"
#include "core/context/context.h"
#include "core/layers/recurrent/wrappers.h"
#include "core/layers/registry.h"
#include "core/model/options/option_kinds.h"

#include <millrace/layers.h>

#include <stdio.h>
#include <string.h>

/* What every layer may have, which its own table leaves to us. */
#define COMMON_KEYS "trainable", "dtype", "activity_regularizer", "batch_input_shape", "batch_shape"

void keras_unsupported(keras_reader *reader, const char *layer_name, const char *format, ...)
{
    char problem[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    /* A network repeats its blocks, and one mention of each problem leaves room for the others. */
    if (reader->unsupported.length < sizeof reader->mr->error.message &&
        !strstr(text_string(&reader->unsupported), problem))
        text_append(&reader->unsupported, "\n  layer \"%.80s\": %s", layer_name ? layer_name : "", problem);
}

static mr_layer *registered_layer(keras_reader *reader, const keras_part *part, const json_t *config)
{
    mr_layer *layer = layer_from_registration(reader->mr, part->class_name, config,
                                              application_layer_find(part->class_name, config));
    if (layer || !object_ready(reader->mr))
        return layer;
    const layer_type *namesake = layer_type_find(part->class_name);
    if (text_equal(part->class_name, "Lambda"))
        keras_unsupported(reader, part->name,
                          "a Lambda layer holds Python code, which is never run; replace it with built-in "
                          "layers, or register C code for \"%.80s\" with mr_register_layer",
                          part->name ? part->name : "");
    else
        keras_unsupported(
            reader, part->name, "the class %.80s is %s; a C program can supply it with mr_register_layer",
            part->class_name,
            namesake && !namesake->keras.is_unknown ? "not Keras's but the program's own" : "not built in");
    return NULL;
}

mr_layer *keras_checked(keras_reader *reader, const char *name, mr_layer *layer)
{
    error_state *error = reader->memory.error;
    if (error->code == MR_UNSUPPORTED) {
        error_state cause = *error;
        error_clear(error);
        keras_unsupported(reader, name, "%s", cause.message);
    }
    return layer;
}

static const char *dtype_of(const json_t *config)
{
    const json_t *dtype = json_object_get(config, "dtype");
    return json_is_string(dtype) ? json_string_value(dtype)
                                 : json_string_at(keras_get(dtype, "config"), "name");
}

static mr_layer *input_layer(keras_reader *reader, const char *name, const json_t *config)
{
    for (const char *const *key = MR_NAMES("sparse", "ragged", "optional"); *key; key++)
        if (json_is_true(json_object_get(config, *key)))
            keras_unsupported(reader, name, "an input cannot be %s", *key);
    const json_t *batch_shape = keras_get(config, "batch_shape");
    batch_shape = batch_shape ? batch_shape : keras_get(config, "batch_input_shape");
    if (!json_array_size(batch_shape)) {
        keras_unsupported(reader, name,
                          "the shape of this input is not stored; build the model before saving it");
        return NULL;
    }
    json_t *shape = json_copy((json_t *)batch_shape);
    json_array_remove(shape, 0);
    mr_dtype dtype = MR_FLOAT32;
    if (dtype_of(config))
        dtype_from_name(dtype_of(config), &dtype);
    json_t *options = json_pack("{so ss? sb ss?}", "shape", shape, "dtype", dtype_of(config), "casts",
                                !dtype_is_float(dtype), "name", name);
    if (!options)
        error_out_of_memory(reader->memory.error);
    mr_layer *layer = layer_from_json(reader->mr, &input_layer_type, options, NULL);
    json_decref(options);
    return keras_checked(reader, name, layer);
}

static const precision_policy *read_policy(keras_reader *reader, const char *name, const json_t *config)
{
    const char *dtype = dtype_of(config);
    if (!dtype)
        return NULL;
    if (strstr(dtype, "_from_") || json_object_get(keras_get(keras_get(config, "dtype"), "config"), "mode")) {
        keras_unsupported(reader, name, "it is quantized (%.40s); save the model before quantizing it",
                          dtype);
    } else if (text_equal(dtype, "float64") && !reader->warned_of_precision) {
        reader->warned_of_precision = true;
        mr_log(
            reader->mr, MR_LOG_WARNING,
            "%s: this model computes in float64; Millrace computes in float32, so the rounding will differ",
            reader->path);
    }
    return precision_policy_find(dtype);
}

/* With a whole or boolean dtype, a layer may cast its input. */
static void check_dtype(keras_reader *reader, const mr_layer *layer, const char *name)
{
    const keras_traits *traits = &layer->type->keras;
    mr_dtype dtype = MR_FLOAT32;
    if (name && dtype_from_name(name, &dtype) && !dtype_is_float(dtype) &&
        layer->type != &custom_layer_type &&
        (reader->generation == KERAS2 ? traits->casts_in_keras2 : !traits->rearranges))
        keras_unsupported(reader, layer->name,
                          "it computes in %s; give it a floating dtype, and cast its input", name);
}

static void read_common(keras_reader *reader, const json_t *config, mr_layer *layer)
{
    layer->trainable = !json_is_false(json_object_get(config, "trainable"));
    layer->conventions = keras_conventions(reader->generation);
    const json_t *activity = keras_get(config, "activity_regularizer");
    const option_codec *codec = option_codec_of(OPTION_REGULARIZER);
    if (activity && !codec->read(&reader->memory, activity, &layer->activity_regularizer))
        keras_unsupported(reader, layer->name, "activity_regularizer must be %s", codec->expected);
    if (layer->type != &input_layer_type && !layer->nested) {
        layer->policy = read_policy(reader, layer->name, config);
        check_dtype(reader, layer, dtype_of(config));
    }
    if (layer->type->wraps && !layer->trainable)
        layer_set_trainable(layer, false);
    if (reader->generation == KERAS3 && !reader->keeps_every_mask)
        layer_take_steps_apart(layer);
}

/* Changes `config` in place. */
static bool import_config(const keras_reader *reader, const layer_type *type, json_t *config)
{
    if (!type->keras.import_config || !json_is_object(config))
        return true;
    json_t *imported = type->keras.import_config(json_incref(config), (option_generation)reader->generation);
    json_decref(imported);
    return imported != NULL;
}

static mr_layer *make_wrapper(keras_reader *reader, const layer_type *type, const json_t *config, int depth,
                              const char *name)
{
    const char *const *others = MR_NAMES(COMMON_KEYS, type->wraps[0], type->wraps[1]);
    mr_layer *wrapper = keras_checked(reader, name, layer_from_json(reader->mr, type, config, others));
    if (depth > MOST_NESTING)
        error_set(reader->memory.error, MR_UNSUPPORTED, "layers are nested more than %d deep", MOST_NESTING);
    for (size_t i = 0; wrapper && object_ready(wrapper) && type->wraps[i]; i++) {
        const json_t *entry = json_object_get(config, type->wraps[i]);
        keras_part inner = {0};
        if (i && !json_is_object(entry))
            inner.layer = layer_going_backward(wrapper->children.items[0]);
        else
            keras_read_layer(reader, entry, depth + 1, &inner);
        wrapper = inner.layer ? layer_wrap(wrapper, inner.layer) : NULL;
    }
    return wrapper;
}

/* ActivityRegularization is a layer that does nothing, with a penalty. */
static mr_layer *penalty_layer(keras_reader *reader, const char *name, const json_t *config)
{
    mr_layer *layer = mr_activation(reader->mr, "linear", .name = name);
    if (layer)
        layer->activity_regularizer = (mr_regularizer){json_number_value(json_object_get(config, "l1")),
                                                       json_number_value(json_object_get(config, "l2"))};
    return layer;
}

static mr_layer *make_layer(keras_reader *reader, const json_t *entry, int depth, keras_part *part)
{
    const json_t *config = json_object_get(entry, "config");
    if (keras_is_model(entry)) {
        const char *name = part->name;
        mr_model *model = keras_read_model(reader, entry, depth + 1, part);
        part->name = name;
        return mr_model_as_layer(model, name);
    }
    if (text_equal(part->class_name, "ActivityRegularization") && !keras_is_foreign(entry) &&
        json_is_number(json_object_get(config, "l1")) && json_is_number(json_object_get(config, "l2")))
        return penalty_layer(reader, part->name, config);
    const layer_type *type = keras_layer_type(reader, entry);
    if (type == &input_layer_type)
        return input_layer(reader, part->name, config);
    if (!type)
        return registered_layer(reader, part, config);
    keras_check_origins(reader, part->name, config);
    if (!import_config(reader, type, (json_t *)config))
        error_out_of_memory(reader->memory.error);
    return type->wraps ? make_wrapper(reader, type, config, depth, part->name)
                       : keras_checked(reader, part->name,
                                       layer_from_json(reader->mr, type, config, MR_NAMES(COMMON_KEYS)));
}

bool keras_read_layer(keras_reader *reader, const json_t *entry, int depth, keras_part *part)
{
    json_int_t id = json_integer_value(json_object_get(entry, "shared_object_id"));
    for (size_t i = 0; id && i < reader->shared.count; i++) {
        if (reader->shared.items[i].id == id) {
            *part = reader->shared.items[i].part;
            return true;
        }
    }
    const json_t *config = json_object_get(entry, "config");
    const char *name = json_string_at(config, "name");
    *part = (keras_part){.name = name ? name : json_string_at(entry, "name"),
                         .class_name = keras_class_name(entry)};
    part->layer = make_layer(reader, entry, depth, part);
    if (part->layer)
        read_common(reader, config, part->layer);
    return object_ready(reader->mr) &&
           (!id || LIST_PUSH(&reader->memory, &reader->shared, (shared_layer){id, *part}));
}

mr_layer *keras_split_activation(keras_reader *reader, const json_t *entry, bool is_output)
{
    json_t *config = json_object_get(entry, "config");
    json_t *activation = json_object_get(config, "activation");
    json_t *inner = json_object_get(activation, "config");
    const char *name = json_string_at(config, "name");
    if (!name || !keras_layer_type(reader, entry) || !keras_layer_type(reader, activation) ||
        !json_is_object(inner) || json_object_get(config, "recurrent_initializer"))
        return NULL;
    json_t *other_name = json_sprintf("%s_%s", name, is_output ? "linear" : "activation");
    json_t *penalty = json_object_get(config, "activity_regularizer");
    json_object_del(activation, "shared_object_id");
    bool moved =
        json_object_set_new(inner, "name", is_output ? json_string(name) : json_incref(other_name)) == 0 &&
        (!is_output || json_object_set(config, "name", other_name) == 0) &&
        (!penalty || json_object_set(inner, "activity_regularizer", penalty) == 0);
    json_decref(other_name);
    keras_part part = {0};
    if (moved)
        keras_read_layer(reader, activation, 0, &part);
    else
        error_out_of_memory(reader->memory.error);
    json_object_del(config, "activity_regularizer");
    json_object_set_new(config, "activation", json_string("linear"));
    return part.layer;
}
