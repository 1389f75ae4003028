/* Learning from one epoch how to encode each column. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/columns/encode.h"
#include "data/columns/encoders.h"
#include "data/columns/values.h"
#include "data/engine/visit.h"
#include "data/sources/text_arrays.h"
#include "data/tables/delimited/row.h"
#include "data/tables/fields/date.h"

#include <millrace/tables.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_HASH_BUCKETS = 256,
    MOST_TOLD_APART = 1 << 16, /* of a column's values, so that memory does not grow with the rows */
    MOST_IDS = 1 << 24,
    FEW_CATEGORIES = 32, /* among more, one that occurs once is as good as unseen */
    MOST_ONE_HOT = 255,
    LEAST_ROWS = 10, /* that show a column to be an id or a constant */
};

typedef struct category_count {
    const char *name;
    int64_t count;
} category_count;

/* What the examples have shown of one column. */
typedef struct column_census {
    const char *name;
    bool is_date, is_words, is_embedded, is_hashed;
    bool may_be_id; /* its values have all differed, and its numbers are whole */
    int64_t present, missing;
    double first, last, least, most;
    double sum, squares; /* of the differences from the first, which loses no digits */
    bool has_risen, has_fallen;
    uint32_t days, weekdays; /* a bit for each that has occurred */
    bool has_hours;
    name_index values;
    LIST(category_count) counts;
} column_census;

typedef struct census {
    const mr_dataset_encode_columns_options *options;
    arena memory;
    LIST(column_census) columns;
    bool has_other_inputs;
    int64_t examples;
} census;

/* What was asked for by name is no id, and neither are the labels with which a series starts. */
static void list_columns(census *self, const mr_element *first)
{
    const traits *is = &self->options->dataset->is;
    for (const mr_array *array = first->arrays; array < first->arrays + first->count; array++) {
        const char *name = arena_string(&self->memory, column_name_of(array));
        self->has_other_inputs |= is_input_name(array->name);
        if (!name)
            continue;
        column_census column = {name,
                                column_holds_dates(array),
                                array->dtype == MR_BYTES,
                                csv_name_is_among(name, self->options->embedded),
                                csv_name_is_among(name, self->options->hashed),
                                .values.memory = &self->memory};
        column.is_words |= column.is_embedded || column.is_hashed;
        column.may_be_id =
            !is->has_chosen_columns && !column.is_date && self->columns.count >= (size_t)is->leading_labels;
        self->has_other_inputs |= column.is_embedded;
        (void)LIST_PUSH(&self->memory, &self->columns, column);
    }
}

static void count_category(column_census *self, const char *category)
{
    size_t length = strlen(category);
    bool has_room = self->counts.count < (self->is_embedded ? MOST_IDS : MOST_TOLD_APART);
    int64_t place = (has_room ? name_index_add(&self->values, category, length)
                              : name_index_find(&self->values, category, length));
    if (place < 0 && self->is_embedded)
        error_set(self->values.memory->error, MR_UNSUPPORTED,
                  "column \"%s\" is over the limit of %d categories; hash it", self->name, MOST_IDS);
    if (place < 0 || ((size_t)place == self->counts.count &&
                      !LIST_PUSH(self->values.memory, &self->counts,
                                 (category_count){self->values.names.items[place], 0})))
        return;
    self->may_be_id &= !self->counts.items[place].count++ || !length;
}

static void count_number(column_census *self, double value)
{
    if (!self->present)
        self->first = self->last = self->least = self->most = value;
    self->sum += value - self->first;
    self->squares += (value - self->first) * (value - self->first);
    self->least = value < self->least ? value : self->least;
    self->most = value > self->most ? value : self->most;
    self->has_risen |= value > self->last;
    self->has_fallen |= value < self->last;
    self->last = value;
    self->may_be_id = self->may_be_id && value == trunc(value) && fabs(value) < 0x1p53;
    if (!self->is_date)
        return;
    self->days |= 1U << date_day_of_month(value);
    self->weekdays |= 1U << date_weekday(value);
    self->has_hours = self->has_hours || fmod(value - self->first, DAY_SECONDS) != 0;
}

static bool count_value(column_census *self, mr_element *example, const mr_array *array)
{
    double value = 0;
    if (!self->is_words && !column_number(example, array, &value))
        return false;
    if (!self->is_words && !isnan(value))
        count_number(self, value);
    bool tells_apart = self->is_words ? !self->is_hashed : self->may_be_id && self->present < MOST_TOLD_APART;
    const char *category = tells_apart ? column_category(example, array) : NULL;
    if (category)
        count_category(self, category);
    bool is_missing = category ? !*category : isnan(value);
    self->missing += is_missing;
    self->present += !is_missing;
    return !example->error->code;
}

static bool count_example(mr_element *example, void *state)
{
    census *self = state;
    if (!self->examples++)
        list_columns(self, example);
    size_t found = 0;
    for (const mr_array *array = example->arrays; array < example->arrays + example->count; array++) {
        const char *name = column_name_of(array);
        if (!name)
            continue;
        if (found == self->columns.count || strcmp(name, self->columns.items[found].name) != 0)
            break;
        if (!count_value(&self->columns.items[found++], example, array))
            return false;
    }
    if (found != self->columns.count && !self->memory.error->code)
        return FAIL(example->error, MR_BAD_DATA,
                    "its columns are not those of the first example; give all the same, in the same order");
    return !self->memory.error->code;
}

static json_t *unused(const column_census *self, const char *reason)
{
    return json_pack("{ss ss ss}", "name", self->name, "as", "unused", "reason", reason);
}

/* Consecutive integers stay recognizable when a split has taken some: they lie close, and either keep their
 * direction or are too many to differ by chance. */
static bool is_id(const column_census *self)
{
    enum {
        WIDEST_SPACING = 4,
        UNLIKELY_PAIRS = 8, /* equal ones that a quantity would be expected to have */
    };
    if (!self->may_be_id || self->present < LEAST_ROWS)
        return false;
    double range = self->most - self->least + 1, told = (double)self->counts.count;
    bool is_ordered = !self->has_risen || !self->has_fallen;
    return self->is_words || (range <= WIDEST_SPACING * (double)self->present &&
                              (is_ordered || range == told || told * told / (2 * range) >= UNLIKELY_PAIRS));
}

static json_t *learn_number(const column_census *self, const char *kind)
{
    double count = (double)self->present, offset = self->sum / count;
    double deviation = sqrt(fmax(0, self->squares / count - offset * offset));
    return json_pack("{ss ss sf sf sb}", "name", self->name, "as", kind, "mean", self->first + offset,
                     "deviation", isnormal(deviation) ? deviation : 1, "flags_missing", self->missing > 0);
}

/* A cycle counts once it has come round. A series goes on into times that training never saw. */
static json_t *learn_date(const column_census *self, bool is_series)
{
    enum {
        DAYS_AT_MONTH_ENDS = 4
    };
    double days = (self->most - self->least) / DAY_SECONDS;
    bool is_daily = __builtin_popcount(self->days) > DAYS_AT_MONTH_ENDS;
    bool is_yearly = (double)self->present < days / 300 + 1;
    const char *parts[] = {
        days >= 1 && !is_series ? "time" : NULL,
        days >= 330 && !is_yearly ? "season" : NULL,
        days >= 60 && is_daily ? "day" : NULL,
        is_daily && __builtin_popcount(self->weekdays) > 1 ? "weekday" : NULL,
        self->has_hours ? "hour" : NULL,
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            parts[count++] = parts[i];
    return count ? json_with(learn_number(self, "date"), "parts", json_strings(parts, count))
                 : unused(self, "no part of its dates comes round again");
}

static int compare_counts(const void *a, const void *b)
{
    const category_count *first = a, *second = b;
    if (first->count != second->count)
        return first->count < second->count ? 1 : -1;
    return strcmp(first->name, second->name);
}

/* The most frequent come first. */
static json_t *learn_categories(column_census *self)
{
    size_t count = self->counts.count;
    category_count *all = self->counts.items;
    qsort(all, count, sizeof *all, compare_counts);
    json_t *names = json_array();
    int64_t others = self->present + self->missing;
    for (size_t i = 0; i < count; i++) {
        if (!self->is_embedded && (i == MOST_ONE_HOT || (count > FEW_CATEGORIES && all[i].count == 1)))
            break;
        names = json_appended(names, json_string(all[i].name));
        others -= all[i].count;
    }
    return json_pack("{ss ss so sb}", "name", self->name, "as", self->is_embedded ? "ids" : "one_hot",
                     "categories", names, "is_open", 10 * others > self->present);
}

static json_t *learn_column(const census *all, column_census *self)
{
    int buckets = all->options->hash_buckets ? all->options->hash_buckets : USUAL_HASH_BUCKETS;
    const traits *is = &all->options->dataset->is;
    if (self->is_hashed)
        return json_pack("{ss ss si}", "name", self->name, "as", "hashed", "buckets", buckets);
    if (self->is_embedded)
        return learn_categories(self);
    if (!self->present)
        return unused(self, "it is empty");
    if (self->present >= LEAST_ROWS && !self->missing && !is->has_chosen_columns &&
        (self->is_words ? self->counts.count == 1 : self->least == self->most))
        return unused(self, "it has only one value");
    if (is_id(self))
        return unused(self, self->is_words ? "it is an id: its words differ in every row"
                                           : "it is an id: its numbers count the rows");
    if (self->is_words || self->is_date)
        return self->is_words ? learn_categories(self) : learn_date(self, is->is_series);
    json_t *learned = learn_number(self, "number");
    return is->is_series ? json_with(learned, "leaves_gaps", json_true())
                         : json_with(learned, "range", json_pack("[ff]", self->least, self->most));
}

static void check_names(const census *self, const char *const *names)
{
    for (; names && *names; names++) {
        size_t i = 0;
        while (i < self->columns.count && !names_match(self->columns.items[i].name, *names))
            i++;
        const char *source = dataset_first_source(self->options->dataset)->name;
        if (i == self->columns.count)
            dataset_refuse(self->options->dataset, "%s: no feature is called \"%s\", to embed or hash",
                           source, *names);
        else if (self->columns.items[i].is_embedded && self->columns.items[i].is_hashed)
            dataset_refuse(self->options->dataset, "%s: either embed \"%s\" or hash it", source, *names);
    }
}

/* Bad examples are left for the pipeline to report or skip, unless there are no others. */
static bool take_census(census *self)
{
    mr_dataset *input = self->options->dataset;
    if (dataset_visit(input, true, count_example, self) && !self->examples)
        dataset_visit(input, false, count_example, self);
    if (!self->columns.count)
        dataset_refuse(input, "%s: there are no %s", dataset_first_source(input)->name,
                       self->examples ? "named columns to encode; open a table with .columns"
                                      : "examples with a label to learn the columns from");
    check_names(self, self->options->embedded);
    check_names(self, self->options->hashed);
    return object_ready(input);
}

static mr_dataset *learn(census *self)
{
    mr_dataset *input = self->options->dataset;
    json_t *learned = json_array();
    const char *reason = NULL;
    bool has_inputs = self->has_other_inputs;
    for (size_t i = 0; i < self->columns.count; i++) {
        learned = json_appended(learned, learn_column(self, &self->columns.items[i]));
        reason = json_string_at(json_array_get(learned, i), "reason");
        has_inputs |= !reason;
    }
    if (!learned)
        error_out_of_memory(self->memory.error);
    else if (!has_inputs)
        error_set(self->memory.error, MR_BAD_DATA,
                  "%s: no column is left to learn from (\"%s\" is left out, as %s); name some with "
                  "--features, or one of sentences with --text",
                  dataset_first_source(input)->name, self->columns.items[self->columns.count - 1].name,
                  reason);
    mr_dataset *encoded = encode_columns_new(input, self->has_other_inputs ? FEATURES_ARRAY : "x", learned);
    json_decref(learned);
    return encoded;
}

mr_dataset *mr_dataset_encode_columns_ex(const mr_dataset_encode_columns_options *options)
{
    mr_dataset_encode_columns_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.hash_buckets < 0 || given.hash_buckets > MOST_HASH_BUCKETS)
        return dataset_refuse(given.dataset, "hash_buckets must lie between 1 and %d, not at %d",
                              MOST_HASH_BUCKETS, given.hash_buckets);
    census found = {&given, .memory.error = dataset_error(given.dataset)};
    mr_dataset *encoded = take_census(&found) ? learn(&found) : NULL;
    arena_free(&found.memory);
    return encoded;
}
