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
        if (!LIST_PUSH(memory, &legend->values, (mask_value)value))
            return false;
    return true;
}

static bool is_value(json_int_t value, bool among_colors)
{
    return among_colors ? value / MASK_COLOR == 1 : value < MASK_VALUE_COUNT;
}

static bool read_entry(arena *memory, const json_t *entry, mask_legend *legend)
{
    const json_t *values = json_object_get(entry, "values");
    json_int_t last = -1;
    bool has_colors = is_value(json_integer_value(json_array_get(values, 0)), true);
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_int_t value = json_integer_value(json_array_get(values, i));
        if (value <= last || !is_value(value, has_colors) || (has_colors && i == MOST_MASK_COLORS) ||
            !LIST_PUSH(memory, &legend->values, (mask_value)value))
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
    return (int)*(const mask_value *)a - (int)*(const mask_value *)b;
}

int64_t legend_find(const mask_legend *legend, mask_value value)
{
    const mask_value *values = legend->values.items;
    const mask_value *found =
        values ? bsearch(&value, values, legend->values.count, sizeof value, compare_values) : NULL;
    return found ? found - values : -1;
}

const char *mask_value_text(arena *memory, mask_value value)
{
    return value < MASK_COLOR ? arena_format(memory, "%" PRIu32, value)
                              : arena_format(memory, "#%06" PRIx32, value - MASK_COLOR);
}

const char *legend_text(arena *memory, const mask_legend *legend)
{
    enum {
        MOST_SHOWN = 12
    };
    const mask_value *values = legend->values.items;
    size_t count = legend->values.count;
    text list = {.memory = memory};
    bool is_range =
        count > 2 && !legend_has_colors(legend) && (size_t)(values[count - 1] - values[0]) == count - 1;
    if (is_range)
        text_append(&list, "%" PRIu32 " to %" PRIu32, values[0], values[count - 1]);
    for (size_t i = 0; !is_range && i < count; i++) {
        const char *name = i < MOST_SHOWN || i == count - 1 ? mask_value_text(memory, values[i]) : NULL;
        if (name)
            text_append(&list, "%s%s", !i ? "" : i > MOST_SHOWN ? ", ..., " : ", ", name);
    }
    return text_string(&list);
}

void legend_color(int64_t number, uint8_t *color)
{
    color[0] = color[1] = color[2] = 0;
    for (int bit = 0; bit < 3 * CHAR_BIT; bit++)
        color[bit % 3] |= (uint8_t)((number >> bit & 1) << (CHAR_BIT - 1 - bit / 3));
}

static bool is_black_and_white(const mask_legend *legend)
{
    return legend->values.count == 2 && legend_find(legend, MASK_WHITE) == 1;
}

/* What a stored value stands for, before it is looked up. */
static mask_value meant_value(const mask_legend *legend, stored_form form, mask_value stored)
{
    if (legend_has_colors(legend))
        return mask_color_of(stored);
    if (legend->other_white && stored == legend->other_white)
        return legend->values.items[1];
    if (!is_black_and_white(legend))
        return stored;
    if (form == STORED_BILEVEL)
        return stored ? MASK_WHITE : 0;
    if (stored < MASK_WHITE && (legend->is_blurred || form == STORED_LOSSY))
        return stored > MASK_WHITE / 2 ? MASK_WHITE : 0;
    return stored;
}

/* Like any unknown class, it is no bad example to skip. */
static bool refuse_value(const mask_legend *legend, mask_value value, mr_element *element)
{
    arena memory = {.error = element->error};
    const char *found = mask_value_text(&memory, value);
    const char *known = legend_text(&memory, legend);
    if (!element->error->code)
        error_set(element->error, MR_INVALID_ARGUMENT,
                  "its mask holds the value %s, but the model's classes are %s; correct the mask, or, if the "
                  "values now mean something else, give --new-preprocessing",
                  found, known);
    arena_free(&memory);
    return false;
}

static bool check_form(const mask_legend *legend, const mask_file *mask, error_state *error)
{
    if (mask->form == STORED_LOSSY && !is_black_and_white(legend))
        return FAIL(error, MR_BAD_DATA,
                    "its mask has JPEG or lossy WebP compression, which changes classes; export it as PNG");
    if (legend_has_colors(legend) ? mask->is_rgb : !mask->has_colors)
        return true;
    return FAIL(error, MR_BAD_DATA,
                "its mask has %s, but the classes are %s; save all masks in one way: as grey, with one "
                "palette, or as RGB",
                mask->has_colors ? "RGB colours" : "numbers", mask->has_colors ? "numbers" : "RGB colours");
}

bool legend_apply(const mask_legend *legend, const mask_file *mask, mr_element *element)
{
    if (!check_form(legend, mask, element->error))
        return false;
    mr_shape shape = MR_SHAPE(mask->height, mask->width);
    bool is_wide = legend->values.count > UINT8_MAX + 1;
    void *classes = element_add(element, "y", is_wide ? MR_UINT16 : MR_UINT8, shape);
    bool *counts = classes ? element_add(element, COUNTED_PIXELS_NAME, MR_BOOL, shape) : NULL;
    int64_t place = -1;
    for (int64_t i = 0; counts && i < mask->height * mask->width; i++) {
        if (!i || mask->values[i] != mask->values[i - 1]) {
            mask_value value = meant_value(legend, mask->form, mask->values[i]);
            place = legend_find(legend, value);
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
