/* From the chosen features of a record to the arrays of an element. */
#include "data/records/extract.h"

#include "core/base/integers.h"
#include "data/columns/values.h"
#include "data/sources/encoding.h"
#include "data/sources/text_arrays.h"
#include "data/tables/fields/number.h"
#include "data/tables/labels.h"

#include <math.h>
#include <string.h>

typedef struct extractor {
    const extraction *from;
    example record;
    mr_element *element;
} extractor;

/* A feature that is empty in every record is one missing value. */
static int64_t width_of(const extraction *self, int place)
{
    return larger(self->catalog.facts.items[place].most, 1);
}

bool extraction_name_columns(arena *memory, extraction *self)
{
    for (size_t i = 0; self->choice.gives_columns && i < self->choice.features.count; i++) {
        int place = self->choice.features.items[i];
        const char *name = catalog_name(&self->catalog, place);
        for (int64_t j = 0, width = width_of(self, place); j < width; j++)
            (void)LIST_PUSH(memory, &self->column_names,
                            width > 1 ? arena_format(memory, COLUMN_PREFIX "%s[%" PRId64 "]", name, j)
                                      : arena_format(memory, COLUMN_PREFIX "%s", name));
    }
    return !memory->error->code;
}

const char *extraction_text_name(const extraction *self)
{
    return self->choice.features.count || self->choice.text_pair ? TEXT_ARRAY : "x";
}

static const feature *find(example record, const char *const *names)
{
    for (; *names; names++)
        for (size_t i = record.count; i-- > 0;) /* in a map, the last of two wins */
            if (strcmp(record.features[i].name, *names) == 0)
                return &record.features[i];
    return NULL;
}

static bool refuse_missing(const extractor *self, const char *name)
{
    return FAIL(
        self->element->error, MR_BAD_DATA,
        "it has no value for \"%.60s\" (its features are %s); write it again, or leave such records out "
        "with --skip-bad (in C, mr_dataset_skip_bad)",
        name, example_names(self->record).text);
}

static bool refuse_kind(const extractor *self, const feature *found, const char *wanted)
{
    return FAIL(self->element->error, MR_BAD_DATA, "its \"%.60s\" is not %s; write all records alike",
                found->name, wanted);
}

static bool check_string(const extractor *self, const feature *found, const char *name)
{
    if (!found || found->kind == FEATURE_EMPTY)
        return refuse_missing(self, name);
    return (found->kind == FEATURE_BYTES && found->count == 1) ||
           refuse_kind(self, found, "one string of bytes");
}

static bool has_numbers(const feature *found)
{
    return found->kind == FEATURE_FLOATS || found->kind == FEATURE_INTEGERS;
}

static bool add_as(const extractor *self, const char *name, mr_array values)
{
    values.name = name;
    return element_append(self->element, &values);
}

static bool read_text(const extractor *self, const feature *found, const char *name, mr_array *text)
{
    if (!check_string(self, found, name))
        return false;
    size_t size = array_bytes(&found->values);
    const char *bytes = encoding_to_utf8(self->element->error, &self->element->memory, name,
                                         self->from->encoding, found->values.data, &size);
    *text = (mr_array){name, MR_BYTES, MR_SHAPE((int64_t)size), bytes};
    return bytes;
}

static bool add_text(const extractor *self, const char *array_name, const char *name)
{
    mr_array text;
    return !name || (read_text(self, find(self->record, MR_NAMES(name)), name, &text) &&
                     add_as(self, array_name, text));
}

/* The record's features by their places in the catalog. Those that it lacks are empty. */
static const feature *sort_features(const extractor *self)
{
    const feature_catalog *catalog = &self->from->catalog;
    feature *sorted = element_take(self->element, catalog->facts.count, sizeof *sorted);
    if (!sorted)
        return NULL;
    memset(sorted, 0, catalog->facts.count * sizeof *sorted);
    for (const feature *each = self->record.features; each < self->record.features + self->record.count;
         each++) {
        int64_t place = name_index_find(&catalog->names, each->name, strlen(each->name));
        if (place >= 0)
            sorted[place] = *each;
    }
    return sorted;
}

static bool check_numbers(const extractor *self, const feature *found, int place)
{
    if (found->kind == FEATURE_EMPTY)
        return refuse_missing(self, catalog_name(&self->from->catalog, place));
    return (has_numbers(found) && found->count == width_of(self->from, place)) ||
           refuse_kind(self, found, "as many numbers as in other records");
}

static bool check_finite(const extractor *self, const feature *found)
{
    for (int64_t i = 0; found->kind == FEATURE_FLOATS && i < found->count; i++)
        if (!isfinite(((const float *)found->values.data)[i]))
            return FAIL(
                self->element->error, MR_BAD_DATA,
                "its \"%.60s\" holds %g; correct it, or leave such records out with --skip-bad (in C, "
                "mr_dataset_skip_bad)",
                found->name, ((const float *)found->values.data)[i]);
    return true;
}

static bool add_converted(const extractor *self, const char *name, mr_dtype dtype, mr_shape shape,
                          const feature *found)
{
    void *values = check_finite(self, found) ? element_add(self->element, name, dtype, shape) : NULL;
    if (values && found->count)
        dtype_convert(values, dtype, found->values.data, found->values.dtype, (size_t)found->count);
    return values;
}

/* Integers stay what they are, since such a list is usually of ids. */
static bool add_varying_list(const extractor *self, const feature *found, feature_facts facts)
{
    if (found->kind != FEATURE_EMPTY && !has_numbers(found))
        return refuse_kind(self, found, "numbers");
    return add_converted(self, "x", facts.kind == FEATURE_INTEGERS ? MR_INT64 : MR_FLOAT32,
                         MR_SHAPE(found->count), found);
}

static bool add_row(const extractor *self, const feature *sorted, place_list places, const char *name)
{
    int64_t width = 0;
    for (size_t i = 0; i < places.count; i++) {
        const feature *found = &sorted[places.items[i]];
        if (!check_numbers(self, found, places.items[i]) || !check_finite(self, found))
            return false;
        width += found->count;
    }
    float *row = element_add(self->element, name, MR_FLOAT32, MR_SHAPE(width));
    for (size_t i = 0; row && i < places.count; i++) {
        const feature *found = &sorted[places.items[i]];
        dtype_convert(row, MR_FLOAT32, found->values.data, found->values.dtype, (size_t)found->count);
        row += found->count;
    }
    return row;
}

static bool add_number_as(const extractor *self, const char *name, const double *value, bool is_word)
{
    mr_array column = {name, MR_FLOAT64, .data = value};
    const char *word = is_word ? column_category(self->element, &column) : NULL;
    if (word)
        column = (mr_array){name, MR_BYTES, MR_SHAPE((int64_t)strlen(word)), word};
    return (word || !is_word) && element_append(self->element, &column);
}

static bool add_word_column(const extractor *self, const feature *found, const char *array_name)
{
    mr_array word = {NULL, MR_BYTES, MR_SHAPE(0), ""};
    return (found->kind == FEATURE_EMPTY || read_text(self, found, found->name, &word)) &&
           add_as(self, array_name, word);
}

static bool add_number_columns(const extractor *self, const feature *found, int place,
                               const char *const *names)
{
    size_t width = (size_t)width_of(self->from, place);
    double *values = element_take(self->element, width, sizeof *values);
    if (!values || (found->kind != FEATURE_EMPTY && !check_numbers(self, found, place)))
        return false;
    if (found->count)
        dtype_convert(values, MR_FLOAT64, found->values.data, found->values.dtype, width);
    else
        values_fill(values, MR_FLOAT64, width, NAN);
    for (size_t i = 0; i < width; i++)
        if (!add_number_as(self, names[i], &values[i], self->from->choice.is_word[place]))
            return false;
    return true;
}

static bool add_columns(const extractor *self, const feature *sorted)
{
    const extraction *from = self->from;
    const char *const *names = from->column_names.items;
    for (size_t i = 0; i < from->choice.features.count; i++) {
        int place = from->choice.features.items[i];
        bool is_word = from->catalog.facts.items[place].kind == FEATURE_BYTES;
        if (!(is_word ? add_word_column(self, &sorted[place], *names)
                      : add_number_columns(self, &sorted[place], place, names)))
            return false;
        names += width_of(from, place);
    }
    return true;
}

static bool add_features(const extractor *self)
{
    const feature_choice *choice = &self->from->choice;
    const feature *sorted = sort_features(self);
    feature_facts first = self->from->catalog.facts.items[choice->features.items[0]];
    if (!sorted)
        return false;
    if (first.fewest != first.most)
        return add_varying_list(self, &sorted[choice->features.items[0]], first);
    return choice->gives_columns
               ? add_columns(self, sorted)
               : add_row(self, sorted, choice->features, choice->text ? FEATURES_ARRAY : "x");
}

bool extract_inputs(const extraction *self, example record, mr_element *element)
{
    const feature_choice *choice = &self->choice;
    extractor work = {self, record, element};
    if (choice->image) {
        const feature *image = find(record, choice->image);
        return check_string(&work, image, *choice->image) && add_as(&work, "x", image->values);
    }
    return (!choice->features.count || add_features(&work)) &&
           add_text(&work, extraction_text_name(self), choice->text) &&
           add_text(&work, TEXT_PAIR_ARRAY, choice->text_pair);
}

const char *extract_label_text(const extraction *self, example record, mr_element *element)
{
    mr_array text;
    const feature *found = find(record, self->choice.label);
    if (!read_text(&(extractor){self, record, element}, found, found ? found->name : *self->choice.label,
                   &text))
        return NULL;
    char *string = element_take(element, array_bytes(&text) + 1, 1);
    if (string)
        *(char *)mempcpy(string, text.data, array_bytes(&text)) = '\0';
    return string;
}

static mr_dtype label_type(const extraction *self)
{
    feature_kind kind = self->choice.label_facts.kind;
    return kind == FEATURE_FLOATS || (kind == FEATURE_BYTES && !self->classes.names.count) ? MR_FLOAT32
                                                                                           : MR_INT64;
}

/* Strings that are not the names of classes spell numbers. */
static bool add_written_label(const extractor *self)
{
    const char *label = extract_label_text(self->from, self->record, self->element);
    if (!label)
        return false;
    int64_t place = name_index_find(&self->from->classes, label, strlen(label));
    written_number number = number_parse(label);
    if (place >= 0)
        return element_add_label(self->element, place);
    if (self->from->classes.names.count || !number.is_number)
        return label_refuse(self->element->error, label);
    double value;
    float *y = number_settle(self->element->error, label, number, (marks){0}, '\t', &value)
                   ? element_add(self->element, "y", MR_FLOAT32, (mr_shape){0})
                   : NULL;
    if (y)
        *y = (float)value;
    return y;
}

bool extract_label(const extraction *self, example record, mr_element *element)
{
    const feature_choice *choice = &self->choice;
    extractor work = {self, record, element};
    if (choice->targets.count) {
        const feature *sorted = sort_features(&work);
        return sorted && add_row(&work, sorted, choice->targets, "y");
    }
    const feature *found = choice->label ? find(record, choice->label) : NULL;
    if (!choice->label || (!found && choice->may_lack_label))
        return true;
    if (!found || found->kind == FEATURE_EMPTY)
        return refuse_missing(&work, found ? found->name : *choice->label);
    if (choice->label_facts.kind == FEATURE_BYTES)
        return add_written_label(&work);
    mr_dtype dtype = label_type(self);
    bool is_scalar = choice->label_facts.most <= 1;
    if (!has_numbers(found) || (dtype == MR_INT64 && found->kind == FEATURE_FLOATS) ||
        (is_scalar && found->count > 1))
        return refuse_kind(&work, found, "of the type and size of the first label");
    return add_converted(&work, "y", dtype, is_scalar ? (mr_shape){0} : MR_SHAPE(found->count), found);
}

static bool is_missing(const feature *found)
{
    if (!found || !found->count || !array_bytes(&found->values))
        return true;
    return found->kind == FEATURE_FLOATS && isnan(*(const float *)found->values.data);
}

bool extraction_lacks_label(const extraction *self, example record)
{
    const feature_choice *choice = &self->choice;
    for (size_t i = 0; i < choice->targets.count; i++)
        if (is_missing(find(record, MR_NAMES(catalog_name(&self->catalog, choice->targets.items[i])))))
            return true;
    return choice->label && !choice->targets.count && is_missing(find(record, choice->label));
}

const char *extract_id(const extraction *self, example record, arena *memory)
{
    const feature *found = find(record, MR_NAMES(self->choice.id));
    if (is_missing(found))
        return "";
    const void *values = found->values.data;
    if (found->kind == FEATURE_BYTES)
        return arena_format(memory, "%.*s", (int)smaller(found->values.shape.dims[0], sizeof(origin_string)),
                            (const char *)values);
    return found->kind == FEATURE_FLOATS ? arena_format(memory, "%.9g", *(const float *)values)
                                         : arena_format(memory, "%" PRId64, *(const int64_t *)values);
}

bool extract_no_label(const extraction *self, mr_element *element)
{
    int64_t count = self->choice.label_facts.most;
    return mr_element_set(element, "y", label_type(self), count <= 1 ? (mr_shape){0} : MR_SHAPE(count));
}
