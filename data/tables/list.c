/* Lists of image paths and labels as a source. */
#include "data/tables/list.h"

#include "core/context/context.h"
#include "data/codecs/codec.h"
#include "data/sources/files.h"
#include "data/tables/delimited/layout.h"
#include "data/tables/fields/missing.h"
#include "data/tables/fields/number.h"
#include "data/tables/ignored_rows.h"
#include "data/tables/labels.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PATH_NAMES \
    MR_NAMES("path", "filepath", "file", "filename", "image", "file_path", "file_name", "image_path")

typedef struct list {
    csv_file file;
    csv_scanner scanner;
    scratch rows;
    int path_column, label_column;
    bool names_label;  /* its header does */
    bool has_suffixes; /* its paths do */
    int folder_length; /* of the list's own path */
} list;

static bool is_header(const csv_candidate *candidate, const void *label)
{
    const csv_row *row = candidate->row;
    int path = csv_find_any(row, PATH_NAMES);
    for (int i = 0; path >= 0 && i < row->count; i++)
        if (has_image_suffix(row->fields[i])) /* so "image" or "file" is its class */
            return false;
    bool has_label = csv_find_any(row, LABEL_NAMES) >= 0 || (label && csv_find(row, label) >= 0);
    bool is_plain = row->count <= 2 && candidate->is_full && csv_find_any(row, TEXT_NAMES) < 0;
    return path >= 0 && (has_label || is_plain) && !csv_recurs(candidate, path);
}

/* Leaves the scanner at the first row of data. Close the list even after a failure. */
static bool open_list(const mr_dataset_open_options *options, list *self)
{
    error_state *error = &options->context->error;
    const char *path = options->path;
    const char *label = options->label;
    self->path_column = 0;
    self->label_column = label ? -1 : 1;
    self->folder_length = strrchr(path, '/') ? (int)(strrchr(path, '/') - path) + 1 : 0;
    if (!csv_open(error, path, options->encoding, &self->file) ||
        !csv_find_layout(error, &self->file, is_header, label))
        return false;
    csv_scan(&self->scanner, &self->file, self->file.data, error, &self->rows);
    const csv_row *header = &self->file.header;
    if (header->count) {
        self->path_column = csv_find_any(header, PATH_NAMES);
        self->label_column = label ? csv_find(header, label) : csv_find_any(header, LABEL_NAMES);
        self->names_label = self->label_column >= 0;
        if (!label && !self->names_label && header->count == 2)
            self->label_column = 1 - self->path_column;
    }
    return true;
}

static void close_list(list *self)
{
    csv_close(&self->file);
    scratch_free(&self->rows);
}

/* The row's file, with no label yet. Its path is NULL if memory ran out. */
static listed_file file_of(arena *memory, const list *self, const csv_row *row)
{
    const char *name = csv_field(row, self->path_column);
    while (name[0] == '.' && (name[1] == '/' || name[1] == '\\'))
        name += 2;
    int folder_length = *name == '/' ? 0 : self->folder_length;
    char *path = arena_format(memory, "%.*s%s", folder_length, self->file.text.path, name);
    if (!path)
        return (listed_file){0};
    for (char *backslash = path + folder_length; (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return (listed_file){.path = path, .name = path + folder_length, .line = row->line};
}

static bool names_file(listed_file file)
{
    return file.path &&
           (has_image_suffix(file.path) || (file_exists(file.path) && !file_is_folder(file.path)));
}

/* A table's word may happen to be the name of some file beside it. */
static bool names_image(listed_file file)
{
    if (!names_file(file) || has_image_suffix(file.path))
        return names_file(file);
    error_state ignored = {0};
    uint8_t head[64];
    size_t size;
    byte_file *stored = byte_file_open(&ignored, file.path, false);
    bool is_image = stored && byte_file_read_some(&ignored, stored, 0, head, sizeof head, &size) &&
                    codec_recognizes(head, size);
    byte_file_close(stored);
    return is_image;
}

bool is_image_list(const mr_dataset_open_options *options)
{
    enum {
        ROWS_TRIED = 20
    };
    arena memory = {.error = &options->context->error};
    list self = {0};
    bool is_open = open_list(options, &self);
    bool is_list =
        is_open && self.names_label && !sample_is_mostly(self.file.sample, self.path_column, FIELD_NUMBER);
    error_state fault = {0}; /* of a table, read with a list's separator */
    self.scanner.error = &fault;
    csv_row row;
    for (int i = 0; is_open && !is_list && i < ROWS_TRIED && csv_next(&self.scanner, &row); i++) {
        is_list = names_image(file_of(&memory, &self, &row));
        /* The header of sentences, which may end as a file's name does. */
        if (csv_find_any(&row, TEXT_NAMES) >= 0)
            break;
    }
    close_list(&self);
    arena_free(&memory);
    return is_list;
}

static bool parse_integer(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

/* What one of the different labels stands for. */
typedef struct meaning {
    int64_t whole;
    double value;
    const char *fault; /* if it stands for nothing */
} meaning;

static const char *fault_of(mr_dataset *self, const char *label)
{
    error_state fault = {0};
    label_refuse(&fault, label);
    return arena_string(&self->base.memory, fault.message);
}

/* Returns whether any has a fraction. */
static bool read_numbers(mr_dataset *self, const list *from, const name_list *written, meaning *meanings)
{
    marks seen = {0};
    for (size_t i = 0; i < written->count; i++)
        marks_notice(&seen, number_parse(written->items[i]));
    bool has_fractions = false;
    for (size_t i = 0; i < written->count && object_ready(self); i++) {
        const char *label = written->items[i];
        written_number number = number_parse(label);
        meaning *next = &meanings[i];
        if (!number.is_number)
            next->fault = fault_of(self, label);
        else if (!number_settle(dataset_error(self), label, number, seen, from->file.separator, &next->value))
            error_prefix(dataset_error(self), "%s", self->name);
        else if (!parse_integer(label, &next->whole))
            dtype_convert(&next->whole, MR_INT64, &next->value, MR_FLOAT64, 1);
        has_fractions |= next->value != trunc(next->value);
    }
    return has_fractions;
}

/* Each file's label is its place among the different labels, which this turns into what that stands for. */
static file_labels settle_labels(mr_dataset *self, const list *from, const name_index *labels)
{
    const name_list *written = &labels->names;
    meaning *meanings = arena_allocate(labels->memory, written->count, sizeof *meanings);
    if (!meanings)
        return LABELS_NONE;
    name_index classes = {.memory = labels->memory};
    labels_find_classes(self, labels, self->is.size, &classes);
    bool has_fractions = !classes.names.count && read_numbers(self, from, written, meanings);
    for (size_t i = 0; classes.names.count && i < written->count; i++) {
        meanings[i].whole = name_index_find(&classes, written->items[i], strlen(written->items[i]));
        meanings[i].fault = meanings[i].whole < 0 ? fault_of(self, written->items[i]) : NULL;
    }
    for (int64_t i = 0; i < self->is.size; i++) {
        listed_file *file = files_at(self, i);
        meaning label = meanings[file->label];
        file->label = label.whole;
        file->quantity = (float)label.value;
        file->fault = label.fault;
    }
    return has_fractions ? LABELS_QUANTITIES : LABELS_WHOLE;
}

/* A title, a total, or a header in other words: no file's name among such names, and no label of theirs. */
static bool is_note(const list *self, const csv_row *row, listed_file file)
{
    const char *path = csv_field(row, self->path_column);
    const char *dot = strrchr(path, '.');
    bool could_be_path = strpbrk(path, "/\\") ? !strchr(path, ' ') : dot && dot[1] && !strchr(dot, ' ');
    if (!self->has_suffixes || could_be_path || names_file(file))
        return false;
    const char *label = csv_field(row, self->label_column);
    return !*label || !sample_has_value(self->file.sample, self->label_column, label, row);
}

static const char *reason_to_leave_out(const list *self, const csv_row *row, listed_file file)
{
    if (row_repeats_header(self->scanner.error, &self->file, row))
        return "repeats the header";
    return is_note(self, row, file) ? "names no image" : NULL;
}

static void read_rows(mr_dataset *self, list *from, name_index *labels)
{
    error_state *error = dataset_error(self);
    ignored_row_list ignored = {0};
    for (int i = 0; i < from->file.sample.count; i++)
        from->has_suffixes |= has_image_suffix(csv_field(&from->file.sample.rows[i], from->path_column));
    for (csv_row row; csv_next(&from->scanner, &row); scratch_reset(&from->rows)) {
        listed_file file = file_of(&self->base.memory, from, &row);
        const char *reason = reason_to_leave_out(from, &row, file);
        if (reason && LIST_PUSH(labels->memory, &ignored, (ignored_row){row.line, reason}))
            continue;
        if (error->code)
            return;
        if (!csv_check_quotes(error, &from->file, &row, from->label_column)) {
            error_prefix(error, "%s line %" PRId64, self->name, row.line);
            return;
        }
        const char *label = csv_field(&row, from->label_column);
        file.label = name_index_add(labels, label, strlen(label));
        if (file.label < 0 || !files_add(self, file, MR_UNKNOWN))
            return;
    }
    ignored_rows_report(self->base.context, &from->file, &ignored);
    if (!self->is.size)
        error_set(error, MR_BAD_DATA, "%s: it lists no images", self->name);
}

static bool check_columns(error_state *error, const list *self, const char *label)
{
    const csv_row *header = &self->file.header;
    const char *path = self->file.text.path;
    if (label && self->label_column < 0)
        return FAIL(error, MR_BAD_DATA, "%s: there is no column \"%s\"; name it in a header, beside \"path\"",
                    path, label);
    if (self->label_column == self->path_column)
        return FAIL(error, MR_INVALID_ARGUMENT, "%s: \"%s\" holds the paths; choose another --label", path,
                    label);
    for (int i = 0; i < header->count; i++)
        if (i != self->path_column && i != self->label_column && *header->fields[i] &&
            (strcmp(header->fields[i], csv_field(header, self->path_column)) == 0 ||
             strcmp(header->fields[i], csv_field(header, self->label_column)) == 0))
            return FAIL(error, MR_BAD_DATA, "%s: two columns are called \"%s\"; rename one", path,
                        header->fields[i]);
    return true;
}

static bool has_any_label(const name_list *written)
{
    for (size_t i = 0; i < written->count; i++)
        if (!number_is_missing(written->items[i]))
            return true;
    return false;
}

mr_dataset *list_source(const mr_dataset_open_options *options)
{
    mr_context *mr = options->context;
    mr_dataset *self = files_new(mr, options->path, CONTENT_IMAGES, NULL);
    if (!self)
        return NULL;
    dataset_add_file(self, self->name);
    arena memory = {.error = &mr->error};
    name_index labels = {.memory = &memory};
    list from = {0};
    if (open_list(options, &from) && text_file_check(&mr->error, &from.file.text) &&
        check_columns(&mr->error, &from, options->label) && csv_check_above_header(mr, &from.file))
        read_rows(self, &from, &labels);
    bool has_labels = object_ready(self) && has_any_label(&labels.names);
    file_labels kind = has_labels ? settle_labels(self, &from, &labels) : LABELS_NONE;
    close_list(&from);
    arena_free(&memory);
    return files_finish(self, kind);
}

mr_dataset *mr_dataset_image_list(mr_context *mr, const char *path)
{
    return list_source(&(mr_dataset_open_options){.context = mr, .path = path});
}
