/* Results as JSON. */
#include "json.h"

#include "terminal.h"

#include <math.h>
#include <stdlib.h>

json_t *json_of_name(const char *name)
{
    json_t *value = name ? json_string(name) : json_null();
    if (value)
        return value;
    char *spelled = printable_name(name);
    value = json_string(spelled);
    free(spelled);
    return value;
}

json_t *json_of_number(double number)
{
    if (!isfinite(number))
        return json_null();
    return number == trunc(number) && fabs(number) < 1e9 ? json_integer((json_int_t)number)
                                                         : json_real(number);
}

json_t *json_of_shape(mr_shape shape)
{
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        sizes = json_with_item(sizes,
                               shape.dims[axis] == MR_UNKNOWN ? json_null() : json_integer(shape.dims[axis]));
    return sizes;
}

json_t *json_of_scores(const mr_scores *scores)
{
    json_t *members = scores ? json_object() : json_null();
    for (size_t i = 0; scores && i < scores->count; i++)
        members = json_with_member(members, scores->names[i], json_of_number(scores->values[i]));
    return members;
}

json_t *json_with_item(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *json_with_member(json_t *members, const char *name, json_t *value)
{
    json_t *key = json_of_name(name);
    bool added = json_object_set_new(members, json_string_value(key), value) == 0;
    json_decref(key);
    if (added)
        return members;
    json_decref(members);
    return NULL;
}

void print_json_part(mr_context *mr, json_t *value)
{
    if (json_dumpf(value, stdout, JSON_REAL_PRECISION(9)) != 0 && !ferror(stdout))
        mr_error_raise(mr, "out of memory for the result");
    json_decref(value);
}

void print_json(mr_context *mr, json_t *value)
{
    print_json_part(mr, value);
    putchar('\n');
}

void print_json_output(mr_context *mr, const char *path)
{
    print_json(mr, json_pack("{so}", "output", json_of_name(path)));
}
