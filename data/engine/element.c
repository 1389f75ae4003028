/* Elements: the records of named arrays that a dataset yields. */
#include "data/engine/element.h"

#include "data/engine/dataset.h"

#include <string.h>

void element_reset(mr_element *element)
{
    scratch_reset(&element->memory);
    element->arrays = NULL;
    element->count = 0;
    element->capacity = 0;
    element->lazy = NULL;
    element->shortfalls = 0;
}

void *element_take(mr_element *element, size_t count, size_t size)
{
    return scratch_take(element->error, &element->memory, count, size);
}

static bool make_room(mr_element *element, int more)
{
    if (element->count + more <= element->capacity)
        return true;
    int capacity = 2 * element->capacity + more + 1;
    mr_array *arrays = element_take(element, (size_t)capacity, sizeof *arrays);
    if (!arrays)
        return false;
    if (element->count)
        memcpy(arrays, element->arrays, (size_t)element->count * sizeof *arrays);
    element->arrays = arrays;
    element->capacity = capacity;
    return true;
}

bool element_append(mr_element *element, const mr_array *array)
{
    if (!make_room(element, 1))
        return false;
    element->arrays[element->count++] = *array;
    return true;
}

mr_array *element_extend(mr_element *element, int count)
{
    if (!make_room(element, count))
        return NULL;
    element->count += count;
    return memset(element->arrays + element->count - count, 0, (size_t)count * sizeof *element->arrays);
}

static mr_array *find(const mr_element *element, const char *name)
{
    for (int i = 0; i < element->count; i++)
        if (strcmp(element->arrays[i].name, name) == 0)
            return &element->arrays[i];
    return NULL;
}

void *element_add(mr_element *element, const char *name, mr_dtype dtype, mr_shape shape)
{
    int64_t count = mr_shape_size(shape);
    if (count < 0) {
        error_set(element->error, MR_INVALID_ARGUMENT, "\"%s\" cannot have the shape %s", name,
                  shape_text(shape).text);
        return NULL;
    }
    void *values = element_take(element, (size_t)count, dtype_size(dtype));
    if (!values)
        return NULL;
    mr_array array = {name, dtype, shape, values};
    mr_array *replaced = find(element, name);
    if (replaced)
        *replaced = array;
    return replaced || element_append(element, &array) ? values : NULL;
}

bool element_add_label(mr_element *element, int64_t label)
{
    int64_t *value = element_add(element, "y", MR_INT64, (mr_shape){0});
    if (value)
        *value = label;
    return value != NULL;
}

bool element_add_text(mr_element *element, const char *name, const char *string)
{
    size_t size = strlen(string);
    void *bytes = element_add(element, name, MR_BYTES, MR_SHAPE((int64_t)size));
    return bytes && memcpy(bytes, string, size);
}

void element_remove(mr_element *element, const mr_array *array)
{
    ptrdiff_t place = array - element->arrays;
    element->count--;
    memmove(element->arrays + place, array + 1, (size_t)(element->count - place) * sizeof *array);
}

static const char *copy_string(mr_element *element, const char *string)
{
    return scratch_copy(element->error, &element->memory, string, strlen(string) + 1);
}

bool element_append_copies(mr_element *element, const mr_element *from)
{
    for (int i = 0; i < from->count; i++) {
        mr_array copy = from->arrays[i];
        copy.name = copy_string(element, copy.name);
        copy.data = scratch_copy(element->error, &element->memory, copy.data, array_bytes(&copy));
        if (!copy.name || !copy.data || !element_append(element, &copy))
            return false;
    }
    return true;
}

mr_array *element_need(mr_element *element, const char *name)
{
    mr_array *array = find(element, name);
    if (!array)
        error_set(element->error, MR_INVALID_ARGUMENT, "a stage needs an array \"%s\", and there is none",
                  name);
    return array;
}

mr_array *element_need_numbers(mr_element *element, const char *name)
{
    mr_array *array = element_need(element, name);
    if (!array || array->dtype != MR_BYTES)
        return array;
    error_set(element->error, MR_INVALID_ARGUMENT,
              "a stage needs numbers in \"%s\", which holds bytes; decode or tokenize them first", name);
    return NULL;
}

float *element_floats(mr_element *element, const mr_array *array)
{
    size_t count = (size_t)mr_shape_size(array->shape);
    float *values = element_take(element, count, sizeof *values);
    if (values)
        dtype_convert(values, MR_FLOAT32, array->data, array->dtype, count);
    return values;
}

static bool is_named(const char *name, const char *single, const char *prefix)
{
    return strcmp(name, single) == 0 || strncmp(name, prefix, strlen(prefix)) == 0;
}

bool element_materialize_into(mr_element *element, void *values)
{
    const lazy_array *lazy = element->lazy;
    element->lazy = NULL;
    element->arrays[lazy->index].data = values;
    return lazy->compute(lazy, element, values);
}

bool element_materialize(mr_element *element)
{
    if (!element->lazy)
        return true;
    void *values = element_take(element, array_bytes(&element->arrays[element->lazy->index]), 1);
    return values && element_materialize_into(element, values);
}

bool is_input_name(const char *name)
{
    return is_named(name, "x", "inputs/");
}

bool is_weight_name(const char *name)
{
    return is_named(name, "weight", "weights/");
}

bool is_label_name(const char *name)
{
    return is_named(name, "y", "labels/") || is_weight_name(name);
}

bool arrays_alike(const mr_array *a, const mr_array *b)
{
    return a->dtype == b->dtype && shape_equal(a->shape, b->shape) && strcmp(a->name, b->name) == 0;
}

void values_fill(void *values, mr_dtype dtype, size_t count, double number)
{
    size_t size = dtype_size(dtype);
    if (count)
        dtype_convert(values, dtype, &number, MR_FLOAT64, 1);
    for (size_t done = 1; done < count; done *= 2)
        memcpy((char *)values + done * size, values, (done < count - done ? done : count - done) * size);
}

size_t mr_element_count(const mr_element *element)
{
    return element ? (size_t)element->count : 0;
}

const mr_array *mr_element_at(const mr_element *element, size_t index)
{
    return index < mr_element_count(element) ? &element->arrays[index] : NULL;
}

const mr_array *mr_element_find(const mr_element *element, const char *name)
{
    return element && name ? find(element, name) : NULL;
}

int64_t mr_element_epoch(const mr_element *element)
{
    return element ? element->epoch : 0;
}

/* Only the element's spare memory changes. Running out of it must not hide the error being described. */
static const char *keep_text(const mr_element *element, const origin_string *described)
{
    scratch *memory = &((mr_element *)element)->memory;
    const char *copy = scratch_copy(&(error_state){0}, memory, described->text, strlen(described->text) + 1);
    return copy ? copy : "";
}

static const char *describe_row(const mr_element *element, int64_t row, origin_string (*describe)(origin))
{
    if (!element || row < 0 || row >= element->rows)
        return "";
    origin_string described = describe(element->origins[row]);
    return keep_text(element, &described);
}

const char *mr_element_id(const mr_element *element, int64_t row)
{
    origin_string id;
    bool has_id = element && row >= 0 && row < element->rows && origin_id(element->origins[row], &id);
    return has_id ? keep_text(element, &id) : NULL;
}

const char *mr_element_origin(const mr_element *element, int64_t row)
{
    return describe_row(element, row, origin_text);
}

const char *element_origin_with_partner(const mr_element *element, int64_t row)
{
    return describe_row(element, row, origin_text_with_partner);
}

void *mr_element_set(mr_element *element, const char *name, mr_dtype dtype, mr_shape shape)
{
    if (!element || element->error->code)
        return NULL;
    if (!name || !dtype_is_valid(dtype)) {
        error_set(element->error, MR_INVALID_ARGUMENT, "mr_element_set needs a name and a known type");
        return NULL;
    }
    const char *copy = copy_string(element, name);
    /* The callback may still hold the array that this replaces, so the list moves and leaves it alone. */
    mr_array *arrays = scratch_copy(element->error, &element->memory, element->arrays,
                                    (size_t)element->count * sizeof *arrays);
    if (!copy || !arrays)
        return NULL;
    element->arrays = arrays;
    element->capacity = element->count;
    void *values = element_add(element, copy, dtype, shape);
    if (values)
        memset(values, 0, array_bytes(&(mr_array){.dtype = dtype, .shape = shape}));
    return values;
}

double mr_element_random(mr_element *element)
{
    return element ? random_uniform(&element->random) : 0;
}

void mr_element_fail(mr_element *element, const char *format, ...)
{
    if (!element)
        return;
    if (!format) {
        error_set(element->error, MR_CALLBACK_ERROR, "a callback failed");
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    error_set_list(element->error, MR_CALLBACK_ERROR, format, arguments);
    va_end(arguments);
}
