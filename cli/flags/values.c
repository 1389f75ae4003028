/* The kinds of value that a flag can have. */
#include "flags/values.h"

#include "flags/flags.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Every reader has the same parameters, and few need them all. */
#define READER(name) \
    const char *name(char *word __attribute__((unused)), const char *shown __attribute__((unused)), \
                     void *field)

READER(read_switch)
{
    *(bool *)field = true;
    return NULL;
}

READER(read_yes)
{
    *(mr_optional *)field = (mr_optional)MR_SET(1);
    return NULL;
}

READER(read_no)
{
    *(mr_optional *)field = (mr_optional)MR_SET(0);
    return NULL;
}

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *read_digits(const char *word, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(word, &end, 10);
    return *word >= '0' && *word <= '9' && !errno && *number <= most ? end : NULL;
}

READER(read_seed)
{
    const char *end = read_digits(word, UINT64_MAX, field);
    return end && !*end ? NULL : "a whole number from 0";
}

READER(read_positive)
{
    const char *end = read_digits(word, INT_MAX, field);
    return end && !*end && *(int64_t *)field ? NULL : "a whole number from 1 to 2147483647";
}

static bool read_whole_numbers(const char *word, uint64_t least, setting_list *list)
{
    *list = (setting_list){0};
    uint64_t number;
    for (const char *at = word;
         list->count < MOST_SETTINGS && (at = read_digits(at, INT_MAX, &number)) && number >= least; at++) {
        list->values[list->count++] = (double)number;
        if (*at != ',')
            return !*at;
    }
    return false;
}

READER(read_settings)
{
    return read_whole_numbers(word, 1, field) ? NULL : "up to 64 whole numbers from 1, such as 1,10,100";
}

READER(read_indices)
{
    return read_whole_numbers(word, 0, field) ? NULL : "up to 64 whole numbers from 0, such as 0,1,1,0";
}

READER(read_number)
{
    char *end;
    double number = strtod(word, &end);
    if (end != word && *end == '/')
        number /= strtod(end + 1, &end);
    *(mr_optional *)field = (mr_optional)MR_SET(number);
    return end != word && !*end && isfinite(number) ? NULL : "a number such as 0.5 or 1/255";
}

READER(read_share)
{
    const mr_optional *share = field;
    return !read_number(word, shown, field) && share->value > 0 && share->value < 1
               ? NULL
               : "a number between 0 and 1";
}

READER(read_choice)
{
    int *place = field;
    *place = 1;
    for (const char *name = shown; *name; name += *name == '|', ++*place) {
        size_t length = strcspn(name, "|");
        if (strlen(word) == length && strncmp(name, word, length) == 0)
            return NULL;
        name += length;
    }
    return shown;
}

READER(read_chosen_text)
{
    *(const char **)field = word;
    return read_choice(word, shown, &(int){0});
}

READER(read_text)
{
    *(const char **)field = word;
    return *word ? NULL : shown;
}

READER(read_list)
{
    size_t length = strlen(word);
    if (!length || word[0] == ',' || word[length - 1] == ',' || strstr(word, ",,"))
        return "names with commas between them";
    const char ***list = field;
    free(*list);
    *list = calloc(length + 1, sizeof **list);
    for (size_t i = 0; *list && word; i++)
        (*list)[i] = strsep(&word, ",");
    return *list ? NULL : "more memory than there is";
}

READER(read_image_size)
{
    uint64_t height;
    const char *end = read_digits(word, INT_MAX, &height);
    uint64_t width = height;
    if (end && (*end == 'x' || *end == 'X'))
        end = read_digits(end + 1, INT_MAX, &width);
    *(image_size *)field = (image_size){(int)height, (int)width};
    return end && !*end && height && width ? NULL : "a height and a width such as 224x224";
}
