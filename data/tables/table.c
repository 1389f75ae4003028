/* Tables of features, text and labels as a source. One pass indexes the rows, which are parsed when read. */
#include "data/tables/table.h"

#include "core/context/context.h"
#include "data/engine/reader.h"
#include "data/sources/text_arrays.h"
#include "data/tables/header.h"
#include "data/tables/labels.h"
#include "data/tables/totals.h"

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

typedef struct table {
    csv_file file;
    table_header header;
    marks *column_marks, all_marks;
    LIST(row_group *) groups;
    bool has_number_labels, has_word_labels, has_fraction_labels;
    name_index classes;
} table;

static void destroy(void *settings)
{
    csv_close(&((table *)settings)->file);
}

/* The place that follows the group's first `count` rows. */
static csv_place place_after(const row_group *group, int64_t count)
{
    if (group->ends && count)
        return group->ends[count - 1];
    uint32_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += group->sizes[i];
    return (csv_place){group->start.offset + bytes, group->start.line + count};
}

/* Returns the place at which a row starts, or those that were left out before it do. */
static csv_place find_row(const table *self, int64_t index, size_t *end)
{
    const row_group *group = self->groups.items[index / GROUP_ROWS];
    int64_t earlier = index % GROUP_ROWS;
    csv_place start = place_after(group, earlier);
    *end = group->ends ? group->ends[earlier].offset : start.offset + group->sizes[earlier];
    return start;
}

static file_extent locate(const mr_dataset *source, int part, int64_t index)
{
    (void)part;
    size_t end;
    size_t start = find_row(source->settings, index, &end).offset;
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
        scanner.place = find_row(self, from->index, &scanner.end);
    bool found = csv_next(&scanner, row);
    while (found && scanner.place.offset < scanner.end) /* past the rows that were left out */
        found = csv_next(&scanner, row);
    return found || FAIL(error, MR_BAD_DATA, "%s: it has changed while being read", self->file.text.path);
}

static bool refuse_number(error_state *error, const char *field, const char *name)
{
    if (number_is_missing(field))
        return FAIL(error, MR_BAD_DATA,
                    "\"%.60s\" in column \"%s\" is a missing value; fill it in, or leave such rows out with "
                    "--skip-bad (in C, mr_dataset_skip_bad)",
                    field, name);
    return FAIL(error, MR_BAD_DATA,
                "\"%.60s\" in column \"%s\" is not a number; correct it, or choose the columns with "
                "--features, --text and --label",
                field, name);
}

static bool read_number(const table *self, const csv_row *row, int column, error_state *error, double *value)
{
    const char *field = csv_field(row, column);
    const char *name = self->file.header.fields[column];
    written_number number = number_parse(field);
    if (!number.is_number) {
        *value = strcasecmp(field, "true") == 0;
        return *value != 0 || strcasecmp(field, "false") == 0 || refuse_number(error, field, name);
    }
    marks seen = self->column_marks[column];
    if (number_settle(error, field, number, seen.point || seen.comma ? seen : self->all_marks,
                      self->file.separator, value))
        return true;
    error_prefix(error, "column \"%s\"", name);
    return false;
}

static bool add_label(const table *self, const csv_row *row, mr_element *element)
{
    const char *label = csv_field(row, self->header.label);
    if (self->classes.names.count) {
        int64_t class = name_index_find(&self->classes, label, strlen(label));
        return class >= 0 ? element_add_label(element, class) : label_refuse(element->error, label);
    }
    double number;
    if (field_kind_of(label) != FIELD_NUMBER)
        return label_refuse(element->error, label);
    if (!read_number(self, row, self->header.label, element->error, &number))
        return false;
    mr_dtype dtype = self->has_fraction_labels ? MR_FLOAT32 : MR_INT64;
    void *value = element_add(element, "y", dtype, (mr_shape){0});
    if (value)
        dtype_convert(value, dtype, &number, MR_FLOAT64, 1);
    return value != NULL;
}

static bool add_unneeded_label(const table *self, const csv_row *row, mr_element *element)
{
    if (add_label(self, row, element) || element->error->code == MR_OUT_OF_MEMORY)
        return !element->error->code;
    error_clear(element->error);
    return mr_element_set(element, "y", self->has_fraction_labels ? MR_FLOAT32 : MR_INT64, (mr_shape){0});
}

static bool has_extra_fields(const table *self, const csv_row *row)
{
    for (int i = self->file.width; i < row->count; i++)
        if (*row->fields[i])
            return true;
    return false;
}

static bool check_fields(error_state *error, const table *self, const csv_row *row)
{
    return csv_check_quotes(error, &self->file, row, self->header.label) &&
           (!has_extra_fields(self, row) ||
            FAIL(error, MR_BAD_DATA,
                 "it has %d fields, but the header has %d; put quotes around values that hold the separator",
                 row->count, self->file.width));
}

static const char *text_name(const table_header *header)
{
    return header->features.count || header->text_pair >= 0 ? TEXT_ARRAY : "x";
}

static bool add_text(mr_element *element, const char *name, const csv_row *row, int column)
{
    const char *sentence = csv_field(row, column);
    return column < 0 || element_append(element, &(mr_array){name, MR_BYTES,
                                                             MR_SHAPE((int64_t)strlen(sentence)), sentence});
}

static bool load_row(const invocation *from, mr_element *element)
{
    const table *self = from->settings;
    const table_header *header = &self->header;
    csv_row row;
    if (!read_row(from, element->error, &element->memory, &row) || !check_fields(element->error, self, &row))
        return false;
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
    return add_text(element, text_name(header), &row, header->text) &&
           add_text(element, TEXT_PAIR_ARRAY, &row, header->text_pair) &&
           (header->label < 0 ||
            (from->reader->how.needs_no_labels ? add_unneeded_label : add_label)(self, &row, element));
}

static void describe(const mr_dataset *source, int64_t index, origin_string *out)
{
    error_state ignored = {0};
    scratch memory = {0};
    csv_row row = {0};
    read_row(&(invocation){.settings = source->settings, .index = index}, &ignored, &memory, &row);
    snprintf(out->text, sizeof out->text, "%s line %" PRId64, source->name, row.line);
    scratch_free(&memory);
}

static uint64_t hash_texts(uint64_t seed, const table_header *header, const csv_row *row)
{
    uint64_t hash = hash_string(seed, csv_field(row, header->text));
    return header->text_pair < 0 ? hash : hash_string(hash, csv_field(row, header->text_pair));
}

/* A hash of the inputs' values, which is the same however they are written. */
static uint64_t identify(const mr_dataset *source, int64_t index)
{
    const table *self = source->settings;
    error_state ignored = {0};
    scratch memory = {0};
    csv_row row = {0};
    uint64_t hash = 0;
    if (read_row(&(invocation){.settings = self, .index = index}, &ignored, &memory, &row)) {
        hash = hash_texts(0, &self->header, &row);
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
    .locate = locate,
    .read_stored = read_stored,
    .describe = describe,
    .identify = identify,
    .destroy = destroy,
};

/* What opening a table needs for a while. */
typedef struct survey {
    mr_dataset *source;
    table *table;
    arena memory;
    written_number *numbers; /* of the row, by column */
    totals *totals;          /* NULL once the ignored rows are known */
    ignored_row_list ignored;
    size_t ignored_passed;
    name_index labels;
    int64_t bare_quote_line;
} survey;

static written_number notice_number(survey *self, const csv_row *row, int column)
{
    written_number number = number_parse(csv_field(row, column));
    marks_notice(&self->table->column_marks[column], number);
    marks_notice(&self->table->all_marks, number);
    self->source->hash = hash_bytes(self->source->hash, &number.value, sizeof number.value);
    return self->numbers[column] = number;
}

static void notice_values(survey *self, const csv_row *row)
{
    const table_header *header = &self->table->header;
    for (size_t i = 0; i < header->features.count; i++)
        notice_number(self, row, header->features.items[i]);
    const char *label = csv_field(row, header->label);
    self->source->hash = hash_string(hash_texts(self->source->hash, header, row), label);
    if (header->label >= 0)
        self->numbers[header->label] = (written_number){0};
    if (!*label)
        return;
    written_number number = notice_number(self, row, header->label);
    self->table->has_number_labels |= number.is_number;
    self->table->has_word_labels |= !self->table->has_word_labels && field_is_word(label);
    self->table->has_fraction_labels |= number.value != trunc(number.value);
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

/* A heading or a footnote: words alone in a row, of a kind that their column does not hold. */
static bool is_note(const table *self, const csv_row *row)
{
    if (self->file.width < 2 || csv_count_filled(row) > 1)
        return false;
    int column = 0;
    while (!*row->fields[column])
        column++;
    const char *field = row->fields[column];
    if (column == self->header.text || column == self->header.text_pair ||
        field_kind_of(field) < FIELD_FILE || row->open_quote >= 0)
        return false;
    if (column != self->header.label || sample_is_mostly(self->file.sample, column, FIELD_NUMBER))
        return true;
    for (const csv_row *other = self->file.sample.rows;
         other < self->file.sample.rows + self->file.sample.count; other++)
        if (csv_count_filled(other) > 1 && strcmp(csv_field(other, column), field) == 0)
            return false;
    return true;
}

static bool is_ignored(survey *self, const csv_row *row)
{
    if (!self->totals) {
        bool is_next = self->ignored_passed < self->ignored.count &&
                       self->ignored.items[self->ignored_passed].line == row->line;
        self->ignored_passed += is_next;
        return is_next;
    }
    const char *reason = row_repeats_header(self->memory.error, &self->table->file, row)
                             ? "repeats the header"
                         : is_note(self->table, row) ? "holds only a note"
                                                     : NULL;
    return reason && LIST_PUSH(&self->memory, &self->ignored, (ignored_row){row->line, reason});
}

static bool is_whole(const table *self, const csv_row *row)
{
    if (row->open_quote < 0)
        return !has_extra_fields(self, row);
    error_state ignored = {0};
    return check_fields(&ignored, self, row);
}

static void notice_row(survey *self, const csv_row *row)
{
    notice_values(self, row);
    if (self->totals)
        totals_add(self->totals, row, self->numbers);
    if (row->open_quote >= 0 && !self->bare_quote_line)
        self->bare_quote_line = row->line;
}

static void gather_label(survey *self, const csv_row *row)
{
    const char *label = csv_field(row, self->table->header.label);
    if (*label)
        name_index_add(&self->labels, label, strlen(label));
}

/* Visits each row that is a whole example. The first pass also indexes those that are not whole. */
static void scan_rows(survey *self, void (*visit)(survey *, const csv_row *), bool indexes)
{
    scratch memory = {0};
    csv_scanner scanner;
    csv_scan(&scanner, &self->table->file, self->table->file.data, self->memory.error, &memory);
    self->ignored_passed = 0;
    csv_place place = scanner.place;
    for (csv_row row; csv_next(&scanner, &row); scratch_reset(&memory)) {
        if (is_ignored(self, &row))
            continue;
        if (indexes && index_row(self->source, place, scanner.place))
            self->source->is.size++;
        if (is_whole(self->table, &row))
            visit(self, &row);
        place = scanner.place;
    }
    scratch_free(&memory);
}

/* Indexes the rows from scratch, and learns how their numbers are written. */
static bool index_rows(survey *self, uint64_t hash)
{
    table *rows = self->table;
    self->source->hash = hash;
    self->source->is.size = 0;
    rows->groups.count = 0;
    rows->all_marks = (marks){0};
    rows->has_number_labels = rows->has_word_labels = rows->has_fraction_labels = false;
    rows->column_marks =
        arena_allocate(&self->source->base.memory, (size_t)rows->file.width, sizeof *rows->column_marks);
    if (object_ready(self->source))
        scan_rows(self, notice_row, true);
    return object_ready(self->source);
}

/* A row is known to be totals only after it was indexed, so a table that has any is indexed twice. */
static bool index_examples(survey *self)
{
    const csv_file *file = &self->table->file;
    uint64_t hash = self->source->hash;
    self->numbers = arena_allocate(&self->memory, (size_t)file->width, sizeof *self->numbers);
    self->totals = totals_new(&self->memory, file, &self->table->header, &self->ignored);
    if (!index_rows(self, hash))
        return false;
    size_t others = self->ignored.count;
    totals_finish(self->totals);
    self->totals = NULL;
    ignored_rows_report(self->source->base.context, file, &self->ignored);
    if (self->bare_quote_line)
        mr_log(self->source->base.context, MR_LOG_INFO,
               "%s line %" PRId64 ": this quote, like any other that encloses no field, is read as text",
               file->text.path, self->bare_quote_line);
    return (self->ignored.count == others || index_rows(self, hash)) && object_ready(self->source);
}

/* Among fractions, a word is a mistake in its row. A column that holds only missing values is no label. */
static void settle_labels(survey *self, bool needs_label)
{
    table *rows = self->table;
    if (rows->has_word_labels && !rows->has_fraction_labels) {
        scan_rows(self, gather_label, false);
        labels_find_classes(self->source, &self->labels, self->source->is.size, &rows->classes);
    }
    if (!rows->has_word_labels && !rows->has_number_labels && !needs_label)
        rows->header.label = -1;
}

mr_dataset *table_source(const table_request *request)
{
    const mr_dataset_table_options *options = &request->columns;
    mr_dataset *source = source_new(options->context, &table_kind, options->path, NULL, sizeof(table));
    if (!source)
        return NULL;
    dataset_add_file(source, source->name);
    table *self = source->settings;
    error_state *error = dataset_error(source);
    text_file *text = &self->file.text;
    if (!csv_open(error, source->name, options->encoding, &self->file) ||
        !(text->converted || byte_file_keep(error, text->stored)) || !text_file_check(error, text) ||
        !table_header_read(source, &self->file, request, &self->header))
        return NULL;
    self->classes.memory = &source->base.memory;
    survey found = {source, self, .memory.error = error, .labels.memory = &found.memory};
    if (index_examples(&found))
        settle_labels(&found, request->needs_label);
    arena_free(&found.memory);
    if (!source->is.size)
        error_set(error, MR_BAD_DATA, "%s: there are no rows below its header", source->name);
    source->stored_parts = !text->converted && text->size > MEMORY_BUDGET;
    source->is.content = self->header.text < 0 ? CONTENT_ARRAYS : CONTENT_TEXT;
    source->is.has_chosen_columns = options->features != NULL;
    source->is.text_name = text_name(&self->header);
    source->is.text_form = self->header.text_pair < 0 ? TEXT_EXAMPLES : TEXT_PAIRS;
    return dataset_finish(source);
}

mr_dataset *mr_dataset_table_ex(const mr_dataset_table_options *options)
{
    table_request request = {.needs_label = true};
    return OPTIONS_READ(&request.columns, options) ? table_source(&request) : NULL;
}
