/* Transforms that change an array's name, type or shape: rename, cast, reshape, one_hot and pad_sequences. */
#include "data/engine/reader.h"
#include "data/images/roles.h"
#include "data/preprocessing/remember.h"

#include <millrace/sequences.h>

#include <string.h>

static bool apply_rename(const invocation *self, mr_element *element)
{
    const char *new_name = *(const char *const *)self->settings;
    mr_array *array = element_need(element, self->name);
    if (!array)
        return false;
    const mr_array *other = mr_element_find(element, new_name);
    if (other && other != array)
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "\"%s\" cannot be renamed: there is a \"%s\" already", self->name, new_name);
    array->name = new_name;
    if (!new_name)
        memmove(array, array + 1, (size_t)(element->arrays + --element->count - array) * sizeof *array);
    return true;
}

static bool apply_cast(const invocation *self, mr_element *element)
{
    mr_dtype dtype = *(const mr_dtype *)self->settings;
    const mr_array *array = element_need(element, self->name);
    if (!array || array->dtype == dtype)
        return array != NULL;
    mr_array from = *array;
    void *values = element_add(element, self->name, dtype, from.shape);
    if (values)
        dtype_convert(values, dtype, from.data, from.dtype, (size_t)mr_shape_size(from.shape));
    return values != NULL;
}

static bool apply_reshape(const invocation *self, mr_element *element)
{
    const mr_shape *shape = self->settings;
    mr_array *array = element_need(element, self->name);
    if (!array)
        return false;
    if (mr_shape_size(array->shape) != mr_shape_size(*shape))
        return FAIL(element->error, MR_BAD_DATA, "\"%s\" is %s, which cannot be reshaped to %s", self->name,
                    shape_text(array->shape).text, shape_text(*shape).text);
    array->shape = *shape;
    return true;
}

static bool open_one_hot(reader *self)
{
    int *classes = self->state;
    *classes = *(const int *)self->dataset->settings;
    for (const char *const *name = *classes ? NULL : self->how.class_names; name && *name; name++)
        ++*classes;
    return true;
}

static bool apply_one_hot(const invocation *self, mr_element *element)
{
    int classes = *(const int *)self->reader->state;
    const mr_array *array = element_need_numbers(element, self->name);
    if (!array)
        return false;
    mr_array from = *array;
    mr_shape shape = from.shape;
    if (shape.rank == MR_MAX_RANK)
        return FAIL(element->error, MR_INVALID_ARGUMENT, "\"%s\" has too many axes for one_hot", self->name);
    shape.dims[shape.rank++] = classes;
    float *rows = element_add(element, self->name, MR_FLOAT32, shape);
    for (int64_t i = 0; rows && i < mr_shape_size(from.shape); i++, rows += classes) {
        double label = array_value(&from, i);
        if (!(label >= 0 && label < classes && label == trunc(label)))
            return FAIL(element->error, MR_BAD_DATA, "its label %g is not a class from 0 to %d", label,
                        classes - 1);
        memset(rows, 0, (size_t)classes * sizeof *rows);
        rows[(int)label] = 1;
    }
    return rows != NULL;
}

static bool apply_pad_sequences(const invocation *self, mr_element *element)
{
    const mr_dataset_pad_sequences_options *options = self->settings;
    const mr_array *array = element_need_numbers(element, self->name);
    if (!array || !array->shape.rank)
        return FAIL(element->error, MR_INVALID_ARGUMENT, "\"%s\" is a scalar, not a sequence to pad",
                    self->name);
    mr_array from = *array;
    mr_shape shape = shape_with_first(options->length, shape_without_first(from.shape));
    char *values = element_add(element, self->name, from.dtype, shape);
    if (!values)
        return false;
    values_fill(values, from.dtype, (size_t)mr_shape_size(shape), options->value);
    size_t item = (size_t)mr_shape_size(shape) / (size_t)options->length * dtype_size(from.dtype);
    size_t given = (size_t)from.shape.dims[0];
    size_t kept = given < (size_t)options->length ? given : (size_t)options->length;
    if (kept)
        memcpy(values + (options->pad_end ? 0 : (size_t)options->length - kept) * item,
               (const char *)from.data + (options->truncate_end ? 0 : given - kept) * item, kept * item);
    return true;
}

static const dataset_kind rename_kind = {.name = "rename", .apply = apply_rename};
static const dataset_kind cast_kind = {.name = "cast", .apply = apply_cast};
static const dataset_kind reshape_kind = {.name = "reshape", .apply = apply_reshape};
static const dataset_kind pad_sequences_kind = {.name = "pad_sequences", .apply = apply_pad_sequences};
static const dataset_kind one_hot_kind = {
    .name = "one_hot",
    .apply = apply_one_hot,
    .state_size = sizeof(int),
    .open = open_one_hot,
};

mr_dataset *mr_dataset_rename(mr_dataset *dataset, const char *name, const char *new_name)
{
    if (!name)
        return dataset_refuse(dataset, "a rename needs the name of an array, and it is NULL");
    mr_dataset *self = array_transform_new(dataset, &rename_kind, name, NULL, sizeof new_name);
    if (!self)
        return NULL;
    *(const char **)self->settings = arena_string(&self->base.memory, new_name);
    if (new_name && is_input_name(new_name))
        dataset_remember(self, json_pack("{ss ss}", "stage", "rename", "new_name", new_name));
    else
        dataset_note(self, "%s", new_name ? new_name : "");
    if (new_name && (strcmp(name, "y") == 0 || strcmp(new_name, "y") == 0))
        self->is.has_renamed_labels = strcmp(new_name, "y") != 0;
    self->makes_input_a_label = strcmp(name, "x") == 0 && new_name && is_label_name(new_name);
    if (strcmp(name, "y") == 0 && !new_name) {
        self->is.class_names = NULL;
        self->is.class_count = 0;
    }
    if (new_name && (is_label_name(new_name) || is_input_name(new_name)))
        dataset_tell_role(self, name, is_label_name(new_name) ? ROLE_NUMBERS : ROLE_IMAGE);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_cast_ex(const mr_dataset_cast_options *options)
{
    mr_dataset_cast_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!dtype_is_valid(given.dtype))
        return dataset_refuse(given.dataset, "a cast needs a known type");
    mr_dataset *self =
        array_transform_new(given.dataset, &cast_kind, given.name, &given.dtype, sizeof given.dtype);
    dataset_remember(self, json_pack("{ss ss}", "stage", "cast", "dtype", mr_dtype_name(given.dtype)));
    return dataset_finish(self);
}

mr_dataset *mr_dataset_reshape_ex(const mr_dataset_reshape_options *options)
{
    mr_dataset_reshape_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (mr_shape_size(given.shape) < 0)
        return dataset_refuse(given.dataset, "a reshape needs a shape whose sizes are all known");
    mr_dataset *self =
        array_transform_new(given.dataset, &reshape_kind, given.name, &given.shape, sizeof given.shape);
    dataset_remember(self, json_pack("{ss ss}", "stage", "reshape", "shape", shape_text(given.shape).text));
    return dataset_finish(self);
}

mr_dataset *mr_dataset_one_hot_ex(const mr_dataset_one_hot_options *options)
{
    mr_dataset_one_hot_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.classes < 0 || (!given.classes && !given.dataset->is.class_count))
        return dataset_refuse(given.dataset,
                              "one_hot needs a positive number of classes, or labels that are names");
    mr_dataset *self = array_transform_new(given.dataset, &one_hot_kind, given.name ? given.name : "y",
                                           &given.classes, sizeof given.classes);
    dataset_note(self, "%d", given.classes);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_pad_sequences_ex(const mr_dataset_pad_sequences_options *options)
{
    mr_dataset_pad_sequences_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.length < 1 || !isfinite(given.value))
        return dataset_refuse(given.dataset, "pad_sequences needs a positive length and a finite value");
    mr_dataset *self =
        array_transform_new(given.dataset, &pad_sequences_kind, given.name, &given, sizeof given);
    if (self)
        self->is.longest_list = 0;
    dataset_remember(self, json_pack("{ss si sb sb sf}", "stage", "pad_sequences", "length", given.length,
                                     "pad_end", given.pad_end, "truncate_end", given.truncate_end, "value",
                                     given.value));
    return dataset_finish(self);
}
