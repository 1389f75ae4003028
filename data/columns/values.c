/* The value in a column's array, as a number or as a category. */
#include "data/columns/values.h"

#include "data/tables/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

enum {
    LONGEST_SPELLING = 32
};

/* Without the spaces around it. */
static char *copy_text(mr_element *element, const mr_array *array)
{
    const char *start = array->data;
    size_t size = array_bytes(array);
    for (; size && *start == ' '; size--)
        start++;
    while (size && start[size - 1] == ' ')
        size--;
    char *copy = element_take(element, size + 1, 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, start, size);
    copy[size] = '\0';
    return copy;
}

static bool read_text_as_number(mr_element *element, const mr_array *array, double *value)
{
    const char *field = copy_text(element, array);
    if (!field || number_is_missing(field))
        return field != NULL;
    written_number number = number_parse(field);
    if (number.is_number)
        return number_settle(element->error, field, number, (marks){0}, ',', value);
    return FAIL(element->error, MR_BAD_DATA,
                "\"%.60s\" in column \"%s\" is not a number, as that column's values were in training; "
                "correct it, or open the table with .preprocessing",
                field, column_name_of(array));
}

bool column_number(mr_element *element, const mr_array *array, double *value)
{
    *value = NAN;
    if (array->dtype == MR_BYTES)
        return read_text_as_number(element, array, value);
    if (array->shape.rank && mr_shape_size(array->shape) != 1)
        return FAIL(element->error, MR_INVALID_ARGUMENT,
                    "column \"%s\" holds %s values, not one; encode the examples before they are batched",
                    column_name_of(array), shape_text(array->shape).text);
    if (array->dtype == MR_FLOAT64)
        *value = *(const double *)array->data;
    else
        dtype_convert(value, MR_FLOAT64, array->data, array->dtype, 1);
    *value = isfinite(*value) ? *value : NAN;
    return true;
}

static const char *spell_number(mr_element *element, double value)
{
    char *spelled = element_take(element, LONGEST_SPELLING, 1);
    if (!spelled || isnan(value))
        return spelled ? "" : NULL;
    snprintf(spelled, LONGEST_SPELLING, value == trunc(value) ? "%.17g" : "%.15g", value + 0.0);
    char *comma = strchr(spelled, ','); /* of the program's locale */
    if (comma)
        *comma = '.';
    return spelled;
}

static const char *fold_unicode(mr_element *element, const mr_array *array, const char *word)
{
    utf8proc_option_t form = UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE | UTF8PROC_STABLE;
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)word;
    utf8proc_ssize_t size = (utf8proc_ssize_t)strlen(word);
    utf8proc_ssize_t count = utf8proc_decompose(bytes, size, NULL, 0, form);
    if (count < 0) {
        error_set(element->error, MR_BAD_DATA, "the value in column \"%s\" is not UTF-8; ignore that column",
                  column_name_of(array));
        return NULL;
    }
    utf8proc_int32_t *points = element_take(element, (size_t)count + 1, sizeof *points);
    if (points)
        utf8proc_reencode(points, utf8proc_decompose(bytes, size, points, count, form), form);
    return (const char *)points;
}

/* A table's reader takes true and false for numbers, and cannot know how many digits an id has. */
static const char *spell_if_number(mr_element *element, const char *word)
{
    enum {
        EXACT_DIGITS = 15
    };
    if (*word >= 'a')
        return strcmp(word, "true") == 0 ? "1" : strcmp(word, "false") == 0 ? "0" : word;
    size_t digits = strspn(word, "0123456789");
    if ((!word[digits] && *word != '0') || digits > EXACT_DIGITS || strchr(word, 'e'))
        return word;
    written_number number = number_parse(word);
    return number.is_number && number.doubtful_mark != ',' ? spell_number(element, number.value) : word;
}

const char *column_category(mr_element *element, const mr_array *array)
{
    double value;
    if (array->dtype != MR_BYTES)
        return column_number(element, array, &value) ? spell_number(element, value) : NULL;
    char *word = copy_text(element, array);
    for (char *next = word; next && *next; next++) {
        if ((uint8_t)*next > 127)
            return fold_unicode(element, array, word);
        *next = (char)(*next >= 'A' && *next <= 'Z' ? *next + 32 : *next);
    }
    return word ? spell_if_number(element, word) : NULL;
}
