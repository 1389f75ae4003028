/* The arguments of a layer's call, as either generation of Keras stores them. */
#include "formats/keras/read/reader.h"

#include "core/model/options/option_kinds.h"

typedef struct gathering {
    arena *memory;
    keras_arguments *arguments;
    const json_t *keywords; /* Keras 2 repeats them in each reference */
    const char *key;
    bool keeps_places; /* a null counts as a reference to no layer */
} gathering;

bool keras_sorted_keys(arena *memory, const json_t *members, name_list *keys)
{
    *keys = (name_list){0};
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)members, key, value) {
        if (!LIST_PUSH(memory, keys, key))
            return false;
    }
    name_list_sort(keys);
    return true;
}

/* [layer, call, output], if that is what the value is or holds. */
static const json_t *as_reference(const json_t *value)
{
    if (text_equal(keras_class_name(value), "__keras_tensor__"))
        value = keras_get(json_object_get(value, "config"), "keras_history");
    return json_is_string(json_array_get(value, 0)) && json_is_integer(json_array_get(value, 1)) ? value
                                                                                                 : NULL;
}

static void add_constant(gathering *found)
{
    found->arguments->has_constant = true;
    found->arguments->constant_key = found->key;
}

static bool add_reference(gathering *found, const json_t *reference)
{
    const char *layer = json_string_value(json_array_get(reference, 0));
    if (json_is_object(json_array_get(reference, 3)))
        found->keywords = json_array_get(reference, 3);
    if (text_equal(layer, "_CONSTANT_VALUE")) {
        add_constant(found);
        return true;
    }
    return LIST_PUSH(found->memory, &found->arguments->tensors,
                     (keras_reference){layer, (size_t)json_integer_value(json_array_get(reference, 1)),
                                       (size_t)json_integer_value(json_array_get(reference, 2))});
}

static bool gather(gathering *found, const json_t *value)
{
    value = option_unwrap(value);
    const json_t *reference = as_reference(value);
    if (reference)
        return add_reference(found, reference);
    bool gathered = true;
    if (json_is_array(value)) {
        for (size_t i = 0; gathered && i < json_array_size(value); i++)
            gathered = gather(found, json_array_get(value, i));
    } else if (json_is_object(value) && !*keras_class_name(value)) {
        name_list keys;
        gathered = keras_sorted_keys(found->memory, value, &keys);
        for (size_t i = 0; gathered && i < keys.count; i++)
            gathered = gather(found, json_object_get(value, keys.items[i]));
    } else if (value && !json_is_null(value)) {
        add_constant(found);
    } else if (found->keeps_places) {
        gathered = LIST_PUSH(found->memory, &found->arguments->tensors, (keras_reference){0});
    }
    return gathered;
}

bool keras_read_arguments(arena *memory, const json_t *stored, keras_arguments *arguments)
{
    *arguments = (keras_arguments){0};
    const json_t *positional = json_object_get(stored, "kwargs") ? json_object_get(stored, "args") : NULL;
    gathering found = {memory, arguments, .keywords = positional ? json_object_get(stored, "kwargs") : NULL};
    bool gathered = gather(&found, positional ? positional : stored);
    json_t *keywords = (json_t *)found.keywords;
    arguments->positional = positional;
    arguments->keywords = keywords;
    arguments->first = positional ? NULL : json_array_size(stored) == 1 ? json_array_get(stored, 0) : stored;
    json_t *value;
    json_object_foreach (keywords, found.key, value) {
        if (text_equal(found.key, "training") && json_is_boolean(value))
            arguments->training = (mr_optional){true, json_is_true(value)};
        else if (!text_equal(found.key, "name") && !text_equal(found.key, "mask"))
            gathered = gathered && gather(&found, value);
    }
    keras_arguments all = {0};
    found = (gathering){.memory = memory, .arguments = &all};
    gathered = gathered && gather(&found, positional ? positional : stored) && gather(&found, keywords);
    arguments->mentioned = all.tensors;
    return gathered;
}

const json_t *keras_argument(const keras_arguments *arguments, size_t position, const char *key)
{
    const json_t *value = !position && arguments->first
                              ? arguments->first
                              : json_array_get(option_unwrap(arguments->positional), position);
    value = value || !key ? value : json_object_get(arguments->keywords, key);
    if (text_equal(json_string_value(json_array_get(value, 0)), "_CONSTANT_VALUE"))
        value = json_array_get(value, 2);
    return json_is_null(value) ? NULL : option_unwrap(value);
}

size_t keras_add_tensors(arena *memory, const json_t *value, keras_arguments *arguments)
{
    keras_arguments found = {0};
    gather(&(gathering){.memory = memory, .arguments = &found}, value);
    for (size_t i = 0; i < found.tensors.count && !found.has_constant; i++)
        if (!LIST_PUSH(memory, &arguments->tensors, found.tensors.items[i]))
            return 0;
    return found.has_constant ? 0 : found.tensors.count;
}

bool keras_add_masks(arena *memory, const json_t *value, keras_arguments *arguments)
{
    keras_arguments found = {.tensors = arguments->masks};
    bool gathered = gather(&(gathering){.memory = memory, .arguments = &found, .keeps_places = true}, value);
    arguments->masks = found.tensors;
    return gathered && !found.has_constant;
}
