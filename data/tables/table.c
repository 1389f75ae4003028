/* Tables of features, text and labels as a source. One pass indexes the rows, which are parsed when read. */
#include "core/base/context.h"
#include "data/engine/order.h"
#include "data/sources/formats.h"
#include "data/tables/header.h"
#include "data/tables/labels.h"
#include "data/tables/number.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    GROUP_ROWS = 128
};

/* The index of some consecutive rows: little over two bytes each, while each is one line of under 64 KiB. */
typedef struct row_group {
    csv_place start;
    uint16_t sizes[GROUP_ROWS]; /* in bytes */
    csv_place *ends;            /* instead, if any row is not */
} row_group;

/* The decimal marks that some numbers are seen to use. */
typedef struct marks {
    bool point, comma;
} marks;

typedef struct table {
    csv_file file;
    table_header header;
    marks *column_marks, all_marks;
    LIST(row_group *) groups;
    bool has_word_labels, has_fraction_labels;
    name_index classes;
} table;

static void destroy(void *settings)
{
    byte_file_close(((table *)settings)->file.bytes);
}

/* The place that follows the group's first `count` rows. */
static csv_place place_after(const row_group *group, int64_t count)
{
    if (group->ends && count)
        return group->ends[count - 1];
    csv_place place = {group->start.offset, group->start.line + count};
    for (int64_t i = 0; i < count; i++)
        place.offset += group->sizes[i];
    return place;
}

static bool read_row(const table *self, int64_t index, error_state *error, scratch *memory, csv_row *row)
{
    const row_group *group = self->groups.items[index / GROUP_ROWS];
    int64_t earlier = index % GROUP_ROWS;
    csv_scanner scanner;
    csv_scan(&scanner, &self->file, place_after(group, earlier), error, memory);
    scanner.end = group->ends ? group->ends[earlier].offset : scanner.place.offset + group->sizes[earlier];
    return csv_next(&scanner, row) ||
           FAIL(error, MR_BAD_DATA, "%s: it has changed while being read", self->file.bytes->path);
}

/* The decimal mark of a column's doubtful numbers, or 0 if nothing settles it. */
static char decimal_mark(const table *self, int column, char doubtful)
{
    marks seen = self->column_marks[column];
    seen = seen.point || seen.comma ? seen : self->all_marks;
    if (seen.point != seen.comma)
        return seen.point ? '.' : ',';
    /* Semicolons are the separator where the decimal mark is a comma. */
    return !seen.comma && doubtful == '.' && self->file.separator != ';' ? '.' : 0;
}

static bool read_number(const table *self, const csv_row *row, int column, error_state *error, double *value)
{
    const char *field = csv_field(row, column);
    const char *name = self->header.names.fields[column];
    written_number number = number_parse(field);
    *value = number.value;
    if (!number.is_number) {
        *value = strcasecmp(field, "true") == 0;
        return *value != 0 || strcasecmp(field, "false") == 0 ||
               FAIL(error, MR_BAD_DATA,
                    "\"%.60s\" in column \"%s\" is not a number; correct it, or choose the "
                    "columns with --features, --text and --label",
                    field, name);
    }
    char mark = (char)(number.doubtful_mark ? decimal_mark(self, column, number.doubtful_mark) : 0);
    if (number.doubtful_mark && !mark)
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "\"%s\" in column \"%s\" is ambiguous: its mark may be decimal or part thousands; write "
                    "it as %s0 "
                    "for the first, or without the mark for the second",
                    field, name, field);
    if (mark != number.doubtful_mark)
        *value = round(*value * 1000);
    return isfinite((float)*value) ||
           FAIL(error, MR_BAD_DATA, "%s in column \"%s\" is too large", field, name);
}

static bool add_label(const table *self, const csv_row *row, mr_element *element)
{
    const char *label = csv_field(row, self->header.label);
    double number;
    if (!*label)
        return FAIL(element->error, MR_BAD_DATA, "it has no label; add one, or remove the row");
    if (self->classes.names.count)
        return element_add_label(element, name_index_find(&self->classes, label, strlen(label)));
    if (!read_number(self, row, self->header.label, element->error, &number))
        return false;
    mr_dtype dtype = self->has_fraction_labels ? MR_FLOAT32 : MR_INT64;
    void *value = element_add(element, "y", dtype, (mr_shape){0});
    if (value)
        dtype_convert(value, dtype, &number, MR_FLOAT64, 1);
    return value != NULL;
}

static bool has_extra_fields(const table *self, const csv_row *row)
{
    for (int i = self->header.names.count; i < row->count; i++)
        if (*row->fields[i])
            return true;
    return false;
}

static bool load_row(const step *from, mr_element *element)
{
    const table *self = from->settings;
    const table_header *header = &self->header;
    csv_row row;
    if (!read_row(self, from->index, element->error, &element->memory, &row))
        return false;
    if (has_extra_fields(self, &row))
        return FAIL(
            element->error, MR_BAD_DATA,
            "it has %d fields, but the header has %d; put quotes around values that hold the separator",
            row.count, header->names.count);
    int64_t count = (int64_t)header->features.count;
    float *features =
        count ? element_add(element, header->text < 0 ? "x" : "inputs/features", MR_FLOAT32, MR_SHAPE(count))
              : NULL;
    for (int64_t i = 0; i < count; i++) {
        double value;
        if (!features || !read_number(self, &row, header->features.items[i], element->error, &value))
            return false;
        features[i] = (float)value;
    }
    const char *sentence = csv_field(&row, header->text);
    mr_array words = {count ? "inputs/text" : "x", MR_BYTES, MR_SHAPE((int64_t)strlen(sentence)), sentence};
    return (header->text < 0 || element_append(element, &words)) &&
           (header->label < 0 || add_label(self, &row, element));
}

static void describe(const mr_dataset *source, int64_t index, origin_string *out)
{
    error_state ignored = {0};
    scratch memory = {0};
    csv_row row = {0};
    read_row(source->settings, index, &ignored, &memory, &row);
    snprintf(out->text, sizeof out->text, "%s line %" PRId64, source->name, row.line);
    scratch_free(&memory);
}

/* A hash of the inputs' values, which is the same however they are written. */
static uint64_t identify(const mr_dataset *source, int64_t index)
{
    const table *self = source->settings;
    error_state ignored = {0};
    scratch memory = {0};
    csv_row row = {0};
    uint64_t hash = 0;
    if (read_row(self, index, &ignored, &memory, &row)) {
        hash = hash_string(0, csv_field(&row, self->header.text));
        for (size_t i = 0; i < self->header.features.count; i++) {
            double value;
            read_number(self, &row, self->header.features.items[i], &ignored, &value);
            hash = hash_bytes(hash, &value, sizeof value);
        }
    }
    scratch_free(&memory);
    return hash;
}

static const dataset_kind table_kind = {
    .name = "read",
    .apply = load_row,
    .describe = describe,
    .identify = identify,
    .destroy = destroy,
};

static written_number notice_number(mr_dataset *source, const csv_row *row, int column)
{
    table *self = source->settings;
    written_number number = number_parse(csv_field(row, column));
    marks *seen = &self->column_marks[column];
    seen->point |= number.decimal_mark == '.';
    seen->comma |= number.decimal_mark == ',';
    self->all_marks.point |= seen->point;
    self->all_marks.comma |= seen->comma;
    source->hash = hash_bytes(source->hash, &number.value, sizeof number.value);
    return number;
}

static void notice_row(mr_dataset *source, const csv_row *row)
{
    table *self = source->settings;
    const table_header *header = &self->header;
    for (size_t i = 0; i < header->features.count; i++)
        notice_number(source, row, header->features.items[i]);
    const char *label = csv_field(row, header->label);
    source->hash = hash_string(hash_string(source->hash, csv_field(row, header->text)), label);
    if (!*label)
        return;
    written_number number = notice_number(source, row, header->label);
    self->has_word_labels |= !number.is_number;
    self->has_fraction_labels |= number.value != trunc(number.value);
}

static bool index_row(mr_dataset *source, csv_place start, csv_place end)
{
    table *self = source->settings;
    int64_t place = source->is.size % GROUP_ROWS;
    row_group *group = place
                           ? self->groups.items[self->groups.count - 1]
                           : arena_copy(&source->base.memory, &(row_group){.start = start}, 1, sizeof *group);
    if (!group || (!place && !LIST_PUSH(&source->base.memory, &self->groups, group)))
        return false;
    if (!group->ends && end.offset - start.offset <= UINT16_MAX && end.line <= start.line + 1) {
        group->sizes[place] = (uint16_t)(end.offset - start.offset);
        return true;
    }
    csv_place *ends =
        group->ends ? group->ends : arena_allocate(&source->base.memory, GROUP_ROWS, sizeof *ends);
    if (!ends)
        return false;
    for (int64_t i = 0; !group->ends && i < place; i++)
        ends[i] = place_after(group, i + 1);
    ends[place] = end;
    group->ends = ends;
    return true;
}

/* The first pass indexes the rows and learns how numbers are written. A second gathers names of classes. */
static void scan_rows(mr_dataset *source, bool gathers_classes)
{
    table *self = source->settings;
    scratch memory = {0};
    csv_scanner scanner;
    csv_scan(&scanner, &self->file, self->header.data, dataset_error(source), &memory);
    csv_row row;
    source->is.size = 0;
    for (csv_place place = scanner.place; csv_next(&scanner, &row);
         place = scanner.place, source->is.size++) {
        const char *label = csv_field(&row, self->header.label);
        if (!gathers_classes && !index_row(source, place, scanner.place))
            break;
        if (!gathers_classes && !has_extra_fields(self, &row))
            notice_row(source, &row);
        else if (*label && !has_extra_fields(self, &row))
            name_index_add(&self->classes, label, strlen(label));
        scratch_reset(&memory);
    }
    scratch_free(&memory);
}

mr_dataset *table_source(const mr_dataset_table_options *options, bool needs_label)
{
    mr_dataset *source = source_new(options->context, &table_kind, options->path, NULL, sizeof(table));
    if (!source)
        return NULL;
    dataset_add_file(source, source->name);
    table *self = source->settings;
    arena *memory = &source->base.memory;
    if (!csv_open(memory->error, source->name, &self->file) ||
        !byte_file_keep(memory->error, self->file.bytes) ||
        !table_header_read(source, &self->file, options, needs_label, &self->header))
        return NULL;
    self->column_marks = arena_allocate(memory, (size_t)self->header.names.count, sizeof *self->column_marks);
    self->classes.memory = memory;
    if (object_ready(source))
        scan_rows(source, false);
    /* Among measurements, a word is a mistake in its row and not the name of a class. */
    if (object_ready(source) && self->has_word_labels && !self->has_fraction_labels) {
        scan_rows(source, true);
        labels_become_classes(source, &self->classes);
    }
    if (!source->is.size)
        error_set(memory->error, MR_BAD_DATA, "%s: there are no rows below its header", source->name);
    source->is.content = self->header.text < 0 ? CONTENT_ARRAYS : CONTENT_TEXT;
    source->is.text_name = self->header.features.count ? "inputs/text" : NULL;
    return dataset_finish(source);
}

mr_dataset *mr_dataset_table_ex(const mr_dataset_table_options *options)
{
    mr_dataset_table_options given;
    return OPTIONS_READ(&given, options) ? table_source(&given, true) : NULL;
}
