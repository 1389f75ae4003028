/* Rebuilding a model from layers that the target Keras has, so that it predicts the same there. */
#include "core/layers/registry.h"
#include "core/model/stored.h"
#include "formats/keras/write/writer.h"

#include <millrace/layers.h>

#include <string.h>

/* Keras 2's hard_sigmoid of x is Keras 3's of this times x. */
#define HARD_SIGMOID_RATIO 1.2

typedef struct step {
    const char *class_name, *config;
    bool merges; /* takes the activation's input, then the step before */
} step;

/* clang-format off */
#define RESCALE(scale, offset) {"Rescaling", "{\"scale\": " #scale ", \"offset\": " #offset "}", false}
#define ACTIVATE(name) {"Activation", "{\"activation\": \"" name "\"}", false}
#define OPERATE(name) {"Operation", "{\"function\": \"" name "\"}", false}
#define CAP(most) {"ReLU", "{\"max_value\": " #most "}", false}
#define MERGE(class_name) {class_name, "{}", true}
#define KERAS3_HARD_SIGMOID RESCALE(0.8333333333333334, 0), ACTIVATE("hard_sigmoid")
/* clang-format on */

static const struct rewrite {
    const char *activation;
    keras_generation target;
    step steps[4];
} rewrites[] = {
    {"hard_sigmoid", KERAS3, {RESCALE(1.2, 0), ACTIVATE("hard_sigmoid")}},
    {"hard_sigmoid", KERAS2, {KERAS3_HARD_SIGMOID}},
    {"hard_silu", KERAS2, {KERAS3_HARD_SIGMOID, MERGE("Multiply")}},
    {"hard_swish", KERAS2, {KERAS3_HARD_SIGMOID, MERGE("Multiply")}},
    {"hard_tanh", KERAS2, {RESCALE(1, 1), CAP(2), RESCALE(1, -1)}},
    {"leaky_relu", KERAS2, {{"LeakyReLU", "{\"negative_slope\": 0.2}", false}}},
    {"log_sigmoid", KERAS2, {OPERATE("log_sigmoid")}},
    {"log_softmax", KERAS2, {OPERATE("log_softmax")}},
    {"relu6", KERAS2, {CAP(6)}},
    {"soft_shrink", KERAS2, {RESCALE(1, 0.5), CAP(1), RESCALE(1, -0.5), MERGE("Subtract")}},
    {"sparse_sigmoid", KERAS2, {RESCALE(0.5, 0.5), CAP(1)}},
    {"tanh_shrink", KERAS2, {ACTIVATE("tanh"), MERGE("Subtract")}},
};

const char *keras2_activation(const char *name)
{
    if (text_equal(name, "silu") || text_equal(name, "celu"))
        return text_equal(name, "silu") ? "swish" : "elu";
    return text_is_among(name,
                         MR_NAMES("elu", "exponential", "gelu", "hard_sigmoid", "linear", "mish", "relu",
                                  "selu", "sigmoid", "softmax", "softplus", "softsign", "swish", "tanh"))
               ? name
               : NULL;
}

/* Whether the target lacks the activation, or means something else by its name. */
static bool needs_rewriting(const keras_writer *writer, const mr_layer *layer, const char *key)
{
    const char *name = layer_named_option(layer, key);
    if (text_equal(name, "hard_sigmoid"))
        return KERAS_DIFFERS(writer, layer, steep_hard_sigmoid);
    return name && writer->generation == KERAS2 && !keras2_activation(name);
}

bool keras_splits_activation(const keras_writer *writer, const mr_layer *layer)
{
    return needs_rewriting(writer, layer, "activation") && !layer->type->is_recurrent;
}

static bool needs_translating(const keras_writer *writer, const mr_model *model);

static bool needs_replacing(const keras_writer *writer, const mr_layer *layer)
{
    if (layer->nested)
        return needs_translating(writer, layer->nested);
    for (size_t i = 0; layer->type->wraps && i < layer->children.count; i++)
        if (needs_replacing(writer, layer->children.items[i]))
            return true;
    return needs_rewriting(writer, layer, "activation") ||
           needs_rewriting(writer, layer, "recurrent_activation");
}

static bool needs_translating(const keras_writer *writer, const mr_model *model)
{
    for (size_t i = 0; i < model->layers.count; i++)
        if (needs_replacing(writer, model->layers.items[i]) ||
            (model->sequential && keras_is_operation(model->layers.items[i])))
            return true;
    return writer->has_masks;
}

static bool refuse(keras_writer *writer, const mr_layer *layer, const char *key)
{
    return keras_refuse(writer, layer,
                        arena_format(&writer->memory, "Keras %d has nothing equal to its %s, %s",
                                     writer->generation == KERAS2 ? 2 : 3, key,
                                     layer_named_option(layer, key)));
}

/* Takes over `config`. The last layer of a chain has the original's name; the others add a number. */
static mr_layer *new_layer(keras_writer *writer, const mr_layer *original, const layer_type *type,
                           json_t *config, size_t steps_after)
{
    const char *name = steps_after ? arena_format(&writer->memory, "%s_part%zu", original->name, steps_after)
                                   : original->name;
    mr_layer *layer = layer_like(original, type, json_with(config, "name", json_string(name)));
    if (layer && steps_after)
        layer->activity_regularizer = (mr_regularizer){0};
    return layer;
}

static bool split_activation(keras_writer *writer, replacement *made)
{
    const mr_layer *layer = made->original;
    for (size_t i = 0; i < COUNT_OF(rewrites); i++)
        if (rewrites[i].target == writer->generation &&
            text_equal(rewrites[i].activation, layer_named_option(layer, "activation")))
            made->rewrite = &rewrites[i];
    if (!made->rewrite)
        return refuse(writer, layer, "activation");
    const step *steps = made->rewrite->steps;
    size_t count = 0;
    while (count < COUNT_OF(made->rewrite->steps) && steps[count].class_name)
        count++;
    if (!layer->type->keras.only_activates)
        made->copy = new_layer(writer, layer, layer->type,
                               json_with(layer_to_json(layer), "activation", json_string("linear")), count);
    for (size_t i = 0; i < count; i++) {
        mr_layer *next = new_layer(writer, layer, layer_type_find(steps[i].class_name),
                                   json_loads(steps[i].config, 0, NULL), count - 1 - i);
        if (!next || !LIST_PUSH(&writer->memory, &made->steps, next))
            return false;
    }
    return true;
}

static bool replace_recurrent(keras_writer *writer, replacement *made)
{
    const mr_layer *layer = made->original;
    if (needs_rewriting(writer, layer, "activation"))
        return refuse(writer, layer, "activation");
    if (!layer->type->keras.gates ||
        !text_equal(layer_named_option(layer, "recurrent_activation"), "hard_sigmoid"))
        return refuse(writer, layer, "recurrent_activation");
    keras_warn(
        writer, layer,
        "hard_sigmoid differs between Keras 2 and 3, so the gates' weights are scaled to predict the same; "
        "further training will differ");
    made->copy = new_layer(writer, layer, layer->type, layer_to_json(layer), 0);
    return made->copy;
}

/* `is_masked` says which inputs of a nested model come with a mask. It may be NULL. */
static mr_model *rebuild(keras_writer *writer, mr_model *model, const bool *is_masked);

static bool replace_nested(keras_writer *writer, replacement *made)
{
    const mr_layer *layer = made->original;
    made->copy = mr_model_as_layer(rebuild(writer, layer->nested, made->is_masked), layer->name);
    if (made->copy) {
        made->copy->trainable = layer->trainable;
        made->copy->activity_regularizer = layer->activity_regularizer;
    }
    return made->copy;
}

static const replacement *replacement_for(keras_writer *writer, mr_layer *layer, const bool *is_masked);

static bool replace_wrapper(keras_writer *writer, replacement *made)
{
    const mr_layer *layer = made->original;
    made->copy = new_layer(writer, layer, layer->type, layer_to_json(layer), 0);
    for (size_t i = 0; made->copy && i < layer->children.count; i++) {
        mr_layer *inner = layer->children.items[i];
        if (needs_replacing(writer, inner)) {
            const replacement *other = replacement_for(writer, inner, made->is_masked);
            if (!other || other->steps.count)
                return refuse(writer, inner, "activation");
            inner = other->copy;
        }
        made->copy = layer_wrap(made->copy, inner);
    }
    return made->copy;
}

static const replacement *replacement_for(keras_writer *writer, mr_layer *layer, const bool *is_masked)
{
    for (size_t i = 0; i < writer->replacements.count; i++)
        if (writer->replacements.items[i]->original == layer)
            return writer->replacements.items[i];
    replacement *made = arena_copy(&writer->memory, &(replacement){.original = layer, .is_masked = is_masked},
                                   1, sizeof *made);
    bool replaced = made && (layer->nested               ? replace_nested
                             : layer->type->wraps        ? replace_wrapper
                             : layer->type->is_recurrent ? replace_recurrent
                                                         : split_activation)(writer, made);
    return replaced && LIST_PUSH(&writer->memory, &writer->replacements, made) ? made : NULL;
}

static bool copy_weights(const keras_writer *writer, const replacement *made)
{
    const char *is_gate = made->original->type->keras.gates;
    double factor = writer->generation == KERAS3 ? HARD_SIGMOID_RATIO : 1 / HARD_SIGMOID_RATIO;
    for (size_t i = 0; made->copy && i < made->copy->weights.count; i++) {
        const weight *from = made->original->weights.items[i];
        float *to = weight_storage(made->copy->weights.items[i]);
        if (!to)
            return false;
        int64_t count = mr_shape_size(from->shape);
        int64_t columns = from->shape.dims[from->shape.rank - 1];
        weight_read(from, true, to);
        for (int64_t j = 0; is_gate && j < count; j++)
            if (is_gate[j % columns * (int64_t)strlen(is_gate) / columns] == 'y')
                to[j] = (float)(to[j] * factor);
    }
    return true;
}

static const bool *find_masked(keras_writer *writer, const mr_model *model, const layer_call *call,
                               mr_symbol *const *operands, const call_mask *masks)
{
    bool *is_masked = arena_allocate(&writer->memory, call->operand_count, sizeof *is_masked);
    for (size_t i = 0; is_masked && i < call->operand_count; i++) {
        is_masked[i] = symbol_type_of(operands[i])->has_mask || (masks && masks[i].symbol);
        for (size_t j = 0; j < model->calls.count; j++) {
            const layer_call *other = model->calls.items[j];
            if (other != call && other->layer == call->layer && i < other->operand_count)
                is_masked[i] |= symbol_type_of(other->inputs[i])->has_mask || other->masks[i].symbol;
        }
    }
    return is_masked;
}

mr_symbol *keras_connect(keras_writer *writer, const mr_model *model, const layer_call *call,
                         mr_symbol *const *operands, size_t count, const call_mask *masks)
{
    if (!needs_replacing(writer, call->layer))
        return layer_connect_masked(call->layer, operands, count, call->training, masks);
    const bool *is_masked =
        object_ready(writer->mr) ? find_masked(writer, model, call, operands, masks) : NULL;
    const replacement *made = is_masked ? replacement_for(writer, call->layer, is_masked) : NULL;
    if (!made)
        return NULL;
    mr_symbol *start =
        made->copy ? layer_connect_masked(made->copy, operands, count, call->training, masks) : operands[0];
    if (!start)
        return NULL;
    mr_symbol *result = start;
    for (size_t i = 0; i < made->steps.count; i++)
        result = made->rewrite->steps[i].merges ? mr_call(made->steps.items[i], start, result)
                                                : mr_call(made->steps.items[i], result);
    return result;
}

/* A list that ends with NULL. `results` has the first output of each call of the model so far. */
static mr_symbol **translate_symbols(keras_writer *writer, mr_symbol *const *symbols, size_t count,
                                     mr_symbol *const *results)
{
    mr_symbol **list = arena_allocate(&writer->memory, count + 1, sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        if (!(list[i] = mr_symbol_sibling(results[symbols[i]->call->mark], symbols[i]->index)))
            return NULL;
    return list;
}

static mr_symbol *connect_input(const mr_model *model, const layer_call *call, const bool *is_masked)
{
    mr_symbol *input = layer_connect_input(call->layer);
    for (size_t i = 0; input && is_masked && i < model->inputs.count; i++) {
        symbol_type *type = input->call->outputs;
        if (model->inputs.items[i]->call != call || !is_masked[i])
            continue;
        *type = (symbol_type){type->shape, true, type->shape};
        type->mask_shape.rank--;
    }
    return input;
}

static mr_model *rebuild(keras_writer *writer, mr_model *model, const bool *is_masked)
{
    size_t first_replacement = writer->replacements.count;
    mr_symbol **results = arena_allocate(&writer->memory, model->calls.count, sizeof *results);
    if (!results)
        return NULL;
    model_number_calls(model);
    for (size_t i = 0; i < model->calls.count; i++) {
        const layer_call *call = model->calls.items[i];
        mr_symbol **inputs = translate_symbols(writer, call->inputs, call->input_count, results);
        if (inputs)
            results[i] = call->input_count ? keras_connect_with_masks(writer, model, call, inputs)
                                           : connect_input(model, call, is_masked);
        for (size_t left = keras_identities_after(writer, model, i); left; left--)
            results[i] = mr_call(mr_identity(writer->mr), results[i]);
        if (!results[i])
            return NULL;
        formula_of_mask(&writer->formulas, results[i]);
        if (call->layer->nested || call->layer->children.count) /* it may share calls with this model */
            model_number_calls(model);
    }
    mr_model *equal =
        mr_functional(translate_symbols(writer, model->inputs.items, model->inputs.count, results),
                      translate_symbols(writer, model->outputs.items, model->outputs.count, results));
    if (!equal)
        return NULL;
    for (size_t i = first_replacement; i < writer->replacements.count; i++)
        if (!copy_weights(writer, writer->replacements.items[i]))
            return NULL;
    equal->name = model->name;
    equal->sequential = model->sequential;
    for (size_t i = 0; i < equal->calls.count; i++)
        equal->sequential &=
            equal->calls.items[i]->input_count <= 1 && !keras_is_operation(equal->calls.items[i]->layer);
    return equal;
}

mr_model *keras_translate(keras_writer *writer, mr_model *model)
{
    return needs_translating(writer, model) ? rebuild(writer, model, NULL) : model;
}
