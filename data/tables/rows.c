/* Reading a table's rows as examples. Each is parsed when it is needed. */
#include "data/tables/rows.h"

#include "data/engine/reader.h"
#include "data/sources/text_arrays.h"
#include "data/tables/fields/missing.h"
#include "data/tables/labels.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void destroy(void *settings)
{
    csv_close(&((table *)settings)->file);
}

static file_extent locate(const mr_dataset *source, int part, int64_t index)
{
    (void)part;
    size_t end;
    size_t start = row_index_find(&((const table *)source->settings)->rows, index, &end).offset;
    return (file_extent){start, end - start};
}

static bool read_stored(error_state *error, const mr_dataset *source, int part, file_extent from, void *bytes)
{
    (void)part;
    const table *self = source->settings;
    return byte_file_read(error, self->file.text.stored, from.offset, bytes, from.size);
}

/* `from` need only have the settings and the index. */
static bool read_row(const invocation *from, error_state *error, scratch *memory, csv_row *row)
{
    const table *self = from->settings;
    csv_scanner scanner;
    csv_scan(&scanner, &self->file, (csv_place){0}, error, memory);
    if (!from->stored || !csv_scan_copy(&scanner, from->stored, from->stored_size))
        scanner.place =
            row_index_find(&self->rows, self->order ? self->order[from->index] : from->index, &scanner.end);
    bool found = csv_next(&scanner, row);
    while (found && scanner.place.offset < scanner.end) /* past the rows that were left out */
        found = csv_next(&scanner, row);
    return found || FAIL(error, MR_BAD_DATA, "%s: it has changed while being read", self->file.text.path);
}

bool table_read_example(const table *self, int64_t index, error_state *error, scratch *memory, csv_row *row)
{
    return read_row(&(invocation){.settings = self, .index = index}, error, memory, row);
}

/* Where a table has no named columns, a feature can only be a number. */
static bool read_raw_number(error_state *error, const table_column *column, const char *field, double *value)
{
    static const char encoding[] = "have the columns encoded with --encode (in C, .columns)";
    if (column->type == COLUMN_NUMBERS && column_read(error, column, field, value))
        return !isnan(*value) ||
               FAIL(error, MR_BAD_DATA,
                    "\"%.60s\" in column \"%s\" is a missing value; fill it in, leave such rows out with "
                    "--skip-bad (in C, mr_dataset_skip_bad), or %s",
                    field, column->name, encoding);
    if (field_kind_of(field) == FIELD_NUMBER)
        return false;
    error_clear(error);
    return FAIL(error, MR_BAD_DATA,
                "\"%.60s\" in column \"%s\" is not a number; correct it, choose the columns with --features, "
                "--text and --label, or %s",
                field, column->name, encoding);
}

static bool add_raw_features(const table *self, const csv_row *row, mr_element *element)
{
    const table_header *header = &self->header;
    int64_t count = (int64_t)header->features.count;
    float *features =
        element_add(element, header->text < 0 ? "x" : FEATURES_ARRAY, MR_FLOAT32, MR_SHAPE(count));
    for (int64_t i = 0; features && i < count; i++) {
        int column = header->features.items[i];
        double value;
        if (!read_raw_number(element->error, &self->columns[column], csv_field(row, column), &value))
            return false;
        features[i] = (float)value;
    }
    return features != NULL;
}

static void view_text(mr_array *array, const char *string)
{
    array->dtype = MR_BYTES;
    array->shape.rank = 1;
    array->shape.dims[0] = (int64_t)strlen(string);
    array->data = string;
}

static bool add_columns(const table *self, const csv_row *row, mr_element *element)
{
    size_t count = self->header.features.count;
    double *values = element_take(element, count, sizeof *values);
    mr_array *arrays = values ? element_extend(element, (int)count) : NULL;
    for (size_t i = 0; arrays && i < count; i++) {
        int place = self->header.features.items[i];
        const char *field = csv_field(row, place);
        arrays[i].name = self->arrays[i];
        arrays[i].dtype = MR_FLOAT64;
        arrays[i].data = &values[i];
        if (self->columns[place].type == COLUMN_WORDS)
            view_text(&arrays[i], name_is_missing(field) ? "" : field);
        else if (!column_read(element->error, &self->columns[place], field, &values[i]))
            return false;
    }
    return arrays != NULL;
}

static bool add_text(mr_element *element, const char *name, const csv_row *row, int column)
{
    mr_array *array = column < 0 ? NULL : element_extend(element, 1);
    if (array) {
        array->name = name;
        view_text(array, csv_field(row, column));
    }
    return column < 0 || array;
}

static bool is_missing_label(const table *self, const char *label)
{
    return self->classes.names.count ? name_index_find(&self->classes, label, strlen(label)) < 0
                                     : number_is_missing(label);
}

bool table_lacks_label(const table *self, const csv_row *row)
{
    for (size_t i = 0; i < self->header.labels.count; i++)
        if (is_missing_label(self, csv_field(row, self->header.labels.items[i])))
            return true;
    return false;
}

static void *add_empty_label(const table *self, mr_element *element)
{
    int64_t count = (int64_t)self->header.labels.count;
    if (count > 1)
        return element_add(element, "y", MR_FLOAT32, MR_SHAPE(count));
    return element_add(element, "y", self->has_fraction_labels ? MR_FLOAT32 : MR_INT64, (mr_shape){0});
}

static bool read_label(error_state *error, const table *self, const csv_row *row, int place, double *value)
{
    const table_column *column = &self->columns[place];
    const char *label = csv_field(row, place);
    if (self->classes.names.count) {
        *value = (double)name_index_find(&self->classes, label, strlen(label));
        return *value >= 0 || label_refuse(error, label);
    }
    if (!column_parse_number(column, label).is_number && field_kind_of(label) != FIELD_NUMBER)
        return label_refuse(error, label);
    return column_read(error, column, label, value);
}

/* Where it is not needed, a label that is missing or bad is 0. */
static bool add_label(const table *self, const csv_row *row, bool is_needed, mr_element *element)
{
    size_t count = self->header.labels.count;
    void *values = add_empty_label(self, element);
    bool is_whole = count == 1 && !self->has_fraction_labels;
    for (size_t i = 0; values && i < count; i++) {
        double value = 0;
        if (!read_label(element->error, self, row, self->header.labels.items[i], &value)) {
            if (is_needed)
                return false;
            error_clear(element->error);
            value = 0;
        }
        if (is_whole)
            dtype_convert(values, MR_INT64, &value, MR_FLOAT64, 1);
        else
            ((float *)values)[i] = (float)value;
    }
    return values != NULL;
}

bool table_check_row(error_state *error, const table *self, const csv_row *row)
{
    if (!csv_check_quotes(error, &self->file, row, self->header.label))
        return false;
    for (int i = self->file.width; i < row->count; i++)
        if (*row->fields[i])
            return FAIL(
                error, MR_BAD_DATA,
                "it has %d fields, but the header has %d; put quotes around values that hold the separator",
                row->count, self->file.width);
    /* Between spaces an empty field cannot be seen, so the rest would move into its place. */
    return self->file.separator != ' ' || row->count >= self->file.width ||
           FAIL(error, MR_BAD_DATA, "it has %d fields, but the others have %d; write NA for a missing value",
                row->count, self->file.width);
}

const char *table_text_name(const table *self)
{
    return self->header.features.count || self->header.text_pair >= 0 ? TEXT_ARRAY : "x";
}

/* A series needs its rows that have no label too, and they come without that array. */
static bool load_row(const invocation *from, mr_element *element)
{
    const table *self = from->settings;
    const table_header *header = &self->header;
    csv_row row;
    if (!read_row(from, element->error, &element->memory, &row) ||
        !table_check_row(element->error, self, &row))
        return false;
    bool has_label = header->labels.count && !(self->is_series && table_lacks_label(self, &row));
    return (!header->features.count ||
            (self->arrays ? add_columns : add_raw_features)(self, &row, element)) &&
           add_text(element, table_text_name(self), &row, header->text) &&
           add_text(element, TEXT_PAIR_ARRAY, &row, header->text_pair) &&
           (!has_label || add_label(self, &row, !from->reader->how.needs_no_labels, element));
}

static void describe(const mr_dataset *source, int64_t index, origin_string *out)
{
    scratch memory = {0};
    csv_row row = {0};
    table_read_example(source->settings, index, &(error_state){0}, &memory, &row);
    snprintf(out->text, sizeof out->text, "%s line %" PRId64, source->name, row.line);
    scratch_free(&memory);
}

static bool tell_id(const mr_dataset *source, int64_t index, origin_string *out)
{
    const table *self = source->settings;
    if (self->header.id < 0)
        return false;
    scratch memory = {0};
    csv_row row = {0};
    table_read_example(self, index, &(error_state){0}, &memory, &row);
    snprintf(out->text, sizeof out->text, "%s", csv_field(&row, self->header.id));
    scratch_free(&memory);
    return true;
}

uint64_t table_hash_texts(uint64_t seed, const table *self, const csv_row *row)
{
    uint64_t hash = hash_string(seed, csv_field(row, self->header.text));
    return self->header.text_pair < 0 ? hash : hash_string(hash, csv_field(row, self->header.text_pair));
}

static uint64_t hash_field(uint64_t seed, const table *self, const table_column *column, const char *field)
{
    if (column->type == COLUMN_WORDS)
        return hash_string(seed, name_is_missing(field) ? "" : field);
    error_state ignored;
    ignored.code = MR_OK;
    double value;
    column_read(&ignored, column, field, &value);
    value = isnan(value) && !self->arrays ? 0 : value;
    return hash_bytes(seed, &value, sizeof value);
}

/* A hash of the inputs' values, which is the same however their numbers and dates are written. */
static uint64_t identify(const mr_dataset *source, int64_t index)
{
    const table *self = source->settings;
    scratch memory = {0};
    csv_row row;
    uint64_t hash = 0;
    if (table_read_example(self, index, &(error_state){0}, &memory, &row)) {
        hash = table_hash_texts(0, self, &row);
        for (size_t i = 0; i < self->header.features.count; i++) {
            int column = self->header.features.items[i];
            hash = hash_field(hash, self, &self->columns[column], csv_field(&row, column));
        }
    }
    scratch_free(&memory);
    return hash;
}

static int64_t find_series(const mr_dataset *source, int64_t index)
{
    return slots_up_to(&((const table *)source->settings)->series_starts, index);
}

const dataset_kind table_kind = {
    .name = "read",
    .apply = load_row,
    .locate = locate,
    .read_stored = read_stored,
    .describe = describe,
    .identify = identify,
    .tell_id = tell_id,
    .find_series = find_series,
    .destroy = destroy,
};
