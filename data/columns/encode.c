/* The transform that turns named columns into a model's inputs. */
#include "data/columns/encode.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "data/columns/encoders.h"
#include "data/columns/values.h"
#include "data/engine/plan.h"
#include "data/engine/visit.h"
#include "data/tables/delimited/row.h"

#include <millrace/tables.h>

#include <string.h>

typedef struct encoding {
    column_encoder *columns;
    size_t count;
    int64_t width;
} encoding;

/* Columns nearly always come in the order in which they were learned, so the search goes on from `next`. */
static const mr_array *find_column(const mr_element *example, const char *name, int *next)
{
    for (int tries = 0; tries < 2 * example->count; tries++) {
        *next = *next < example->count ? *next : 0;
        const mr_array *array = &example->arrays[(*next)++];
        const char *own = column_name_of(array);
        if (own && (tries < example->count ? strcmp(own, name) == 0 : names_match(own, name)))
            return array;
    }
    error_set(example->error, MR_INVALID_ARGUMENT,
              "the model needs a column \"%s\", and there is none; open the table with its .preprocessing",
              name);
    return NULL;
}

/* The element's own list of arrays moves as they are added, and the one that it had stays readable. */
static bool apply_encoding(const invocation *self, mr_element *element)
{
    const encoding *known = self->settings;
    mr_element given = {.arrays = element->arrays, .count = element->count, .error = element->error};
    element->count = element->capacity = 0;
    float *features =
        known->width ? element_add(element, self->name, MR_FLOAT32, MR_SHAPE(known->width)) : NULL;
    if (known->width && !features)
        return false;
    if (features)
        memset(features, 0, (size_t)known->width * sizeof *features);
    int next = 0, place = 0;
    for (const column_encoder *column = known->columns; column < known->columns + known->count; column++) {
        const mr_array *array = column->encode ? find_column(&given, column->name, &next) : NULL;
        if (column->encode &&
            !(array && column->encode(column, element, array, features ? features + place : NULL)))
            return false;
        place += column->width;
    }
    for (int i = 0; i < given.count; i++)
        if (!column_name_of(&given.arrays[i]) && !element_append(element, &given.arrays[i]))
            return false;
    return true;
}

static const dataset_kind encode_kind = {.name = "encode_columns", .apply = apply_encoding};

mr_dataset *encode_columns_new(mr_dataset *input, const char *name, json_t *learned)
{
    mr_dataset *self = array_transform_new(input, &encode_kind, name, NULL, sizeof(encoding));
    if (!self)
        return NULL;
    encoding *known = self->settings;
    known->count = json_array_size(learned);
    known->columns = arena_allocate(&self->base.memory, known->count + 1, sizeof *known->columns);
    for (size_t i = 0; object_ready(self) && i < known->count; i++)
        if (column_encoder_make(&self->base.memory, json_array_get(learned, i), &known->columns[i]))
            known->width += known->columns[i].width;
    if (known->width > MOST_FEATURES)
        error_set(dataset_error(self), MR_UNSUPPORTED,
                  "the columns make %" PRId64
                  " features, which is over the limit of %d; embed or ignore some",
                  known->width, MOST_FEATURES);
    self->is.has_columns = false;
    dataset_remember(self, json_pack("{ss sO}", "stage", encode_kind.name, "columns", learned));
    return dataset_finish(self);
}

typedef struct inspection {
    const encoding *known;
    int examples;
    int *strange; /* by column */
} inspection;

static bool inspect(mr_element *example, void *state)
{
    enum {
        MOST_EXAMPLES = 1000
    };
    inspection *self = state;
    int next = 0;
    for (size_t i = 0; i < self->known->count && !example->error->code; i++) {
        const column_encoder *column = &self->known->columns[i];
        const mr_array *array = column->is_strange ? find_column(example, column->name, &next) : NULL;
        self->strange[i] += array && column->is_strange(column, example, array);
    }
    if (example->error->code == MR_BAD_DATA) /* which the pipeline will report, or skip */
        error_clear(example->error);
    return ++self->examples < MOST_EXAMPLES;
}

static void warn_of_strange_columns(mr_dataset *self)
{
    mr_dataset *input = self->inputs.items[0];
    const encoding *known = self->settings;
    inspection found = {known, .strange = arena_allocate(&self->base.memory, known->count + 1, sizeof(int))};
    if (!found.strange || dataset_live_source(input) || input->is.size == MR_FOREVER ||
        !dataset_visit(input, true, inspect, &found))
        return;
    for (size_t i = 0; i < known->count; i++)
        if ((known->columns[i].categories.names.count ? 5 : 2) * found.strange[i] > found.examples)
            mr_log(
                self->base.context, MR_LOG_WARNING,
                "%s: %d of the first %d values in column \"%s\" are unlike those of training, where it was "
                "%s; check their spelling, units and gaps",
                dataset_first_source(input)->name, found.strange[i], found.examples, known->columns[i].name,
                known->columns[i].taken_as);
}

mr_dataset *encode_columns_again(mr_dataset *input, const json_t *entry)
{
    json_t *learned = json_object_get(entry, "columns");
    if (!json_is_array(learned))
        return dataset_refuse(input, "the saved preprocessing has lost its columns");
    if (!input->is.has_columns && dataset_first_source(input)->remembered && !input->is.prepared)
        return dataset_refuse(input,
                              "%s: the model reads a table's named columns; open one with its "
                              ".preprocessing, or with .columns",
                              dataset_first_source(input)->name);
    mr_dataset *self = encode_columns_new(input, json_string_at(entry, "name"), learned);
    if (self)
        warn_of_strange_columns(self);
    return dataset_finish(self);
}

bool encode_columns_takes(const json_t *entry, const char *const *names, const char *encoding_name)
{
    size_t index, found = 0;
    const json_t *column;
    json_array_foreach (json_object_get(entry, "columns"), index, column)
        found += text_equal(json_string_at(column, "as"), encoding_name) && json_string_at(column, "name") &&
                 csv_name_is_among(json_string_at(column, "name"), names);
    return found == text_count(names);
}

const char *const *encode_columns_unused(arena *memory, const json_t *entry)
{
    name_list names = {0};
    size_t index;
    const json_t *column;
    json_array_foreach (json_object_get(entry, "columns"), index, column)
        if (text_equal(json_string_at(column, "as"), "unused"))
            (void)LIST_PUSH(memory, &names, json_string_at(column, "name"));
    return LIST_PUSH(memory, &names, NULL) ? names.items : NULL;
}

/* Empty if the dataset has none. */
static encoding encoding_of(const mr_dataset *dataset)
{
    for (; object_ready(dataset) && dataset->inputs.count; dataset = dataset->inputs.items[0])
        if (dataset->kind == &encode_kind)
            return *(const encoding *)dataset->settings;
    return (encoding){0};
}

void encode_columns_announce(const mr_dataset *dataset)
{
    enum {
        MOST_SHOWN = 50
    };
    encoding known = encoding_of(dataset);
    for (size_t i = 0; i < known.count && i < MOST_SHOWN; i++)
        mr_log(dataset->base.context, MR_LOG_INFO, "column \"%s\": %s", known.columns[i].name,
               known.columns[i].taken_as);
    if (known.count > MOST_SHOWN)
        mr_log(dataset->base.context, MR_LOG_INFO, "and %zu more columns, which `millrace data` shows",
               known.count - MOST_SHOWN);
}

const char *mr_dataset_column(const mr_dataset *dataset, size_t index, const char **taken_as)
{
    encoding known = encoding_of(dataset);
    if (taken_as)
        *taken_as = index < known.count ? known.columns[index].taken_as : NULL;
    return index < known.count ? known.columns[index].name : NULL;
}

int mr_dataset_category_count(const mr_dataset *dataset, const char *column)
{
    encoding known = encoding_of(dataset);
    for (size_t i = 0; i < known.count; i++)
        if (known.columns[i].id_array && text_equal(known.columns[i].name, column))
            return 1 + (int)known.columns[i].categories.names.count;
    return 0;
}
