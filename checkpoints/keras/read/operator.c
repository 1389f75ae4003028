/* Operations on tensors, such as `x * 0.5`, read as the layers that compute the same. */
#include "checkpoints/keras/read/reader.h"

#include <math.h>
#include <string.h>

typedef enum operator_kind {
    ADDITION,
    SUBTRACTION,
    MULTIPLICATION,
    DIVISION,
    ACTIVATION,
} operator_kind;

static const struct operator_row {
    const char *names[3]; /* Keras 3's class, and the functions of Keras 2's TFOpLambda */
    operator_kind kind;
    const char *equivalent; /* the layer that does it for two tensors, or the activation */
} operators[] = {
    {{"Add", "__operators__.add", "math.add"}, ADDITION, "Add"},
    {{"Subtract", "math.subtract"}, SUBTRACTION, "Subtract"},
    {{"Multiply", "math.multiply"}, MULTIPLICATION, "Multiply"},
    {{"TrueDivide", "Divide", "math.truediv"}, DIVISION, NULL},
    {{"Relu", "nn.relu"}, ACTIVATION, "relu"},
    {{"Relu6", "nn.relu6"}, ACTIVATION, "relu6"},
    {{"Sigmoid", "math.sigmoid"}, ACTIVATION, "sigmoid"},
    {{"Tanh", "math.tanh"}, ACTIVATION, "tanh"},
    {{"Silu", "nn.silu"}, ACTIVATION, "silu"},
    {{"nn.log_softmax"}, ACTIVATION, "log_softmax"},
    {{"LogSigmoid", "math.log_sigmoid"}, ACTIVATION, "log_sigmoid"},
};

static const struct operator_row *find_operator(const json_t *entry)
{
    const char *function = keras_get_string(keras_get(entry, "config"), "function");
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        for (size_t j = 0; j < COUNT_OF(operators[i].names) && operators[i].names[j]; j++)
            if (text_equal(operators[i].names[j], function ? function : keras_class_name(entry)))
                return &operators[i];
    return NULL;
}

bool keras_is_operator(const keras_reader *reader, const json_t *entry)
{
    const char *class_name = keras_class_name(entry);
    const char *module = keras_get_string(entry, "module");
    if (reader->generation == KERAS2)
        return text_equal(class_name, "TFOpLambda");
    if (json_object_get(entry, "module"))
        return module && strstr(module, ".ops.");
    /* Keras 3's .h5 files leave out the module, although some operators have the names of layers. */
    const json_t *config = keras_get(entry, "config");
    return keras_get(config, "name") && !keras_get(config, "trainable") && !keras_is_model(entry) &&
           (find_operator(entry) || !layer_type_find(class_name));
}

static json_t *as_rescaling(const char *name, operator_kind kind, double constant, bool constant_is_first)
{
    double sign = kind == SUBTRACTION ? -1 : 1;
    double scale = kind == MULTIPLICATION ? constant : constant_is_first ? sign : 1;
    double offset = kind == MULTIPLICATION ? 0 : constant_is_first ? constant : sign * constant;
    if (kind == DIVISION) {
        scale = 1 / constant;
        offset = 0;
    }
    if (kind == DIVISION && (constant_is_first || !isfinite(scale)))
        return json_null();
    return json_pack("{ss s{ss? sf sf}}", "class_name", "Rescaling", "config", "name", name, "scale", scale,
                     "offset", offset);
}

json_t *keras_operator_as_layer(const json_t *entry, const keras_arguments *arguments)
{
    const struct operator_row *row = find_operator(entry);
    const char *name = keras_get_string(keras_get(entry, "config"), "name");
    if (!row || arguments->tensors.count + arguments->constant_count != (row->kind == ACTIVATION ? 1 : 2))
        return json_null();
    if (row->kind == ACTIVATION)
        return json_pack("{ss s{ss? ss}}", "class_name", "Activation", "config", "name", name, "activation",
                         row->equivalent);
    if (arguments->constant_count == 1 && json_is_number(arguments->constant))
        return as_rescaling(name, row->kind, json_number_value(arguments->constant),
                            arguments->constant_position == 0);
    if (arguments->constant_count || !row->equivalent)
        return json_null();
    return json_pack("{ss s{ss?}}", "class_name", row->equivalent, "config", "name", name);
}
