/* Operations on tensors, such as `x[:, -1] * 0.5`, read as Operation layers. */
#include "formats/keras/read/reader.h"

#include "core/base/text/json.h"
#include "core/layers/operation/operation.h"
#include "core/layers/registry.h"
#include "core/model/options/option_kinds.h"
#include "formats/keras/operators.h"

#include <string.h>

typedef struct operator_reader {
    keras_reader *reader;
    const json_t *entry;
    keras_arguments *arguments;
    const json_t *settings; /* Keras 3 has them in the configuration, and Keras 2 in the call */
    const keras_operator *row;
    const operator_spelling *spelling;
} operator_reader;

static bool is_named(const operator_spelling *spelling, keras_generation generation, const json_t *entry)
{
    const char *name = generation == KERAS2 ? json_string_at(keras_get(entry, "config"), "function")
                                            : keras_class_name(entry);
    for (const char *const *known = spelling->names; *known; known++)
        if (text_equal(generation == KERAS2 ? *known : strchr(*known, '.') + 1, name))
            return true;
    return false;
}

static const keras_operator *find_operator(keras_generation generation, const json_t *entry,
                                           const json_t *settings)
{
    const keras_operator *found = NULL;
    for (const keras_operator *row = keras_operators; row->function; row++)
        if (is_named(keras_spelling_of(row, generation), generation, entry) &&
            (row->flag ? json_is_true(json_object_get(settings, row->flag)) : !found))
            found = row;
    return found;
}

bool keras_is_operator(const keras_reader *reader, const json_t *entry)
{
    const char *class_name = keras_class_name(entry);
    const char *module = json_string_at(entry, "module");
    if (reader->generation == KERAS2)
        return text_is_among(class_name, MR_NAMES("TFOpLambda", "SlicingOpLambda")) &&
               !keras_is_foreign(entry);
    if (json_object_get(entry, "module"))
        return !keras_is_foreign(entry) && strstr(module, ".ops.");
    /* Keras 3's .h5 files leave out the module, although some operators have the names of layers. */
    const json_t *config = keras_get(entry, "config");
    return keras_get(config, "name") && !keras_get(config, "trainable") && !keras_is_model(entry) &&
           (find_operator(KERAS3, entry, NULL) || !layer_type_find(class_name));
}

/* Whether a setting is one that is read below, or is at its default. */
static bool is_understood(const operator_reader *self, const char *key, const json_t *value)
{
    const operator_spelling *spelling = self->spelling;
    const char *const own[] = {spelling->operand_keys[0], spelling->operand_keys[1], spelling->axes_key,
                               spelling->parts_key, self->row->flag};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (text_equal(own[i], key))
            return true;
    const struct {
        const char *key;
        double value;
    } defaults[] = {{"alpha", 1}, {"order", 2}, {"constant_values", 0}};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (text_equal(defaults[i].key, key) && json_is_number(value))
            return json_number_value(value) == defaults[i].value;
    return json_is_null(value) || json_is_false(value) ||
           text_is_among(key,
                         MR_NAMES("name", "dtype", "keepdims", "slice_spec", "subscripts", "output_type")) ||
           (text_is_among(key, MR_NAMES("mode", "data_format", "ord")) &&
            text_is_among(json_string_value(value), MR_NAMES("constant", "CONSTANT", "NHWC", "euclidean")));
}

static bool are_understood(const operator_reader *self, const json_t *settings)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)settings, key, value) {
        if (!is_understood(self, key, value))
            return false;
    }
    return true;
}

static bool is_numeric(const json_t *value, int depth)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (depth == MR_MAX_RANK || !is_numeric(json_array_get(value, i), depth + 1))
            return false;
    return json_is_number(value) || json_array_size(value);
}

/* A number or a list of them, or JSON's null for a tensor. NULL for anything else. */
static json_t *read_operand(const operator_reader *self, int position)
{
    const char *key = position ? self->spelling->operand_keys[position - 1] : NULL;
    const json_t *value = keras_argument(self->arguments, (size_t)position, key);
    value = value || !key ? value : keras_get(self->settings, key);
    if (!value)
        return text_equal(key, "alpha") ? json_real(0.2) : NULL;
    if (is_numeric(value, 0))
        return json_deep_copy(value);
    return keras_add_tensors(&self->reader->memory, value, self->arguments) == 1 ? json_null() : NULL;
}

static json_t *with_operands(const operator_reader *self, json_t *options)
{
    arena *memory = &self->reader->memory;
    self->arguments->tensors.count = 0;
    json_t *list = json_array();
    for (int i = 0; i < self->row->operand_count; i++)
        list = json_appended(list, read_operand(self, i));
    if (!self->row->operand_count)
        keras_add_tensors(memory, keras_argument(self->arguments, 0, NULL), self->arguments);
    bool is_usable = list && self->arguments->tensors.count;
    if (json_array_size(list) > self->arguments->tensors.count)
        options = json_with(options, "operands", json_string(operands_from_json(memory, list)));
    json_decref(list);
    return is_usable ? options : json_with(options, "function", NULL);
}

static bool read_bound(const json_t *slice, const char *key, mr_optional *bound)
{
    const json_t *value = json_object_get(slice, key);
    *bound = (mr_optional){json_is_integer(value), json_number_value(value)};
    return bound->set || json_is_null(value);
}

static bool append_term(text *index, const json_t *given)
{
    index_term term = {.kind = TERM_SLICE};
    const json_t *slice =
        text_equal(keras_class_name(given), "__slice__") ? json_object_get(given, "config") : given;
    if (json_is_integer(given))
        term = (index_term){TERM_POSITION, .start = MR_SET(json_number_value(given))};
    else if (json_is_null(given))
        term.kind = TERM_NEW_AXIS;
    else if (text_equal(keras_class_name(given), "__ellipsis__"))
        term.kind = TERM_ELLIPSIS;
    else if (!read_bound(slice, "start", &term.start) || !read_bound(slice, "stop", &term.stop) ||
             !read_bound(slice, "step", &term.step))
        return false;
    index_append(index, term);
    return true;
}

static json_t *read_index(const operator_reader *self)
{
    const json_t *given = keras_argument(self->arguments, 1, "slice_spec");
    text index = {.memory = &self->reader->memory};
    bool is_usable = json_is_array(given) || append_term(&index, given ? given : json_null());
    for (size_t i = 0; is_usable && i < json_array_size(given); i++)
        is_usable = append_term(&index, json_array_get(given, i));
    return is_usable ? json_string(text_string(&index)) : NULL;
}

/* The widths of padding come in pairs. */
static json_t *read_axes(const json_t *given, bool may_be_unknown)
{
    if (json_is_array(given) && !json_array_size(given)) /* no axes stand for all here */
        return NULL;
    json_t *axes = json_is_array(given) ? json_array() : json_deep_copy(given);
    for (size_t i = 0; i < json_array_size(given); i++) {
        const json_t *item = option_unwrap(json_array_get(given, i));
        for (size_t j = 0; j < (json_is_array(item) ? json_array_size(item) : 1); j++) {
            const json_t *number = json_is_array(item) ? json_array_get(item, j) : item;
            axes = json_appended(axes, json_is_integer(number) || (json_is_null(number) && may_be_unknown)
                                           ? json_deep_copy(number)
                                           : NULL);
        }
    }
    return axes;
}

static json_t *with_settings(const operator_reader *self, json_t *options)
{
    const char *function = self->row->function;
    const json_t *axes =
        self->spelling->axes_key ? keras_get(self->settings, self->spelling->axes_key) : NULL;
    bool is_over_all =
        self->reader->generation == KERAS3 && json_is_null(json_object_get(self->settings, "axis"));
    if (axes)
        options = json_with(options, "axes", read_axes(axes, text_equal(function, "broadcast_to")));
    else if (is_over_all && text_is_among(function, MR_NAMES("softmax", "log_softmax")))
        options = json_with(options, "axes", json_integer(MR_ALL_AXES));
    else if (text_equal(function, "argmax") ||
             (is_over_all && text_equal(function, "concatenate"))) /* they flatten */
        options = json_with(options, "axes", NULL);
    if (self->spelling->parts_key) {
        json_t *parts = json_object_get(self->settings, self->spelling->parts_key);
        options = json_with(options, "parts", json_is_integer(parts) ? json_incref(parts) : NULL);
    }
    if (text_equal(function, "get_item"))
        options = json_with(options, "index", read_index(self));
    if (text_equal(function, "einsum"))
        options = json_with(options, "equation", json_string(json_string_at(self->settings, "subscripts")));
    if (text_equal(function, "cast") ||
        (strstr(function, "_like") && json_string_at(self->settings, "dtype")))
        options = json_with(options, "dtype", json_string(json_string_at(self->settings, "dtype")));
    return json_with(options, "keepdims",
                     json_boolean(json_is_true(json_object_get(self->settings, "keepdims"))));
}

json_t *keras_match_operator(keras_reader *reader, const json_t *entry, keras_arguments *arguments)
{
    operator_reader self = {reader, entry, arguments,
                            .settings = reader->generation == KERAS2 ? arguments->keywords
                                                                     : keras_get(entry, "config")};
    self.row = find_operator(reader->generation, entry, self.settings);
    if (!self.row)
        return json_null();
    self.spelling = keras_spelling_of(self.row, reader->generation);
    size_t places = (size_t)self.row->operand_count + text_equal(self.row->function, "get_item");
    if (!are_understood(&self, self.settings) || !are_understood(&self, arguments->keywords) ||
        json_array_size(arguments->positional) > (places ? places : 1))
        return json_null();
    json_t *options =
        with_settings(&self, with_operands(&self, json_pack("{ss}", "function", self.row->function)));
    return options ? options : json_null();
}
