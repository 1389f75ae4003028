/* Matching classes by name, and renumbering a source's labels. */
#include "data/engine/classes.h"

#include "data/engine/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DIGITS = 15 /* that a double holds exactly */
};

typedef struct spelled_number {
    char text[24];
} spelled_number;

static spelled_number spell(int64_t number)
{
    spelled_number spelled;
    snprintf(spelled.text, sizeof spelled.text, "%" PRId64, number);
    return spelled;
}

bool class_is_number(const char *name, int64_t *number)
{
    const char *digits = name + (*name == '-' || *name == '+');
    size_t count = strspn(digits, "0123456789");
    bool is_number = count && count <= MOST_DIGITS && !digits[count];
    *number = is_number ? strtoll(name, NULL, 10) : 0;
    return is_number;
}

bool class_list_open(class_list *self, arena *memory, const char *const *names)
{
    *self = (class_list){.names.memory = memory, .numbers.memory = memory};
    for (; *names; names++) {
        int64_t number;
        spelled_number plain = class_is_number(*names, &number) ? spell(number) : (spelled_number){""};
        self->has_numbers |= *plain.text != '\0';
        if (!name_index_append(&self->names, *names, strlen(*names)) ||
            !name_index_append(&self->numbers, plain.text, strlen(plain.text)))
            return false;
    }
    return true;
}

static int64_t find_number(const class_list *self, int64_t number)
{
    spelled_number plain = spell(number);
    return name_index_find(&self->numbers, plain.text, strlen(plain.text));
}

int64_t class_list_find(const class_list *self, const char *name)
{
    int64_t number;
    int64_t place = name_index_find(&self->names, name, strlen(name));
    return place < 0 && class_is_number(name, &number) ? find_number(self, number) : place;
}

static bool prepare_for_names(reader *source)
{
    const traits *is = &source->dataset->is;
    class_list wanted;
    int64_t *numbering = class_list_open(&wanted, source->how.memory, source->how.class_names)
                             ? arena_allocate(source->how.memory, (size_t)is->class_count, sizeof *numbering)
                             : NULL;
    for (int i = 0; numbering && i < is->class_count; i++) {
        numbering[i] = class_list_find(&wanted, is->class_names[i]);
        if (numbering[i] != i)
            source->numbering = numbering;
    }
    return numbering != NULL;
}

/* Where no class is named by a number, a number can only be a class's place. */
static bool prepare_for_numbers(reader *source)
{
    const char *const *names = source->how.names_of_numbers;
    class_list *wanted = arena_allocate(source->how.memory, 1, sizeof *wanted);
    if (!wanted || !class_list_open(wanted, source->how.memory, names))
        return false;
    for (int64_t i = 0; wanted->has_numbers && names[i]; i++)
        if (find_number(wanted, i) != i)
            source->numbered = wanted;
    return true;
}

bool classes_prepare(reader *source)
{
    const char *const *own = source->dataset->is.class_names;
    if (own)
        return source->how.class_names == own || prepare_for_names(source);
    return !source->how.names_of_numbers || prepare_for_numbers(source);
}

/* Whether the example's label is one whole number. */
static bool read_label(const mr_element *element, int64_t *label)
{
    const mr_array *y = mr_element_find(element, "y");
    double value = NAN;
    if (y && y->data && y->dtype != MR_BYTES && mr_shape_size(y->shape) == 1)
        value = array_value(y, 0);
    bool is_whole = value == trunc(value) && fabs(value) < 0x1p53;
    *label = is_whole ? (int64_t)value : -1;
    return is_whole;
}

static bool write_label(mr_element *element, int64_t label)
{
    const mr_array *y = mr_element_find(element, "y");
    mr_dtype dtype = dtype_is_float(y->dtype) ? MR_FLOAT32 : MR_INT64;
    void *value = element_add(element, "y", dtype, y->shape);
    if (value)
        values_fill(value, dtype, 1, (double)label);
    return value != NULL;
}

static bool refuse_class(mr_element *element, const char *name)
{
    return FAIL(element->error, MR_BAD_DATA,
                "its class \"%s\" is not among the known classes; rename that class or leave it out", name);
}

bool classes_renumber(const reader *source, mr_element *element)
{
    int64_t label;
    if (source->numbered && read_label(element, &label)) {
        int64_t place = find_number(source->numbered, label);
        return place >= 0 ? write_label(element, place) : refuse_class(element, spell(label).text);
    }
    if (!source->numbering)
        return true;
    const traits *is = &source->dataset->is;
    if (!read_label(element, &label) || label < 0 || label >= is->class_count)
        return FAIL(element->error, MR_BAD_DATA,
                    "its label is not the number of one of its classes, so it cannot be matched by name");
    return source->numbering[label] >= 0 ? write_label(element, source->numbering[label])
                                         : refuse_class(element, is->class_names[label]);
}
