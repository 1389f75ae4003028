/* The value in a column's array, as a number or as a category. */
#include "data/columns/values.h"

#include "data/tables/fields/missing.h"
#include "data/tables/fields/number.h"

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
    double stored = array_value(array, 0);
    *value = isfinite(stored) ? stored : NAN;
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

static const char *spell_array(mr_element *element, const mr_array *array)
{
    double value;
    if (!column_number(element, array, &value))
        return NULL;
    if (!(fabs(value) >= 0x1p53))
        return spell_number(element, value);
    error_set(element->error, MR_INVALID_ARGUMENT,
              "column \"%s\" has numbers too long to tell apart; name it in --categories",
              column_name_of(array));
    return NULL;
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

const char *category_plainly(mr_element *element, const char *category)
{
    if (*category >= 'a')
        return strcmp(category, "true") == 0 ? "1" : strcmp(category, "false") == 0 ? "0" : category;
    written_number number = strchr(category, 'e') ? (written_number){0} : number_parse(category);
    bool is_exact = number.is_number && number.doubtful_mark != ',' && fabs(number.value) < 0x1p53;
    return is_exact ? spell_number(element, number.value) : category;
}

const char *column_category(mr_element *element, const mr_array *array)
{
    if (array->dtype != MR_BYTES)
        return spell_array(element, array);
    char *word = copy_text(element, array);
    for (char *next = word; next && *next; next++) {
        if ((uint8_t)*next > 127)
            return fold_unicode(element, array, word);
        *next = (char)(*next >= 'A' && *next <= 'Z' ? *next + 32 : *next);
    }
    return word;
}
