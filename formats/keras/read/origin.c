/* Telling Keras's classes and functions from a program's own of the same names.
 *
 * An archive stores each class's module. Elsewhere the evidence is a package before the name, the absence of
 * a key that Keras's class always writes, or a name that no function of that Keras has. */
#include "formats/keras/read/reader.h"

#include "core/layers/operation/operation.h"
#include "core/layers/registry.h"
#include "core/model/options/option_kinds.h"
#include "core/training/metrics/metric.h"

#include <fnmatch.h>

/* Every Keras since 2.0 writes these for each layer that has them, and so does Millrace. */
static const char *const *const constant_keys = MR_NAMES(
    "activation", "alpha", "alpha_initializer", "axis", "center", "cropping", "dropout",
    "embeddings_initializer", "epsilon", "fill_mode", "gamma_initializer", "kernel_initializer", "mask_value",
    "merge_mode", "mode", "normalize", "offset", "padding", "pool_size", "scale", "size", "use_bias");

/* The same for other classes. Millrace leaves some of them out, but also the key `beside`, which any subclass
 * of Keras's writes. */
static const struct {
    const char *class_pattern, *key, *beside;
    bool only_keras2;
} class_keys[] = {
    {"L1", "l1", NULL, false},
    {"L*L2", "l1", NULL, false},
    {"L*2", "l2", NULL, false},
    {"M*Norm", "max_value", NULL, false},
    {"UnitNorm", "axis", NULL, false},
    {"Huber", "delta", "reduction", true},
    {"*Crossentropy", "from_logits", "name", false},
    {"CosineSimilarity", "axis", "reduction", true},
    {"Precision", "thresholds", "dtype", false},
    {"Recall", "thresholds", "dtype", false},
    {"*tives", "thresholds", "dtype", false},
    {"AUC", "num_thresholds", "dtype", false},
    {"BinaryAccuracy", "threshold", "dtype", true},
    {"*TopKCategoricalAccuracy", "k", "dtype", true},
};

/* The names that Keras 2 stores for its activations and for tf.nn's, with the minor version that brought
 * each. */
static const struct {
    const char *const *names;
    long since;
} keras2_activations[] = {
    {MR_NAMES("elu", "exponential", "hard_sigmoid", "leaky_relu", "linear", "log_sigmoid", "log_softmax",
              "relu", "relu6", "selu", "sigmoid", "softmax", "softplus", "softsign", "tanh"),
     0},
    {MR_NAMES("silu", "swish"), 2},
    {MR_NAMES("gelu"), 4},
    {MR_NAMES("mish"), 12},
};

static bool matches(const char *pattern, const char *name)
{
    return name && fnmatch(pattern, name, 0) == 0;
}

static bool is_function(const json_t *stored)
{
    return text_equal(json_string_at(stored, "class_name"), "function");
}

bool keras_is_foreign(const json_t *stored)
{
    if (!json_object_get(stored, "module"))
        return matches("*>*", json_string_at(stored, "class_name"));
    const char *module = json_string_at(stored, "module");
    for (const char *const *pattern =
             MR_NAMES("keras", "keras.*", "tf_keras", "tf_keras.*", "tensorflow.*keras*");
         *pattern; pattern++)
        if (matches(*pattern, module))
            return false;
    return true;
}

/* Only a file that some Keras wrote is sure to have all the keys. */
static bool has_all_keys(const keras_reader *reader, const layer_type *type, const json_t *config)
{
    bool has_formats = reader->generation == KERAS3 || reader->minor_version >= 3;
    for (const option *row = type->options; reader->minor_version >= 0 && row->key; row++) {
        bool is_constant = text_is_among(row->key, constant_keys) || row->keras2_key ||
                           (has_formats && text_equal(row->key, "data_format"));
        if (is_constant && option_codec_of(row->kind) && !row->generation &&
            !text_equal(row->fallback, "null") && !json_object_get(config, row->key) &&
            !(row->keras2_key && json_object_get(config, row->keras2_key)))
            return false;
    }
    return true;
}

static const layer_type *layer_type_named(const char *class_name)
{
    for (const layer_type *const *type = layer_types; *type; type++)
        if ((*type)->keras.old_names && text_is_among(class_name, (*type)->keras.old_names))
            return *type;
    return layer_type_find(class_name);
}

const layer_type *keras_layer_type(const keras_reader *reader, const json_t *entry)
{
    const layer_type *type = layer_type_named(json_string_at(entry, "class_name"));
    if (!type || type == &operation_type || type->keras.is_unknown)
        return NULL;
    bool is_of_keras = json_object_get(entry, "module")
                           ? !keras_is_foreign(entry)
                           : has_all_keys(reader, type, json_object_get(entry, "config"));
    return is_of_keras ? type : NULL;
}

static bool is_own_class(const keras_reader *reader, const json_t *stored)
{
    const json_t *config = json_object_get(stored, "config");
    if (keras_is_foreign(stored))
        return true;
    for (size_t i = 0; !json_object_get(stored, "module") && i < COUNT_OF(class_keys); i++)
        if (matches(class_keys[i].class_pattern, keras_class_name(stored)) &&
            (reader->generation == KERAS2 || !class_keys[i].only_keras2) &&
            (!class_keys[i].beside || json_object_get(config, class_keys[i].beside)) &&
            !json_object_get(config, class_keys[i].key))
            return true;
    return false;
}

/* Keras stores its own as bare names, and since 2.13 any other as an object. */
static bool is_own_activation(const keras_reader *reader, const json_t *value)
{
    if (!json_is_string(value) || reader->generation == KERAS3)
        return is_function(value) && keras_is_foreign(value);
    for (size_t i = 0; i < COUNT_OF(keras2_activations); i++)
        if (text_is_among(json_string_value(value), keras2_activations[i].names))
            return reader->minor_version >= 0 && reader->minor_version < keras2_activations[i].since;
    return true;
}

void keras_check_origins(keras_reader *reader, const char *name, const json_t *config)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)config, key, value) {
        bool is_own = matches("*activation", key)
                          ? is_own_activation(reader, value)
                          : (matches("*_regularizer", key) || matches("*_constraint", key)) &&
                                is_own_class(reader, value);
        if (is_own)
            keras_unsupported(
                reader, name,
                "its %.40s, %.80s, is not Keras's but the program's own Python code, which is never "
                "run; replace it with a built-in one",
                key, component_class_name(value));
    }
}

static const component_type *type_named(const component_family *family, const char *name)
{
    const component_type *type = component_type_find(family, name);
    return type || family != &metric_family ? type : component_type_find(&loss_family, name);
}

/* Whether one of Keras's functions has this for its __name__. */
static bool names_function(const keras_reader *reader, const char *name)
{
    const component_type *loss = component_type_find(&loss_family, name);
    if (loss && text_equal(loss->names[0], name))
        return !text_equal(name, "crossentropy");
    return (matches("*_accuracy", name) && !matches("*>*", name)) ||
           (reader->generation == KERAS2 &&
            text_is_among(name, MR_NAMES("kullback_leibler_divergence", "logcosh")));
}

/* A bare name is a function's, or one that `compile` was given. Only Keras 3 takes a class's in snake case.
 */
static bool is_known_name(const keras_reader *reader, const component_type *type, const char *name)
{
    if (text_equal(name, type->class_name) || names_function(reader, name) ||
        text_is_among(name, MR_NAMES("acc", "bce", "BCE", "ce", "crossentropy", "kld", "KLD", "mae", "MAE",
                                     "mape", "MAPE", "mse", "MSE", "msle", "MSLE", "LogCoshError")))
        return true;
    return reader->generation == KERAS3 && text_equal(name, type->names[0]);
}

static bool is_own(const keras_reader *reader, const component_family *family, const component_type *type,
                   const json_t *stored)
{
    bool is_scoring = family == &loss_family || family == &metric_family;
    const json_t *config = json_object_get(stored, "config");
    const char *class_name = json_string_at(stored, "class_name");
    if (json_is_string(stored))
        return is_scoring && !is_known_name(reader, type, json_string_value(stored));
    if (is_function(stored)) /* whose module is "builtins", whoever wrote it */
        return !names_function(reader, json_string_value(config)) ||
               matches("*>*", json_string_at(stored, "registered_name")) ||
               (keras_is_foreign(stored) && !text_equal(json_string_at(stored, "module"), "builtins"));
    /* Keras 2.11 and 2.12 register their optimizers as a program would. */
    if (matches("Custom>*", class_name) && json_object_get(config, "is_legacy_optimizer"))
        return json_object_get(stored, "module") && keras_is_foreign(stored);
    const json_t *function = matches("*Wrapper", class_name) ? json_object_get(config, "fn") : NULL;
    if (json_is_string(function))
        return keras_is_foreign(stored) || !names_function(reader, json_string_value(function));
    return is_own_class(reader, stored) || (function && is_own(reader, family, type, function));
}

json_t *keras_component(const keras_reader *reader, const component_family *family, const json_t *stored)
{
    if (!stored)
        return json_null();
    const char *name = component_class_name(stored);
    const component_type *type = type_named(family, name);
    if (!type || !is_own(reader, family, type, stored))
        return json_deep_copy(stored);
    const json_t *config = json_object_get(stored, "config");
    return json_pack("{ss+ so}", "class_name", OWN_PREFIX, name, "config",
                     json_with(json_is_object(config) ? json_deep_copy(config) : json_object(), "name",
                               json_string(component_name(stored))));
}
