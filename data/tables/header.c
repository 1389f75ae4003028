/* Choosing among a table's columns, as was asked or by their names. */
#include "data/tables/header.h"

#include "core/base/text/text.h"
#include "data/tables/header_row.h"
#include "data/tables/pairs.h"
#include "data/tables/time_columns.h"

#include <string.h>
#include <strings.h>

/* A model may ask for each of thousands of columns, so a name as it is written is found at once. */
typedef struct column_index {
    mr_dataset *source;
    const csv_file *file;
    name_index exact;
    bool *has_twin;
    const char **asked_as;
    bool *is_set_aside; /* so that it is not taken unasked */
} column_index;

static bool index_columns(column_index *self)
{
    const csv_row *names = &self->file->header;
    self->has_twin = arena_allocate(self->exact.memory, (size_t)names->count, sizeof *self->has_twin);
    self->asked_as = arena_allocate(self->exact.memory, (size_t)names->count, sizeof *self->asked_as);
    self->is_set_aside = arena_allocate(self->exact.memory, (size_t)names->count, sizeof *self->is_set_aside);
    for (int i = 0; self->has_twin && i < names->count; i++) {
        const char *name = names->fields[i];
        int64_t twin = name_index_find(&self->exact, name, strlen(name));
        if (twin >= 0)
            self->has_twin[twin] = true;
        if (!name_index_append(&self->exact, name, strlen(name)))
            return false;
    }
    return self->has_twin && self->asked_as && self->is_set_aside;
}

/* -1 if there is none. It is an error if the name could mean two, or if another name meant this one. */
static int find_column(const column_index *self, const char *name)
{
    const csv_row *names = &self->file->header;
    int column = (int)name_index_find(&self->exact, name, strlen(name));
    bool has_twin = column >= 0 && self->has_twin[column];
    if (column < 0 && (column = csv_find(names, name)) >= 0)
        has_twin =
            csv_find(&(csv_row){.fields = names->fields + column + 1, names->count - column - 1}, name) >= 0;
    if (has_twin)
        error_set(dataset_error(self->source), MR_BAD_DATA, "%s: two columns are called \"%s\"; rename one",
                  self->source->name, name);
    return column;
}

static int need_column(const column_index *self, const char *name)
{
    int column = find_column(self, name);
    if (column < 0)
        error_set(dataset_error(self->source), MR_BAD_DATA, "%s: there is no column \"%s\"; choose among %s",
                  self->source->name, name, quoted_names(self->exact.memory, &self->file->header));
    return column;
}

/* The column with the first of some names that there is, among those that are not taken. */
static int find_usual_column(const column_index *self, const char *const *names)
{
    for (; *names; names++) {
        int column = find_column(self, *names);
        if (column >= 0 && !self->asked_as[column] && !self->is_set_aside[column])
            return column;
    }
    return -1;
}

static int take_input(const column_index *self, const char *name)
{
    int column = need_column(self, name);
    const char *earlier = column < 0 ? NULL : self->asked_as[column];
    if (earlier && strcmp(earlier, name) != 0)
        error_set(dataset_error(self->source), MR_BAD_DATA,
                  "%s: it has one column for both \"%s\" and \"%s\"; give each its own", self->source->name,
                  earlier, name);
    if (column >= 0)
        self->asked_as[column] = name;
    return column;
}

static int find_label(const column_index *self, const char *name, bool is_needed)
{
    int column = is_needed ? need_column(self, name) : find_column(self, name);
    if (column < 0 || !self->asked_as[column])
        return column;
    if (is_needed)
        error_set(
            dataset_error(self->source), MR_INVALID_ARGUMENT,
            "%s: \"%s\" is both the label and an input, so the model would read its answer; take it out "
            "of --features or --text, or choose another --label",
            self->source->name, name);
    return -1;
}

/* As when a table was joined with itself: "label" and "Label", "label.1" or "target", with the same values.
 */
static bool copies_label(const csv_file *file, int column, int label)
{
    const char *name = file->header.fields[column];
    const char *label_name = file->header.fields[label];
    bool is_copy =
        csv_name_is_among(name, LABEL_NAMES) || strncasecmp(name, label_name, strlen(label_name)) == 0;
    for (const csv_row *row = file->sample.rows; is_copy && row < file->sample.rows + file->sample.count;
         row++)
        is_copy = strcmp(csv_field(row, column), csv_field(row, label)) == 0;
    return is_copy && file->sample.count > 1;
}

/* A name with commas is a list, unless a column has it. The result ends with NULL. */
static const char *const *names_in(const column_index *self, const char *name)
{
    arena *memory = self->exact.memory;
    name_list names = {0};
    char *rest = arena_string(memory, name);
    const char *separators = rest && find_column(self, rest) < 0 ? "," : "";
    while (LIST_PUSH(memory, &names, strsep(&rest, separators)) && names.items[names.count - 1])
        continue;
    return memory->error->code ? NULL : names.items;
}

static void add_named(const column_index *self, int column, column_list *list, const char **names)
{
    if (column < 0 || column_is_listed(*list, column))
        return;
    arena *memory = &self->source->base.memory;
    const char *name = self->file->header.fields[column];
    *names = *names ? arena_format(memory, "%s,%s", *names, name) : name;
    (void)LIST_PUSH(memory, list, column);
}

/* Another column may stand in for a model's label, but not beside it. */
static void check_model_label(const column_index *self, const table_request *request,
                              const table_header *header)
{
    const char *const *names = request->types ? names_in(self, request->trained_label) : NULL;
    for (size_t i = 0; names && names[i] && header->labels.count; i++) {
        int column = find_column(self, names[i]);
        if (column >= 0 && (i >= header->labels.count || header->labels.items[i] != column))
            dataset_refuse(
                self->source,
                "%s: the model predicts \"%s\", not \"%s\"; leave out --label, or train another model",
                self->source->name, request->trained_label, header->label_names);
    }
}

/* If one of several labels is missing, all count as that. */
static void choose_labels(const column_index *self, const table_request *request, table_header *header)
{
    bool is_needed = request->needs_label || request->columns.is_series;
    bool are_there = request->use != TABLE_FOR_LANGUAGE_MODEL;
    if (!request->columns.label)
        add_named(self, find_usual_column(self, LABEL_NAMES), &header->labels, &header->label_names);
    for (const char *const *name = names_in(self, request->columns.label); name && *name; name++) {
        int column = find_label(self, *name, is_needed);
        are_there &= column >= 0;
        add_named(self, column, &header->labels, &header->label_names);
    }
    for (size_t i = 0; i < header->labels.count; i++)
        self->is_set_aside[header->labels.items[i]] = true;
    if (!are_there) {
        header->labels.count = 0;
        header->label_names = NULL;
    }
    header->label = header->labels.count == 1 ? header->labels.items[0] : -1;
    check_model_label(self, request, header);
}

static void add_feature(const column_index *self, table_header *header, int column, const char *name)
{
    arena *memory = &self->source->base.memory;
    if (column >= 0 && LIST_PUSH(memory, &header->features, column))
        (void)LIST_PUSH(memory, &header->feature_names,
                        name ? arena_string(memory, name) : self->file->header.fields[column]);
}

static bool is_free(const column_index *self, int column)
{
    return !self->is_set_aside[column] && !self->asked_as[column] && *self->file->header.fields[column];
}

static void take_other_columns(const column_index *self, table_header *header)
{
    const csv_row *names = &self->file->header;
    error_state *error = dataset_error(self->source);
    for (int i = 0; i < names->count && !error->code; i++) {
        if (!is_free(self, i))
            continue;
        if (header->label >= 0 && copies_label(self->file, i, header->label))
            error_set(
                error, MR_BAD_DATA,
                "%s: column \"%s\" is a copy of the label, so the model would read its answer; leave it "
                "out with --ignore, or choose the others with --features",
                self->source->name, names->fields[i]);
        add_feature(self, header, need_column(self, names->fields[i]), NULL);
    }
    if (!header->features.count)
        error_set(error, MR_BAD_DATA, "%s: it has no column besides the label", self->source->name);
}

/* The one column that is not taken yet, or -1. */
static int only_free_column(const column_index *self)
{
    int found = -1, count = 0;
    for (int i = 0; i < self->file->header.count; i++) {
        found = is_free(self, i) ? i : found;
        count += is_free(self, i);
    }
    return count == 1 ? found : -1;
}

/* Among named columns, sentences are told from categories by their number of words. */
static bool holds_sentences(csv_sample sample, int column)
{
    int spaces = 0;
    for (int row = 0; row < sample.count; row++)
        for (const char *next = csv_field(&sample.rows[row], column); (next = strchr(next, ' ')); next++)
            spaces++;
    return spaces >= 2 * sample.count && sample_is_mostly(sample, column, FIELD_PHRASE);
}

static void choose_inputs(const column_index *self, const table_request *request, table_header *header)
{
    column_pair pair = pair_find(&self->file->header);
    if (request->use == TABLE_FOR_ENCODER && pair.first >= 0 && header->text_pair < 0 &&
        !self->is_set_aside[pair.first] && !self->is_set_aside[pair.second]) {
        header->text = pair.first;
        header->text_pair = pair.second;
        return;
    }
    bool is_series = request->columns.is_series;
    header->text = is_series ? -1 : find_usual_column(self, TEXT_NAMES);
    if (header->text >= 0)
        return;
    int only = only_free_column(self);
    if (request->use != TABLE_FOR_ANY_MODEL || header->text_pair >= 0) {
        header->text = only;
        if (only < 0 || sample_is_mostly(self->file->sample, only, FIELD_NUMBER))
            error_set(dataset_error(self->source), MR_BAD_DATA,
                      "%s: the model reads text, but no column is called \"text\"; choose among %s with "
                      "--text or .text",
                      self->source->name, quoted_names(self->exact.memory, &self->file->header));
    } else if (request->columns.columns && !is_series && only >= 0 &&
               holds_sentences(self->file->sample, only)) {
        header->text = only;
    } else {
        take_other_columns(self, header);
    }
}

/* Named columns keep the names that they are asked for by, which a model knows them under. */
static void take_features(const column_index *self, const table_request *request, table_header *header)
{
    const mr_dataset_table_options *wanted = &request->columns;
    for (const char *const *name = wanted->features; name && *name && object_ready(self->source); name++) {
        int found = find_column(self, *name);
        bool is_unused = request->unused && text_is_among(*name, request->unused);
        if ((found < 0 && is_unused) ||
            (found >= 0 && column_is_listed(header->labels, found) && self->is_set_aside[found]))
            continue;
        if (found >= 0 && self->is_set_aside[found] && !is_unused)
            dataset_refuse(self->source, "%s: \"%s\" is a feature%s, so it cannot be ignored",
                           self->source->name, *name, request->is_remembered ? " of the model" : "");
        add_feature(self, header, take_input(self, *name), wanted->columns ? *name : NULL);
    }
}

static void set_aside(const column_index *self, const table_request *request)
{
    for (const char *const *name = request->columns.ignore; name && *name; name++) {
        int column = request->is_remembered ? find_column(self, *name) : need_column(self, *name);
        if (column >= 0)
            self->is_set_aside[column] = true;
    }
}

/* The id is a feature too, if that is asked for. */
static void choose_id(const column_index *self, const table_request *request, table_header *header)
{
    header->id = request->columns.id     ? need_column(self, request->columns.id)
                 : request->preferred_id ? find_column(self, request->preferred_id)
                                         : -1;
    if (header->id >= 0)
        self->is_set_aside[header->id] = true;
}

/* Its labels are features, since their past is. They come first, unless a raw list gives them a place. */
static void choose_series(const column_index *self, const table_request *request, table_header *header)
{
    choose_labels(self, request, header);
    const mr_dataset_table_options *wanted = &request->columns;
    for (size_t i = 0; i < header->labels.count; i++) {
        int label = header->labels.items[i];
        if (!wanted->columns && wanted->features &&
            csv_name_is_among(self->file->header.fields[label], wanted->features))
            self->is_set_aside[label] = false;
        else
            add_feature(self, header, label, NULL);
    }
    if (!header->labels.count)
        error_set(dataset_error(self->source), MR_BAD_DATA,
                  "%s: a series needs a column to predict; choose among %s with --label", self->source->name,
                  quoted_names(self->exact.memory, &self->file->header));
    for (const char *const *name = names_in(self, wanted->series); name && *name; name++)
        add_named(self, need_column(self, *name), &header->series, &header->series_names);
    for (size_t i = 0; i < header->series.count; i++) {
        (void)LIST_PUSH(&self->source->base.memory, &header->categories, header->series.items[i]);
        self->is_set_aside[header->series.items[i]] |= !wanted->columns;
    }
}

static void choose_time(const column_index *self, const table_request *request, table_header *header)
{
    header->time = request->trained_time ? find_column(self, request->trained_time) : -1;
    if (header->time < 0)
        header->time = time_column_of(self->file, header->id, self->is_set_aside);
    if (column_is_listed(header->labels, header->time) || column_is_listed(header->series, header->time))
        header->time = -1;
}

static void choose_columns(const column_index *self, const table_request *request, table_header *header)
{
    const mr_dataset_table_options *wanted = &request->columns;
    header->time = -1;
    set_aside(self, request);
    if (wanted->is_series)
        choose_series(self, request, header);
    take_features(self, request, header);
    header->text = wanted->text ? take_input(self, wanted->text) : -1;
    header->text_pair = wanted->text_pair ? take_input(self, wanted->text_pair) : -1;
    choose_id(self, request, header);
    if (wanted->is_series)
        choose_time(self, request, header);
    else
        choose_labels(self, request, header);
    if (header->text < 0 && (!text_count(wanted->features) || header->text_pair >= 0))
        choose_inputs(self, request, header);
    for (const char *const *name = wanted->categories; name && *name; name++)
        (void)LIST_PUSH(&self->source->base.memory, &header->categories, need_column(self, *name));
}

bool table_header_read(mr_dataset *source, csv_file *file, const table_request *request, table_header *header)
{
    arena memory = {.error = dataset_error(source)};
    column_index columns = {source, file, .exact.memory = &memory};
    if (header_row_find(source, file, request) && index_columns(&columns))
        choose_columns(&columns, request, header);
    arena_free(&memory);
    return object_ready(source);
}

bool column_is_listed(column_list list, int column)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] == column)
            return true;
    return false;
}
