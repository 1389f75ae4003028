/* Lists of image paths and labels as a source. */
#include "core/base/context.h"
#include "data/sources/files.h"
#include "data/sources/formats.h"
#include "data/tables/csv.h"
#include "data/tables/labels.h"

#include <errno.h>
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
    int folder_length; /* of the list's own path */
} list;

static bool is_header(const csv_row *row, bool is_full, const void *label)
{
    bool has_label = csv_find_any(row, LABEL_NAMES) >= 0 || (label && csv_find(row, label) >= 0);
    bool is_plain = row->count <= 2 && is_full && csv_find_any(row, TEXT_NAMES) < 0;
    return csv_find_any(row, PATH_NAMES) >= 0 && (has_label || is_plain);
}

/* Leaves the scanner at the first row of data. Close the list even after a failure. */
static bool open_list(error_state *error, const char *path, const char *label, list *self)
{
    self->path_column = 0;
    self->label_column = label ? -1 : 1;
    self->folder_length = strrchr(path, '/') ? (int)(strrchr(path, '/') - path) + 1 : 0;
    if (!csv_open(error, path, &self->file) || !csv_find_layout(error, &self->file, is_header, label))
        return false;
    csv_scan(&self->scanner, &self->file, self->file.start, error, &self->rows);
    csv_row header;
    if (self->file.has_header && csv_next(&self->scanner, &header)) {
        self->path_column = csv_find_any(&header, PATH_NAMES);
        self->label_column = label ? csv_find(&header, label) : csv_find_any(&header, LABEL_NAMES);
        self->names_label = self->label_column >= 0;
        if (!label && !self->names_label && header.count == 2)
            self->label_column = 1 - self->path_column;
    }
    return !error->code;
}

static void close_list(list *self)
{
    byte_file_close(self->file.bytes);
    scratch_free(&self->rows);
}

/* The row's file, with no label yet. Its path is NULL if memory ran out. */
static listed_file file_of(arena *memory, const list *self, const csv_row *row)
{
    const char *name = csv_field(row, self->path_column);
    while (name[0] == '.' && (name[1] == '/' || name[1] == '\\'))
        name += 2;
    int folder_length = *name == '/' ? 0 : self->folder_length;
    char *path = arena_format(memory, "%.*s%s", folder_length, self->file.bytes->path, name);
    if (!path)
        return (listed_file){0};
    for (char *backslash = path + folder_length; (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return (listed_file){path, path + folder_length, 0, row->line};
}

bool is_image_list(mr_context *mr, const char *path, const char *label)
{
    enum {
        ROWS_TRIED = 20
    };
    arena memory = {.error = &mr->error};
    list self = {0};
    bool is_open = open_list(&mr->error, path, label, &self);
    bool is_list = is_open && self.names_label;
    error_state fault = {0}; /* of a table, read with a list's separator */
    self.scanner.error = &fault;
    csv_row row;
    for (int i = 0; is_open && !is_list && i < ROWS_TRIED && csv_next(&self.scanner, &row); i++) {
        listed_file file = file_of(&memory, &self, &row);
        is_list = file.path &&
                  (has_image_suffix(file.path) || (file_exists(file.path) && !file_is_folder(file.path)));
        if (csv_find_any(&row, TEXT_NAMES) >=
            0) /* the header of sentences, which may end as a file's name does */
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

/* Each file's label is its place among the different labels, which this turns into its number. */
static void number_labels(mr_dataset *self, name_index *labels)
{
    size_t count = labels->names.count;
    const char **written = arena_copy(labels->memory, labels->names.items, count, sizeof *written);
    int64_t *numbers = arena_allocate(labels->memory, count, sizeof *numbers);
    if (!written || !numbers)
        return;
    bool are_integers = true;
    for (size_t i = 0; are_integers && i < count; i++)
        are_integers = parse_integer(written[i], &numbers[i]);
    if (!are_integers)
        labels_become_classes(self, labels);
    for (size_t i = 0; !are_integers && i < count; i++)
        numbers[i] = name_index_find(labels, written[i], strlen(written[i]));
    for (int64_t i = 0; i < self->is.size; i++)
        files_at(self, i)->label = numbers[files_at(self, i)->label];
}

static void read_rows(mr_dataset *self, list *from, name_index *labels)
{
    int64_t unlabelled_line = 0;
    for (csv_row row; csv_next(&from->scanner, &row); scratch_reset(&from->rows)) {
        listed_file file = file_of(&self->base.memory, from, &row);
        const char *label = csv_field(&row, from->label_column);
        file.label = *label ? name_index_add(labels, label, strlen(label)) : 0;
        unlabelled_line = unlabelled_line || *label ? unlabelled_line : row.line;
        if (!file.path || file.label < 0 || !files_add(self, file, MR_UNKNOWN))
            return;
    }
    if (!self->is.size)
        error_set(dataset_error(self), MR_BAD_DATA, "%s: it lists no images", self->name);
    if (unlabelled_line && labels->names.count)
        error_set(dataset_error(self), MR_BAD_DATA,
                  "%s line %" PRId64 ": this row has no label, as others do; add one, or remove the row",
                  self->name, unlabelled_line);
}

mr_dataset *list_source(mr_context *mr, const char *path, const char *label)
{
    mr_dataset *self = files_new(mr, path, CONTENT_IMAGES);
    if (!self)
        return NULL;
    dataset_add_file(self, self->name);
    arena memory = {.error = &mr->error};
    name_index labels = {.memory = &memory};
    list from = {0};
    if (open_list(&mr->error, path, label, &from) && label && from.label_column < 0)
        error_set(&mr->error, MR_BAD_DATA,
                  "%s: there is no column \"%s\"; name it in a header, beside \"path\"", path, label);
    if (object_ready(self))
        read_rows(self, &from, &labels);
    bool has_labels = labels.names.count > 0;
    if (has_labels && object_ready(self))
        number_labels(self, &labels);
    close_list(&from);
    arena_free(&memory);
    return files_finish(self, has_labels);
}

mr_dataset *mr_dataset_image_list(mr_context *mr, const char *path)
{
    return list_source(mr, path, NULL);
}
