/* The parameters of each layer's call: which arguments are operands, which are masks, and which are options.
 */
#include "formats/keras/read/reader.h"

#include "core/model/options/option_kinds.h"

static const char *const model_parameters[] = {"inputs", "training", "mask", NULL};

typedef struct argument_matcher {
    keras_reader *reader;
    const char *name;
    keras_arguments *arguments;
    const char *const *keys; /* in Keras 3's order. Keras 2 stores all but the first by keyword */
    bool attends;
} argument_matcher;

static size_t place_of(const argument_matcher *self, const char *key)
{
    size_t place = 0;
    while (self->keys[place] && !text_equal(self->keys[place], key))
        place++;
    return place;
}

static const json_t *argument(const argument_matcher *self, const char *key)
{
    return keras_argument(self->arguments, place_of(self, key), key);
}

static void refuse(const argument_matcher *self, const char *key)
{
    keras_unsupported(self->reader, self->name, "the argument %.40s of its call is not supported",
                      key ? key : "that is no tensor");
}

static void check_keys(const argument_matcher *self)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)self->arguments->keywords, key, value) {
        bool is_mode = text_equal(key, "training");
        if (!json_is_null(value) && (is_mode ? !json_is_boolean(value) : !self->keys[place_of(self, key)]))
            refuse(self, key);
    }
    if (json_array_size(option_unwrap(self->arguments->positional)) > place_of(self, NULL))
        refuse(self, "beyond the last");
}

static void add_operands(const argument_matcher *self, const char *key)
{
    const json_t *value = argument(self, key);
    if (value && !keras_add_tensors(&self->reader->memory, value, self->arguments))
        refuse(self, key);
}

static void add_masks(const argument_matcher *self, const char *key, const json_t *value)
{
    if (!keras_add_masks(&self->reader->memory, value, self->arguments))
        refuse(self, key);
}

static json_t *match_attention(const argument_matcher *self)
{
    add_operands(self, "query");
    add_operands(self, "value");
    /* The values stand in for missing keys, but keep their own mask. */
    if (argument(self, "key") || argument(self, "key_mask"))
        add_operands(self, argument(self, "key") ? "key" : "value");
    add_operands(self, "attention_mask");
    for (const char *const *key = MR_NAMES("query_mask", "value_mask", "key_mask"); *key; key++)
        add_masks(self, *key, argument(self, *key));
    return json_pack("{sb sb sb}", "has_attention_mask", argument(self, "attention_mask") != NULL,
                     "return_attention_scores", json_is_true(argument(self, "return_attention_scores")),
                     "use_causal_mask", json_is_true(argument(self, "use_causal_mask")));
}

static json_t *match_by_name(const argument_matcher *self)
{
    keras_arguments *arguments = self->arguments;
    check_keys(self);
    arguments->tensors.count = 0;
    if (self->attends)
        return match_attention(self);
    add_operands(self, self->keys[0]);
    if (text_is_among("initial_state", self->keys))
        add_operands(self, "initial_state");
    const json_t *keyword = json_object_get(arguments->keywords, "mask");
    add_masks(self, "mask", argument(self, "mask"));
    arguments->has_mask_by_place = !keyword && argument(self, "mask");
    arguments->has_null_mask = json_is_null(keyword);
    return json_object();
}

json_t *keras_match_layer(keras_reader *reader, const json_t *entry, const char *name,
                          keras_arguments *arguments)
{
    const layer_type *type = keras_layer_type(reader, entry);
    const char *const *keys = keras_is_model(entry) ? model_parameters : type ? keras_parameters(type) : NULL;
    argument_matcher self = {reader, name, arguments, keys, type && type->keras.attends};
    if (self.keys)
        return match_by_name(&self);
    if (arguments->has_constant)
        refuse(&self, arguments->constant_key);
    const json_t *mask = keras_get(arguments->keywords, "mask");
    if (mask && type)
        refuse(&self, "mask");
    add_masks(&self, "mask", mask);
    return json_object();
}
