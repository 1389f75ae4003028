/* The pass over a table when it is opened. */
#include "data/tables/survey.h"

#include "core/context/context.h"
#include "data/tables/fields/missing.h"
#include "data/tables/labels.h"
#include "data/tables/totals.h"

#include <string.h>

typedef struct survey {
    mr_dataset *source;
    table *table;
    bool is_typed;
    arena memory;
    LIST(int) read;          /* the features, and the time of a series */
    written_number *numbers; /* of the row, by column */
    totals *totals;          /* NULL once the ignored rows are known, and where there are none */
    ignored_row_list ignored;
    size_t ignored_passed;
    int64_t example; /* that is being visited */
    name_index labels;
    bool has_number_labels, has_word_labels, has_missing_labels;
    slot_list unlabeled;
    int64_t bare_quote_line;
} survey;

static written_number notice_number(survey *self, const char *field, int place)
{
    table_column *column = &self->table->columns[place];
    written_number number = self->numbers[place] = column_parse_number(column, field);
    marks_notice(&column->marks, number);
    if (!self->is_typed)
        self->source->hash = hash_bytes(self->source->hash, &number.value, sizeof number.value);
    return number;
}

static void notice_feature(survey *self, const char *field, int place)
{
    written_number number = notice_number(self, field, place);
    if (!self->is_typed && place != self->table->header.time)
        return;
    uint64_t hash = number.is_number ? 0 : hash_string(0, field);
    if (number.is_number)
        memcpy(&hash, &number.value, sizeof hash);
    self->source->hash = random_mix(self->source->hash, hash);
    column_notice(&self->table->columns[place], field, number, hash);
}

static void notice_label(survey *self, const csv_row *row, int place)
{
    const char *label = csv_field(row, place);
    self->source->hash = hash_string(self->source->hash, label);
    self->numbers[place] = (written_number){0};
    written_number number = *label ? notice_number(self, label, place) : (written_number){0};
    bool is_missing = !number.is_number && number_is_missing(label);
    self->has_number_labels |= number.is_number;
    self->has_missing_labels |= is_missing;
    self->has_word_labels |= !number.is_number && !is_missing;
    self->table->has_fraction_labels |= number.is_percent || number.value != trunc(number.value);
}

static void notice_row(survey *self, const csv_row *row)
{
    const table_header *header = &self->table->header;
    for (size_t i = 0; i < self->read.count; i++)
        notice_feature(self, csv_field(row, self->read.items[i]), self->read.items[i]);
    self->source->hash = table_hash_texts(self->source->hash, self->table, row);
    if (!header->labels.count)
        self->source->hash = hash_string(self->source->hash, "");
    for (size_t i = 0; i < header->labels.count; i++)
        notice_label(self, row, header->labels.items[i]);
    if (self->totals)
        totals_add(self->totals, row, self->numbers);
    if (row->open_quote >= 0 && !self->bare_quote_line)
        self->bare_quote_line = row->line;
}

static bool recurs_in_full_rows(const table *self, int column, const char *field)
{
    const csv_sample *sample = &self->file.sample;
    for (const csv_row *other = sample->rows; other < sample->rows + sample->count; other++)
        if (csv_count_filled(other) > 1 && strcmp(csv_field(other, column), field) == 0)
            return true;
    return false;
}

/* A heading or a footnote: words alone in a row, of a kind that their column does not hold. */
static bool is_note(const survey *self, const csv_row *row)
{
    const table *rows = self->table;
    if (rows->file.width < 2 || (*row->fields[0] && *csv_field(row, 1)) || csv_count_filled(row) > 1)
        return false;
    int column = 0;
    while (!*row->fields[column])
        column++;
    const char *field = row->fields[column];
    field_kind kind = field_kind_of(field);
    if (column == rows->header.text || column == rows->header.text_pair || kind < FIELD_FILE ||
        row->open_quote >= 0)
        return false;
    if (self->is_typed && (date_parse(field).orders || amount_parse(field).is_number))
        return false;
    if (column == rows->header.id)
        return !sample_is_mostly(rows->file.sample, column, kind);
    if ((column != rows->header.label && !self->is_typed) ||
        sample_is_mostly(rows->file.sample, column, FIELD_NUMBER))
        return true;
    return !recurs_in_full_rows(rows, column, field);
}

/* Dashes just below the header, as a rule or for columns that have no unit. */
static bool underlines_header(const survey *self, const csv_row *row)
{
    bool is_rule = self->is_typed && row->line == self->table->file.header.line + 1;
    for (int i = 0; is_rule && i < row->count; i++)
        is_rule = !row->fields[i][strspn(row->fields[i], "-")];
    return is_rule;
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
                         : is_note(self, row) || underlines_header(self, row) ? "holds only a note"
                                                                              : NULL;
    return reason && LIST_PUSH(&self->memory, &self->ignored, (ignored_row){row->line, reason});
}

static bool is_whole(const table *self, const csv_row *row)
{
    return (row->open_quote < 0 && row->count == self->file.width) ||
           table_check_row(&(error_state){0}, self, row);
}

/* Visits each row that is a whole example. The first pass also indexes those that are not whole. */
static void scan_rows(survey *self, void (*visit)(survey *, const csv_row *), bool indexes)
{
    table *rows = self->table;
    scratch memory = {0};
    csv_scanner scanner;
    csv_scan(&scanner, &rows->file, rows->file.data, self->memory.error, &memory);
    self->ignored_passed = 0;
    self->example = 0;
    csv_place place = scanner.place;
    for (csv_row row; csv_next(&scanner, &row); scratch_reset(&memory)) {
        if (is_ignored(self, &row))
            continue;
        if (indexes)
            row_index_append(&self->source->base.memory, &rows->rows, place, scanner.place);
        if (is_whole(rows, &row))
            visit(self, &row);
        self->example++;
        place = scanner.place;
    }
    scratch_free(&memory);
}

/* Indexes the rows from scratch, and learns how their numbers are written. */
static bool index_rows(survey *self, uint64_t hash)
{
    table *rows = self->table;
    self->source->hash = hash;
    self->has_number_labels = self->has_word_labels = self->has_missing_labels = false;
    rows->rows.count = 0;
    rows->rows.groups.count = 0;
    rows->has_fraction_labels = false;
    for (int i = 0; i < rows->file.width; i++)
        rows->columns[i] = (table_column){csv_field(&rows->file.header, i), self->is_typed,
                                          .marks.point = rows->file.separator == CSV_JSON};
    scan_rows(self, notice_row, true);
    self->source->is.size = rows->rows.count;
    return object_ready(self->source);
}

/* A row is known to be totals only after it was indexed, so a table that has any is indexed twice. */
static bool index_examples(survey *self)
{
    const csv_file *file = &self->table->file;
    uint64_t hash = self->source->hash;
    if (file->separator == CSV_JSON) /* which programs write */
        return index_rows(self, hash);
    self->totals = totals_new(&self->memory, file, &self->table->header, self->is_typed, &self->ignored);
    if (!self->totals || !index_rows(self, hash))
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

static void gather_label(survey *self, const csv_row *row)
{
    const char *label = csv_field(row, self->table->header.label);
    if (*label)
        name_index_add(&self->labels, label, strlen(label));
}

static void list_unlabeled(survey *self, const csv_row *row)
{
    if (table_lacks_label(self->table, row))
        (void)LIST_PUSH(&self->source->base.memory, &self->unlabeled, self->example);
}

/* Among fractions, a word is a mistake in its row. A column that holds only missing values is no label. */
static void settle_labels(survey *self, bool needs_label)
{
    table *rows = self->table;
    if (self->has_word_labels && !rows->has_fraction_labels && rows->header.label >= 0) {
        scan_rows(self, gather_label, false);
        labels_find_classes(self->source, &self->labels, self->source->is.size, &rows->classes);
    }
    if (!self->has_word_labels && !self->has_number_labels && !needs_label) {
        rows->header.label = -1;
        rows->header.labels.count = 0;
    }
    if (self->is_typed && self->has_missing_labels && !rows->is_series)
        scan_rows(self, list_unlabeled, false);
}

/* A column whose own numbers show no decimal mark follows the file's. */
static void settle_marks(table *self)
{
    table_column *end = self->columns + self->file.width;
    marks all = {0};
    for (const table_column *column = self->columns; column < end; column++)
        all = (marks){all.point || column->marks.point, all.comma || column->marks.comma};
    for (table_column *column = self->columns; column < end; column++) {
        column->separator = self->file.separator;
        column->marks = column->marks.point || column->marks.comma ? column->marks : all;
    }
}

static bool list_read_columns(survey *self)
{
    const table_header *header = &self->table->header;
    bool has_time = header->time < 0;
    for (size_t i = 0; i < header->features.count; i++) {
        has_time |= header->features.items[i] == header->time;
        (void)LIST_PUSH(&self->memory, &self->read, header->features.items[i]);
    }
    return has_time || LIST_PUSH(&self->memory, &self->read, header->time);
}

bool table_survey(mr_dataset *source, const table_request *request, slot_list *unlabeled)
{
    table *rows = source->settings;
    size_t width = (size_t)rows->file.width;
    survey self = {source, rows, request->columns.columns, .memory.error = dataset_error(source),
                   .labels.memory = &self.memory};
    self.numbers = arena_allocate(&self.memory, width, sizeof *self.numbers);
    rows->columns = arena_allocate(&source->base.memory, width, sizeof *rows->columns);
    if (list_read_columns(&self) && object_ready(source) && index_examples(&self))
        settle_labels(&self, request->needs_label);
    if (object_ready(source))
        settle_marks(rows);
    *unlabeled = self.unlabeled;
    arena_free(&self.memory);
    return object_ready(source);
}
