/* Legends: which value of a mask stands for which class. */
#include "data/masks/legend.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/preprocessing/remember.h"

#include <limits.h>
#include <stdlib.h>

bool legend_count_up(arena *memory, mask_legend *legend, int64_t classes)
{
    if (classes > MASK_VALUE_COUNT)
        return FAIL(memory->error, MR_UNSUPPORTED, "a mask cannot tell %" PRId64 " classes apart, only %d",
                    classes, MASK_VALUE_COUNT);
    legend->values.count = 0;
    for (int64_t value = 0; value < classes; value++)
        if (!LIST_PUSH(memory, &legend->values, (uint16_t)value))
            return false;
    return true;
}

static bool read_entry(arena *memory, const json_t *entry, mask_legend *legend)
{
    const json_t *values = json_object_get(entry, "values");
    json_int_t last = -1;
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_int_t value = json_integer_value(json_array_get(values, i));
        if (value <= last || value >= MASK_VALUE_COUNT ||
            !LIST_PUSH(memory, &legend->values, (uint16_t)value))
            break;
        last = value;
    }
    const char **names = (const char **)remembered_strings(memory, entry, "classes");
    size_t name_count = text_count(names);
    for (size_t i = 0; i < name_count; i++)
        names[i] = arena_string(memory, names[i]);
    legend->names = name_count ? names : NULL;
    legend->is_blurred = json_is_true(json_object_get(entry, "blurred"));
    legend->has_palette = json_is_true(json_object_get(entry, "palette"));
    size_t count = legend->values.count;
    if (!count || count != json_array_size(values) || (name_count && name_count != count))
        error_set(memory->error, MR_BAD_DATA, "the saved preprocessing has a damaged list of mask values");
    return !memory->error->code;
}

bool legend_recall(arena *memory, const char *preprocessing, mask_legend *legend)
{
    *legend = (mask_legend){0};
    json_t *transforms = remembered_skim(memory->error, preprocessing);
    const json_t *entry = remembered_find(transforms, "masks");
    bool done = transforms && (!entry || read_entry(memory, entry, legend));
    json_decref(transforms);
    return done;
}

json_t *legend_entry(const mask_legend *legend)
{
    json_t *values = json_array();
    for (size_t i = 0; i < legend->values.count; i++)
        values = json_appended(values, json_integer(legend->values.items[i]));
    json_t *entry = json_pack("{ss so sb sb}", "stage", "masks", "values", values, "blurred",
                              legend->is_blurred, "palette", legend->has_palette);
    return legend->names ? json_with(entry, "classes", json_strings(legend->names, legend->values.count))
                         : entry;
}

static int compare_values(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

int64_t legend_find(const mask_legend *legend, uint16_t value)
{
    const uint16_t *values = legend->values.items;
    const uint16_t *found =
        values ? bsearch(&value, values, legend->values.count, sizeof value, compare_values) : NULL;
    return found ? found - values : -1;
}

const char *legend_text(arena *memory, const mask_legend *legend)
{
    enum {
        MOST_SHOWN = 12
    };
    const uint16_t *values = legend->values.items;
    size_t count = legend->values.count;
    text list = {.memory = memory};
    bool is_range = count > 2 && (size_t)(values[count - 1] - values[0]) == count - 1;
    if (is_range)
        text_append(&list, "%d to %d", values[0], values[count - 1]);
    for (size_t i = 0; !is_range && i < count; i++)
        if (i < MOST_SHOWN || i == count - 1)
            text_append(&list, "%s%d", !i ? "" : i > MOST_SHOWN ? ", ..., " : ", ", values[i]);
    return text_string(&list);
}

void legend_color(int64_t number, uint8_t *color)
{
    color[0] = color[1] = color[2] = 0;
    for (int bit = 0; bit < 3 * CHAR_BIT; bit++)
        color[bit % 3] |= (uint8_t)((number >> bit & 1) << (CHAR_BIT - 1 - bit / 3));
}

/* What a stored value stands for, before it is looked up. */
static uint16_t meant_value(const mask_legend *legend, mask_form form, uint16_t stored)
{
    bool is_black_and_white = legend->values.count == 2 && legend_find(legend, MASK_WHITE) == 1;
    if (is_black_and_white && form == MASK_BILEVEL)
        return stored ? MASK_WHITE : 0;
    if (is_black_and_white && stored < MASK_WHITE && (legend->is_blurred || form == MASK_LOSSY))
        return stored > MASK_WHITE / 2 ? MASK_WHITE : 0;
    return stored;
}

/* Like any unknown class, it is no bad example to skip. */
static bool refuse_value(const mask_legend *legend, uint16_t value, mr_element *element)
{
    arena memory = {.error = element->error};
    error_set(element->error, MR_INVALID_ARGUMENT,
              "its mask holds the value %d, but the model's classes are %s; correct the mask, or, if the "
              "values now mean something else, give --new-preprocessing",
              value, legend_text(&memory, legend));
    arena_free(&memory);
    return false;
}

bool legend_apply(const mask_legend *legend, const mask_file *mask, mr_element *element)
{
    if (mask->form == MASK_LOSSY && (legend->values.count != 2 || legend_find(legend, MASK_WHITE) != 1))
        return FAIL(element->error, MR_BAD_DATA,
                    "its mask is JPEG or lossy WebP, which changes class numbers; export it as PNG");
    mr_shape shape = MR_SHAPE(mask->height, mask->width);
    bool is_wide = legend->values.count > UINT8_MAX + 1;
    void *classes = element_add(element, "y", is_wide ? MR_UINT16 : MR_UINT8, shape);
    bool *counts = classes ? element_add(element, COUNTED_PIXELS_NAME, MR_BOOL, shape) : NULL;
    int64_t place = -1;
    for (int64_t i = 0; counts && i < mask->height * mask->width; i++) {
        uint16_t value = mask->values[i];
        if (!i || value != mask->values[i - 1]) {
            place = legend_find(legend, meant_value(legend, mask->form, value));
            if (place < 0 && value != MASK_WHITE)
                return refuse_value(legend, value, element);
        }
        counts[i] = place >= 0;
        if (is_wide)
            ((uint16_t *)classes)[i] = counts[i] ? (uint16_t)place : 0;
        else
            ((uint8_t *)classes)[i] = counts[i] ? (uint8_t)place : 0;
    }
    return counts != NULL;
}
