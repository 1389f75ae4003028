/* Finding a table's header, and in it the columns that were asked for. */
#include "data/tables/header.h"

#include "core/base/text/text.h"
#include "data/preprocessing/remember.h"
#include "data/tables/number.h"

#include <string.h>

/* One name is enough, so that a misspelt other is reported as that. */
static bool has_wanted_name(const csv_row *row, bool is_full, const void *options)
{
    const mr_dataset_table_options *wanted = options;
    int matches = (wanted->label ? csv_find(row, wanted->label) : csv_find_any(row, LABEL_NAMES)) >= 0;
    matches += (wanted->text ? csv_find(row, wanted->text) : csv_find_any(row, TEXT_NAMES)) >= 0;
    for (size_t i = 0; wanted->features && wanted->features[i] && i < 2; i++)
        matches += csv_find(row, wanted->features[i]) >= 0;
    return matches > 1 || (matches && is_full);
}

static bool is_mostly_words(const csv_row *row, bool is_full, const void *options)
{
    (void)options;
    int balance = 0;
    for (int i = 0; i < row->count; i++)
        balance += number_parse(row->fields[i]).is_number ? -1 : *row->fields[i] != 0;
    bool has_another_separator = row->count == 1 && strpbrk(row->fields[0], CSV_SEPARATORS);
    return is_full && balance > 0 && !has_another_separator;
}

static bool read_names(mr_dataset *source, csv_file *file, const mr_dataset_table_options *wanted,
                       table_header *header)
{
    error_state *error = dataset_error(source);
    csv_file fresh = *file;
    if (csv_find_layout(error, file, has_wanted_name, wanted) && !file->has_header) {
        *file = fresh;
        csv_find_layout(error, file, is_mostly_words, NULL);
    }
    scratch memory = {0};
    csv_scanner scanner;
    csv_row row;
    csv_scan(&scanner, file, file->start, error, &memory);
    if (!error->code && csv_next(&scanner, &row) && file->has_header) {
        header->names.fields = arena_allocate(&source->base.memory, (size_t)row.count, sizeof *row.fields);
        for (int i = 0; header->names.fields && i < row.count; i++)
            header->names.fields[header->names.count++] = arena_string(&source->base.memory, row.fields[i]);
        header->data = scanner.place;
    }
    scratch_free(&memory);
    return (header->names.count && !error->code) ||
           FAIL(error, MR_BAD_DATA, "%s: it has no header; add a row that names the columns", source->name);
}

/* A model may ask for each of thousands of columns, so a name as it is written is found at once. */
typedef struct column_index {
    const csv_row *names;
    name_index exact;
    bool *has_twin;
} column_index;

static bool index_columns(column_index *self)
{
    self->has_twin = arena_allocate(self->exact.memory, (size_t)self->names->count, sizeof *self->has_twin);
    for (int i = 0; self->has_twin && i < self->names->count; i++) {
        const char *name = self->names->fields[i];
        int64_t twin = name_index_find(&self->exact, name, strlen(name));
        if (twin >= 0)
            self->has_twin[twin] = true;
        if (!name_index_append(&self->exact, name, strlen(name)))
            return false;
    }
    return self->has_twin != NULL;
}

static int need_column(mr_dataset *source, const column_index *columns, const char *name)
{
    const csv_row *names = columns->names;
    int column = (int)name_index_find(&columns->exact, name, strlen(name));
    column = column >= 0 ? column : csv_find(names, name);
    if (column >= 0 && columns->has_twin[column])
        error_set(dataset_error(source), MR_BAD_DATA, "%s: two columns are called \"%s\"; rename one",
                  source->name, name);
    if (column >= 0)
        return column;
    text list = {.memory = &source->base.memory};
    for (int i = 0; i < names->count && i < 30; i++)
        text_append(&list, "%s\"%.40s\"", i ? ", " : "", names->fields[i]);
    error_set(dataset_error(source), MR_BAD_DATA, "%s: there is no column \"%s\"; choose among %s",
              source->name, name, text_string(&list));
    return -1;
}

static void choose_columns(mr_dataset *source, const mr_dataset_table_options *wanted, bool needs_label,
                           const column_index *columns, table_header *header)
{
    const csv_row *names = &header->names;
    arena *memory = &source->base.memory;
    bool has_features = wanted->features && wanted->features[0];
    header->label = !wanted->label ? csv_find_any(names, LABEL_NAMES)
                    : needs_label  ? need_column(source, columns, wanted->label)
                                   : csv_find(names, wanted->label);
    header->text = wanted->text   ? need_column(source, columns, wanted->text)
                   : has_features ? -1
                                  : csv_find_any(names, TEXT_NAMES);
    for (size_t i = 0; has_features && wanted->features[i] && object_ready(source); i++) {
        int column = need_column(source, columns, wanted->features[i]);
        header->label = column == header->label && !wanted->label ? -1 : header->label;
        (void)LIST_PUSH(memory, &header->features, column);
    }
    for (int i = 0; !has_features && header->text < 0 && i < names->count; i++)
        if (i != header->label && *names->fields[i])
            (void)LIST_PUSH(memory, &header->features, i);
    if (header->text < 0 && !header->features.count)
        error_set(memory->error, MR_BAD_DATA, "%s: it has no column besides the label", source->name);
}

/* A column that is taken unasked may be a row number, or the label under another name. */
static void announce_features(mr_dataset *source, const table_header *header)
{
    enum {
        MOST_SHOWN = 8
    };
    text list = {.memory = &source->base.memory};
    for (size_t i = 0; i < header->features.count && i < MOST_SHOWN; i++)
        text_append(&list, "%s%.40s", i ? ", " : "", header->names.fields[header->features.items[i]]);
    mr_log(source->base.context, MR_LOG_INFO, "%s: the features are %s%s, and %s%s", source->name,
           text_string(&list), header->features.count > MOST_SHOWN ? ", ..." : "",
           header->label < 0 ? "there is no label" : "the label is ",
           csv_field(&header->names, header->label));
}

static void remember_columns(mr_dataset *source, const table_header *header)
{
    char **names = header->names.fields;
    const char **features =
        arena_allocate(&source->base.memory, header->features.count + 1, sizeof *features);
    for (size_t i = 0; features && i < header->features.count; i++)
        features[i] = names[header->features.items[i]];
    dataset_remember(source, json_pack("{ss so ss* ss*}", "stage", "table", "features",
                                       json_strings(features, features ? header->features.count : 0), "text",
                                       header->text < 0 ? NULL : names[header->text], "label",
                                       header->label < 0 ? NULL : names[header->label]));
}

bool table_header_read(mr_dataset *source, csv_file *file, const mr_dataset_table_options *wanted,
                       bool needs_label, table_header *header)
{
    arena memory = {.error = dataset_error(source)};
    column_index columns = {&header->names, .exact.memory = &memory};
    if (read_names(source, file, wanted, header) && index_columns(&columns))
        choose_columns(source, wanted, needs_label, &columns, header);
    arena_free(&memory);
    if (object_ready(source) && header->features.count && !(wanted->features && wanted->features[0]))
        announce_features(source, header);
    if (object_ready(source))
        remember_columns(source, header);
    return object_ready(source);
}
