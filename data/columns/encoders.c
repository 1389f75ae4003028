/* The ways to encode one column. */
#include "data/columns/encoders.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/columns/values.h"
#include "data/preprocessing/remember.h"
#include "data/tables/fields/date.h"

#include <math.h>
#include <string.h>

static bool encode_number(const column_encoder *self, mr_element *element, const mr_array *array, float *out)
{
    double value;
    if (!column_number(element, array, &value))
        return false;
    if (!isnan(value) || self->leaves_gaps)
        *out = (float)((value - self->mean) * self->scale);
    if (isnan(value) && self->flags_missing)
        out[1] = 1;
    return true;
}

static bool is_far(const column_encoder *self, mr_element *element, const mr_array *array)
{
    double value;
    return column_number(element, array, &value) &&
           (isnan(value) ? !self->flags_missing : value < self->least || value > self->most);
}

static bool make_scaling(column_encoder *self, const json_t *learned)
{
    self->mean = json_number_value(json_object_get(learned, "mean"));
    self->scale = 1 / json_number_value(json_object_get(learned, "deviation"));
    self->flags_missing = json_is_true(json_object_get(learned, "flags_missing"));
    self->width = self->flags_missing;
    return self->scale > 0 && isfinite(self->scale);
}

static bool make_number(column_encoder *self, const json_t *learned, text *taken_as)
{
    bool is_sound = make_scaling(self, learned);
    self->leaves_gaps = json_is_true(json_object_get(learned, "leaves_gaps"));
    self->encode = encode_number;
    self->is_strange = is_far;
    const json_t *range = json_object_get(learned, "range");
    double reach = 10 / self->scale; /* a series may well move on */
    self->least = range ? json_number_value(json_array_get(range, 0)) : self->mean - reach;
    self->most = range ? json_number_value(json_array_get(range, 1)) : self->mean + reach;
    self->width++;
    text_append(taken_as, "a number, standardized (mean %.5g, deviation %.5g)", self->mean, 1 / self->scale);
    return is_sound;
}

static void put_time(const column_encoder *self, double seconds, float *out)
{
    *out = (float)((seconds - self->mean) * self->scale);
}

/* A place on a circle, and on one that turns twice as fast. */
static void put_cycle(double turns, float *out)
{
    float angle = (float)(2 * M_PI * (turns - floor(turns)));
    out[0] = sinf(angle);
    out[1] = cosf(angle);
    out[2] = 2 * out[0] * out[1];
    out[3] = 1 - 2 * out[0] * out[0];
}

static void put_season(const column_encoder *self, double seconds, float *out)
{
    (void)self;
    put_cycle(seconds / (365.2425 * DAY_SECONDS), out);
}

static void put_day(const column_encoder *self, double seconds, float *out)
{
    (void)self;
    *out = (float)(date_day_of_month(seconds) - 16) / 9;
}

static void put_weekday(const column_encoder *self, double seconds, float *out)
{
    (void)self;
    out[date_weekday(seconds)] = 1;
}

static void put_hour(const column_encoder *self, double seconds, float *out)
{
    (void)self;
    put_cycle(seconds / DAY_SECONDS, out);
}

static const struct {
    const char *name;
    int width;
    void (*put)(const column_encoder *self, double seconds, float *out);
} date_parts[] = {
    {"time", 1, put_time},       {"season", 4, put_season}, {"day", 1, put_day},
    {"weekday", 7, put_weekday}, {"hour", 4, put_hour},
};

static bool encode_date(const column_encoder *self, mr_element *element, const mr_array *array, float *out)
{
    double seconds;
    if (!column_number(element, array, &seconds))
        return false;
    if (isnan(seconds) && self->flags_missing)
        out[self->width - 1] = 1;
    for (size_t i = 0; !isnan(seconds) && i < COUNT_OF(date_parts); i++) {
        if (self->date_parts >> i & 1) {
            date_parts[i].put(self, seconds, out);
            out += date_parts[i].width;
        }
    }
    return true;
}

static bool make_date(column_encoder *self, const json_t *learned, text *taken_as)
{
    bool is_sound = make_scaling(self, learned);
    const char *const *parts = remembered_strings(taken_as->memory, learned, "parts");
    self->encode = encode_date;
    text_append(taken_as, "a date");
    for (size_t i = 0; parts && i < COUNT_OF(date_parts); i++) {
        if (!text_is_among(date_parts[i].name, parts))
            continue;
        text_append(taken_as, "%s%s", self->date_parts ? ", " : ": ", date_parts[i].name);
        self->date_parts |= 1U << i;
        self->width += date_parts[i].width;
    }
    return is_sound && (size_t)__builtin_popcount(self->date_parts) == text_count(parts);
}

/* 0 for one that is not listed, and -1 on failure. */
static int64_t find_category(const column_encoder *self, mr_element *element, const mr_array *array)
{
    const char *category = column_category(element, array);
    int64_t place = category ? name_index_find(&self->categories, category, strlen(category)) : -1;
    if (place < 0 && category && (category = category_plainly(element, category)))
        place = name_index_find(&self->plain_categories, category, strlen(category));
    return category ? 1 + place : -1;
}

static bool is_unseen(const column_encoder *self, mr_element *element, const mr_array *array)
{
    return find_category(self, element, array) == 0;
}

static void list_categories(column_encoder *self, arena *memory, const char *const *names)
{
    self->categories.memory = self->plain_categories.memory = memory;
    mr_element spare = {.error = memory->error};
    for (; names && *names && !memory->error->code; names++, element_reset(&spare)) {
        const char *plain = category_plainly(&spare, *names);
        if (plain && name_index_append(&self->categories, *names, strlen(*names)))
            name_index_append(&self->plain_categories, plain, strlen(plain));
    }
    scratch_free(&spare.memory);
}

static void make_categories(column_encoder *self, const json_t *learned, text *taken_as)
{
    enum {
        MOST_SHOWN = 4
    };
    const char *const *names = remembered_strings(taken_as->memory, learned, "categories");
    list_categories(self, taken_as->memory, names);
    size_t count = self->categories.names.count;
    text_append(taken_as, "%zu categories (", count);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++)
        text_append(taken_as, "%s%s", i ? ", " : "", *names[i] ? names[i] : "missing");
    text_append(taken_as, "%s)", count > MOST_SHOWN ? ", ..." : "");
    self->is_strange = json_is_true(json_object_get(learned, "is_open")) ? NULL : is_unseen;
}

static bool encode_one_hot(const column_encoder *self, mr_element *element, const mr_array *array, float *out)
{
    int64_t place = find_category(self, element, array);
    if (place >= 0)
        out[place] = 1;
    return place >= 0;
}

static bool make_one_hot(column_encoder *self, const json_t *learned, text *taken_as)
{
    make_categories(self, learned, taken_as);
    self->encode = encode_one_hot;
    self->width = 1 + (int)self->categories.names.count;
    text_append(taken_as, ", one-hot%s",
                self->is_strange ? "" : "; many rarer ones share a place, which --embed would tell apart");
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): all encoders have this form */
static bool encode_id(const column_encoder *self, mr_element *element, const mr_array *array, float *out)
{
    (void)out;
    int64_t place = find_category(self, element, array);
    int64_t *id = place < 0 ? NULL : element_add(element, self->id_array, MR_INT64, (mr_shape){0});
    if (id)
        *id = place;
    return id != NULL;
}

static bool make_ids(column_encoder *self, const json_t *learned, text *taken_as)
{
    make_categories(self, learned, taken_as);
    self->encode = encode_id;
    self->id_array = arena_format(taken_as->memory, "inputs/%s", self->name);
    text_append(taken_as, ", as ids for an embedding");
    return true;
}

static bool encode_hashed(const column_encoder *self, mr_element *element, const mr_array *array, float *out)
{
    const char *category = column_category(element, array);
    category = category ? category_plainly(element, category) : NULL;
    if (category)
        out[hash_string(0, category) % (uint64_t)self->width] = 1;
    return category != NULL;
}

static bool make_hashed(column_encoder *self, const json_t *learned, text *taken_as)
{
    self->encode = encode_hashed;
    self->width = remembered_integer(learned, "buckets");
    text_append(taken_as, "categories, hashed into %d places", self->width);
    return self->width > 0 && self->width <= MOST_HASH_BUCKETS;
}

static bool make_unused(column_encoder *self, const json_t *learned, text *taken_as)
{
    (void)self;
    const char *reason = json_string_at(learned, "reason");
    text_append(taken_as, "left out, as %s", reason ? reason : "");
    return true;
}

static const struct {
    const char *name;
    bool (*make)(column_encoder *self, const json_t *learned, text *taken_as);
} encodings[] = {
    {"number", make_number}, {"date", make_date},     {"one_hot", make_one_hot},
    {"ids", make_ids},       {"hashed", make_hashed}, {"unused", make_unused},
};

bool column_encoder_make(arena *memory, const json_t *learned, column_encoder *out)
{
    *out = (column_encoder){.name = arena_string(memory, json_string_at(learned, "name"))};
    text taken_as = {.memory = memory};
    bool is_sound = false;
    for (size_t i = 0; out->name && i < COUNT_OF(encodings); i++)
        if (text_equal(json_string_at(learned, "as"), encodings[i].name))
            is_sound = encodings[i].make(out, learned, &taken_as);
    if (out->flags_missing)
        text_append(&taken_as, "; missing ones are filled and flagged");
    out->taken_as = text_string(&taken_as);
    if (!is_sound)
        error_set(memory->error, MR_BAD_DATA,
                  "the saved preprocessing has a column that is damaged, or needs a newer Millrace");
    return !memory->error->code;
}
