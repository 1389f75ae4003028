/* The entries of a model's layers, with what older configurations leave out. */
#include "formats/keras/read/reader.h"

bool keras_is_sequential(const json_t *entry)
{
    return text_equal(keras_class_name(entry), "Sequential");
}

bool keras_is_model(const json_t *entry)
{
    const char *class_name = keras_class_name(entry);
    return text_is_among(class_name, MR_NAMES("Sequential", "Functional", "Model")) &&
           !keras_is_foreign(entry);
}

const json_t *keras_listed_layers(const json_t *model)
{
    const json_t *config = keras_get(model, "config");
    return json_is_array(config) ? config : keras_get(config, "layers");
}

/* The configuration of the first layer that is not itself a model. */
static const json_t *first_config(const json_t *entry)
{
    while (keras_is_model(entry))
        entry = json_array_get(keras_listed_layers(entry), 0);
    return keras_get(entry, "config");
}

json_t *keras_complete_layers(arena *memory, const json_t *model)
{
    json_t *layers = json_copy((json_t *)keras_listed_layers(model));
    const json_t *first = json_array_get(layers, 0);
    if (!keras_is_sequential(model) || text_equal(keras_class_name(first), "InputLayer"))
        return layers;
    const json_t *shape = keras_get(first_config(model), "batch_input_shape");
    const char *dtype = shape ? json_string_at(first_config(model), "dtype") : NULL;
    shape = shape ? shape : keras_get(keras_get(model, "config"), "build_input_shape");
    shape = shape ? shape : keras_get(keras_get(model, "build_config"), "input_shape");
    const char *stem = json_string_at(keras_get(first, "config"), "name");
    json_t *input = json_pack("{ss s{ss sO? ss?}}", "class_name", "InputLayer", "config", "name",
                              arena_format(memory, "%s_input", stem ? stem : "sequential"), "batch_shape",
                              shape, "dtype", dtype);
    if (json_array_insert_new(layers, 0, input) == 0)
        return layers;
    json_decref(layers);
    return NULL;
}
