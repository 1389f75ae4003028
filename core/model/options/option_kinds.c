/* How each kind of option is told apart from zero, read from JSON and written to it. */
#include "core/model/options/option_kinds.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/options/constraint.h"
#include "core/model/options/initializer.h"

#include <limits.h>
#include <math.h>
#include <string.h>

const json_t *option_unwrap(const json_t *value)
{
    const json_t *inner = json_object_get(json_object_get(value, "config"), "value");
    inner = inner ? inner : json_object_get(value, "items");
    return inner && json_object_get(value, "class_name") ? inner : value;
}

/* A lone number may also come as a list of one. */
static bool to_number(const json_t *value, double *number)
{
    value = option_unwrap(value);
    value = json_array_size(value) == 1 ? json_array_get(value, 0) : value;
    *number = json_number_value(value);
    return json_is_number(value);
}

static bool to_int(const json_t *value, int *result)
{
    double number;
    if (!to_number(value, &number) || number != floor(number) || fabs(number) > INT_MAX)
        return false;
    *result = (int)number;
    return true;
}

static bool int_is_unset(const void *field)
{
    return *(const int *)field == 0;
}

static bool read_int(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    return json_is_null(value) || to_int(value, field);
}

static json_t *write_int(const void *field)
{
    return json_integer(*(const int *)field);
}

static bool number_is_unset(const void *field)
{
    return *(const double *)field == 0;
}

static bool read_number(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    return json_is_null(value) || to_number(value, field);
}

static json_t *write_number(const void *field)
{
    return json_real(*(const double *)field);
}

static bool flag_is_unset(const void *field)
{
    return !*(const bool *)field;
}

static bool read_flag(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    *(bool *)field = json_is_true(value) || json_number_value(value) != 0;
    return json_is_boolean(value) || json_is_integer(value) || json_is_null(value);
}

static json_t *write_flag(const void *field)
{
    return json_boolean(*(const bool *)field);
}

static bool optional_is_unset(const void *field)
{
    return !((const mr_optional *)field)->set;
}

static bool read_switch(arena *memory, const json_t *value, void *field)
{
    bool on;
    bool usable = read_flag(memory, value, &on);
    *(mr_optional *)field = (mr_optional){!json_is_null(value), on};
    return usable;
}

static json_t *write_switch(const void *field)
{
    const mr_optional *given = field;
    return given->set ? json_boolean(given->value != 0) : json_null();
}

static bool read_optional(arena *memory, const json_t *value, void *field)
{
    mr_optional *result = field;
    *result = (mr_optional){.set = !json_is_null(value)};
    return read_number(memory, value, &result->value);
}

static json_t *write_optional(const void *field)
{
    const mr_optional *given = field;
    return given->set ? json_real(given->value) : json_null();
}

static bool read_index(arena *memory, const json_t *value, void *field)
{
    int index = 0;
    bool usable = read_int(memory, value, &index);
    *(mr_optional *)field = (mr_optional){!json_is_null(value), index};
    return usable;
}

static json_t *write_index(const void *field)
{
    const mr_optional *given = field;
    if (!given->set)
        return json_null();
    bool is_whole = given->value == floor(given->value) && fabs(given->value) <= INT_MAX;
    return is_whole ? json_integer((json_int_t)given->value) : NULL;
}

static bool to_pair(const json_t *value, int pair[2])
{
    value = option_unwrap(value);
    bool has_two = json_array_size(value) == 2;
    return to_int(has_two ? json_array_get(value, 0) : value, &pair[0]) &&
           to_int(has_two ? json_array_get(value, 1) : value, &pair[1]);
}

static bool pair_is_unset(const void *field)
{
    const int *pair = field;
    return !pair[0] && !pair[1];
}

static bool read_pair(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    int *pair = field;
    /* Only in C does {3, 0} stand for {3, 3}, and write_pair has spelled that out. */
    return json_is_null(value) || (to_pair(value, pair) && pair[1] != 0);
}

static json_t *write_pair(const void *field)
{
    const int *pair = field;
    return pair_is_unset(field) ? json_null() : json_pack("[ii]", pair[0], pair[1] ? pair[1] : pair[0]);
}

static bool read_ends(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    return to_pair(value, field);
}

static json_t *write_ends(const void *field)
{
    const int *ends = field;
    return json_pack("[ii]", ends[0], ends[1]);
}

static bool sides_are_unset(const void *field)
{
    const int(*sides)[2] = (const int(*)[2])field;
    return pair_is_unset(sides[0]) && pair_is_unset(sides[1]);
}

static bool read_sides(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    int(*sides)[2] = field;
    value = option_unwrap(value);
    bool has_two = json_array_size(value) == 2;
    return to_pair(has_two ? json_array_get(value, 0) : value, sides[0]) &&
           to_pair(has_two ? json_array_get(value, 1) : value, sides[1]);
}

static json_t *write_sides(const void *field)
{
    const int(*sides)[2] = (const int(*)[2])field;
    return json_pack("[[ii][ii]]", sides[0][0], sides[0][1], sides[1][0], sides[1][1]);
}

static bool shape_is_unset(const void *field)
{
    return ((const mr_shape *)field)->rank == 0;
}

static bool read_shape(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    mr_shape *shape = field;
    value = option_unwrap(value);
    size_t rank = json_is_number(value) ? 1 : json_array_size(value);
    if (rank > MR_MAX_RANK || !(json_is_array(value) || json_is_number(value) || json_is_null(value)))
        return false;
    *shape = (mr_shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        const json_t *size = json_is_number(value) ? value : json_array_get(value, axis);
        int whole = MR_UNKNOWN;
        if (!json_is_null(size) && !to_int(size, &whole))
            return false;
        shape->dims[axis] = whole;
    }
    return true;
}

static json_t *write_shape(const void *field)
{
    const mr_shape *shape = field;
    json_t *list = shape->rank >= 0 && shape->rank <= MR_MAX_RANK ? json_array() : NULL;
    for (int axis = 0; list && axis < shape->rank; axis++)
        list = json_appended(list, json_integer(shape->dims[axis]));
    return list;
}

static json_t *write_open_shape(const void *field)
{
    json_t *list = shape_is_unset(field) ? json_null() : write_shape(field);
    for (size_t axis = 0; axis < json_array_size(list); axis++)
        if (json_integer_value(json_array_get(list, axis)) == MR_UNKNOWN)
            json_array_set_new(list, axis, json_null());
    return list;
}

static bool numbers_are_unset(const void *field)
{
    return ((const mr_numbers *)field)->count == 0;
}

typedef LIST(double) number_list;

static bool flatten(arena *memory, const json_t *value, int depth, number_list *numbers)
{
    if (json_is_number(value))
        return LIST_PUSH(memory, numbers, json_number_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        if (depth == MR_MAX_RANK || !flatten(memory, json_array_get(value, i), depth + 1, numbers))
            return false;
    return json_is_array(value);
}

static bool read_numbers(arena *memory, const json_t *value, void *field)
{
    number_list numbers = {0};
    bool usable = json_is_null(value) || flatten(memory, option_unwrap(value), 0, &numbers);
    *(mr_numbers *)field = (mr_numbers){numbers.count, numbers.items};
    return usable;
}

static json_t *write_numbers(const void *field)
{
    const mr_numbers *numbers = field;
    if (!numbers->count)
        return json_null();
    json_t *list = numbers->values ? json_array() : NULL;
    for (size_t i = 0; list && i < numbers->count; i++)
        list = json_appended(list, json_real(numbers->values[i]));
    return list;
}

static json_t *write_broadcast(const void *field)
{
    const mr_numbers *numbers = field;
    return numbers->count == 1 && numbers->values ? json_real(numbers->values[0]) : write_numbers(field);
}

static bool name_is_unset(const void *field)
{
    return !*(const char *const *)field;
}

static bool read_name(arena *memory, const json_t *value, void *field)
{
    /* Keras stores some functions, such as an activation, as an object around the name. */
    if (text_equal(json_string_at(value, "class_name"), "function"))
        value = json_object_get(value, "config");
    *(const char **)field = arena_string(memory, json_string_value(value));
    return json_is_string(value) || json_is_null(value);
}

static json_t *write_name(const void *field)
{
    return name_is_unset(field) ? json_null() : json_string(*(const char *const *)field);
}

static bool read_initializer(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    *(const char **)field = initializer_name(value);
    return !json_is_string(value) || *(const char **)field;
}

static bool regularizer_is_unset(const void *field)
{
    const mr_regularizer *penalty = field;
    return penalty->l1 == 0 && penalty->l2 == 0;
}

static bool to_factor(const json_t *value, double *factor)
{
    return !value || json_is_null(value) || to_number(value, factor);
}

static bool read_regularizer(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    const char *class_name = json_string_at(value, "class_name");
    const json_t *config = json_object_get(value, "config");
    mr_regularizer *penalty = field;
    *penalty = (mr_regularizer){0};
    if (json_is_null(value))
        return true;
    return (text_equal(class_name, "L1") || text_equal(class_name, "L2") || text_equal(class_name, "L1L2")) &&
           to_factor(json_object_get(config, "l1"), &penalty->l1) &&
           to_factor(json_object_get(config, "l2"), &penalty->l2);
}

static json_t *write_regularizer(const void *field)
{
    const mr_regularizer *penalty = field;
    if (regularizer_is_unset(field))
        return json_null();
    return json_pack("{ss s{sf sf}}", "class_name", "L1L2", "config", "l1", penalty->l1, "l2", penalty->l2);
}

static bool constraint_is_unset(const void *field)
{
    mr_constraint given = *(const mr_constraint *)field;
    return !given.kind && constraint_complete(&given);
}

static bool read_constraint(arena *memory, const json_t *value, void *field)
{
    (void)memory;
    return constraint_from_json(value, field);
}

static json_t *write_constraint(const void *field)
{
    return constraint_to_json(*(const mr_constraint *)field);
}

const option_codec *option_codec_of(option_kind kind)
{
    static const option_codec codecs[] = {
        [OPTION_INT] = {"a whole number", int_is_unset, read_int, write_int},
        [OPTION_NUMBER] = {"a finite number", number_is_unset, read_number, write_number},
        [OPTION_FLAG] = {"true or false", flag_is_unset, read_flag, write_flag},
        [OPTION_SWITCH] = {"true or false", optional_is_unset, read_switch, write_switch},
        [OPTION_OPTIONAL] = {"a finite number", optional_is_unset, read_optional, write_optional},
        [OPTION_INDEX] = {"one whole number", optional_is_unset, read_index, write_index},
        [OPTION_PAIR] = {"one or two whole numbers, not 0", pair_is_unset, read_pair, write_pair},
        [OPTION_ENDS] = {"one or two whole numbers", pair_is_unset, read_ends, write_ends},
        [OPTION_SIDES] = {"whole numbers for two axes", sides_are_unset, read_sides, write_sides},
        [OPTION_SHAPE] = {"a shape", shape_is_unset, read_shape, write_shape},
        [OPTION_OPEN_SHAPE] = {"a shape", shape_is_unset, read_shape, write_open_shape},
        [OPTION_NUMBERS] = {"finite numbers", numbers_are_unset, read_numbers, write_numbers},
        [OPTION_BROADCAST] = {"finite numbers", numbers_are_unset, read_numbers, write_broadcast},
        [OPTION_NAME] = {"a supported name", name_is_unset, read_name, write_name},
        [OPTION_INITIALIZER] = {"a supported initializer", name_is_unset, read_initializer, write_name},
        [OPTION_REGULARIZER] = {"L1, L2 or L1L2", regularizer_is_unset, read_regularizer, write_regularizer},
        [OPTION_CONSTRAINT] = {CONSTRAINT_EXPECTED, constraint_is_unset, read_constraint, write_constraint},
    };
    return (size_t)kind < COUNT_OF(codecs) ? &codecs[kind] : NULL;
}
