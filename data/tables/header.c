/* Finding a table's header, and in it the columns that were asked for. */
#include "data/tables/header.h"

#include "core/base/text/text.h"
#include "data/engine/names.h"
#include "data/preprocessing/remember.h"
#include "data/tables/layout.h"
#include "data/tables/number.h"
#include "data/tables/pairs.h"

#include <string.h>
#include <strings.h>

/* pandas calls columns 0, 1, 2 and so on. Data can start like that too, but hardly data with fractions. */
static bool numbers_its_columns(const csv_candidate *candidate)
{
    enum {
        TOO_LONG_FOR_CHANCE = 8
    };
    int next = 0;
    bool has_fractions = false;
    for (int i = !*candidate->row->fields[0]; i < candidate->row->count; i++) {
        written_number number = number_parse(candidate->row->fields[i]);
        if (!number.is_number || number.exponent || number.value != next++)
            return false;
        for (int row = 0; row < candidate->below.count && !has_fractions; row++)
            has_fractions = number_parse(csv_field(&candidate->below.rows[row], i)).exponent < 0;
    }
    return has_fractions || next >= TOO_LONG_FOR_CHANCE;
}

static bool has_word_above_numbers(const csv_candidate *candidate)
{
    for (int i = 0; i < candidate->row->count; i++)
        if (field_kind_of(candidate->row->fields[i]) >= FIELD_FILE &&
            sample_is_mostly(candidate->below, i, FIELD_NUMBER))
            return true;
    return false;
}

/* Whether a wanted name stands in the row as a name. A small number is more likely meant as a column's place,
 * and a year is a name only beside another that is a word. */
static bool names_column(const csv_candidate *candidate, int column)
{
    const csv_row *row = candidate->row;
    written_number number = number_parse(csv_field(row, column));
    if (column < 0 || !number.is_number)
        return column >= 0 && !csv_recurs(candidate, column);
    if (numbers_its_columns(candidate) || has_word_above_numbers(candidate))
        return true;
    for (int i = 0; number.value > row->count && i < row->count; i++)
        if (field_is_word(row->fields[i]) && !csv_recurs(candidate, i))
            return !sample_has_value(candidate->below, column, row->fields[column], row);
    return false;
}

/* Whether the row has a class of the rows below, other than in a column that is asked for by that name. */
static bool holds_class(const csv_candidate *candidate, const mr_dataset_table_options *wanted)
{
    for (int i = 0; i < candidate->row->count; i++) {
        const char *name = candidate->row->fields[i];
        bool is_asked = csv_name_is_among(name, LABEL_NAMES) || csv_name_is_among(name, TEXT_NAMES) ||
                        (wanted->label && names_match(name, wanted->label)) ||
                        (wanted->text && names_match(name, wanted->text));
        if (!is_asked && csv_recurs(candidate, i))
            return !has_word_above_numbers(candidate);
    }
    return false;
}

/* One name is enough, so that a misspelt other is reported as that. */
static bool has_wanted_name(const csv_candidate *candidate, const void *options)
{
    const mr_dataset_table_options *wanted = options;
    const csv_row *row = candidate->row;
    int matches = names_column(candidate,
                               wanted->label ? csv_find(row, wanted->label) : csv_find_any(row, LABEL_NAMES));
    matches +=
        names_column(candidate, wanted->text ? csv_find(row, wanted->text) : csv_find_any(row, TEXT_NAMES));
    if (wanted->text_pair)
        matches += names_column(candidate, csv_find(row, wanted->text_pair));
    else if (!wanted->text && pair_find(row).first >= 0)
        matches += 2;
    for (size_t i = 0; wanted->features && wanted->features[i] && i < 2; i++)
        matches += names_column(candidate, csv_find(row, wanted->features[i]));
    return matches > 1 || (matches && candidate->is_full && !holds_class(candidate, wanted));
}

/* Names stand above numbers. With no numbers to show that, no row is taken on trust. */
static bool is_mostly_words(const csv_candidate *candidate, const void *options)
{
    (void)options;
    const csv_row *row = candidate->row;
    int balance = 0;
    for (int i = 0; i < row->count; i++)
        balance += field_kind_of(row->fields[i]) == FIELD_NUMBER ? -1 : *row->fields[i] != 0;
    bool has_another_separator = row->count == 1 && strpbrk(row->fields[0], CSV_SEPARATORS);
    return candidate->is_full && balance > 0 && !has_another_separator && has_word_above_numbers(candidate);
}

static const char *quoted_names(arena *memory, const csv_row *names)
{
    text list = {.memory = memory};
    for (int i = 0; i < names->count && i < 30; i++)
        text_append(&list, "%s\"%.40s\"", i ? ", " : "", names->fields[i]);
    return text_string(&list);
}

static bool find_header(mr_dataset *source, csv_file *file, const mr_dataset_table_options *wanted)
{
    error_state *error = dataset_error(source);
    if (csv_find_layout(error, file, has_wanted_name, wanted) && !file->header.count)
        csv_find_layout(error, file, is_mostly_words, NULL);
    if (error->code || file->header.count)
        return !error->code && csv_check_above_header(source->base.context, file);
    const csv_row *first = file->sample.count ? file->sample.rows : &file->header;
    return FAIL(error, MR_BAD_DATA,
                "%s: it has no header with the columns that are wanted (its first row is %s); add a row that "
                "names the columns with words, and choose among those with --features, --text and --label",
                source->name, quoted_names(&source->base.memory, first));
}

/* A model may ask for each of thousands of columns, so a name as it is written is found at once. */
typedef struct column_index {
    mr_dataset *source;
    const csv_file *file;
    name_index exact;
    bool *has_twin;
    const char **asked_as;
} column_index;

static bool index_columns(column_index *self)
{
    const csv_row *names = &self->file->header;
    self->has_twin = arena_allocate(self->exact.memory, (size_t)names->count, sizeof *self->has_twin);
    self->asked_as = arena_allocate(self->exact.memory, (size_t)names->count, sizeof *self->asked_as);
    for (int i = 0; self->has_twin && i < names->count; i++) {
        const char *name = names->fields[i];
        int64_t twin = name_index_find(&self->exact, name, strlen(name));
        if (twin >= 0)
            self->has_twin[twin] = true;
        if (!name_index_append(&self->exact, name, strlen(name)))
            return false;
    }
    return self->has_twin && self->asked_as;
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
static int find_usual_column(const column_index *self, const char *const *names, int taken)
{
    for (; *names; names++) {
        int column = find_column(self, *names);
        if (column >= 0 && column != taken && !self->asked_as[column])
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

static int choose_label(const column_index *self, const char *name, bool is_needed)
{
    if (!name)
        return find_usual_column(self, LABEL_NAMES, -1);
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

static void take_other_columns(const column_index *self, table_header *header)
{
    const csv_row *names = &self->file->header;
    arena *memory = &self->source->base.memory;
    for (int i = 0; i < names->count && !memory->error->code; i++) {
        if (i == header->label || !*names->fields[i])
            continue;
        if (header->label >= 0 && copies_label(self->file, i, header->label))
            error_set(
                memory->error, MR_BAD_DATA,
                "%s: column \"%s\" is a copy of the label, so the model would read its answer; remove it, "
                "or choose the others with --features",
                self->source->name, names->fields[i]);
        (void)LIST_PUSH(memory, &header->features, need_column(self, names->fields[i]));
    }
    if (!header->features.count)
        error_set(memory->error, MR_BAD_DATA, "%s: it has no column besides the label", self->source->name);
}

/* For a model that reads only text, where no name tells which column holds it. */
static int only_other_column(const column_index *self, const table_header *header)
{
    const csv_row *names = &self->file->header;
    int found = -1;
    int count = 0;
    for (int i = 0; i < names->count; i++) {
        bool is_other = i != header->label && i != header->text_pair && *names->fields[i];
        found = is_other ? i : found;
        count += is_other;
    }
    if (count != 1 || sample_is_mostly(self->file->sample, found, FIELD_NUMBER))
        error_set(dataset_error(self->source), MR_BAD_DATA,
                  "%s: the model reads text, but no column is called \"text\"; choose among %s with --text "
                  "or .text",
                  self->source->name, quoted_names(self->exact.memory, names));
    return found;
}

static void choose_inputs(const column_index *self, table_use use, table_header *header)
{
    column_pair pair = pair_find(&self->file->header);
    if (use == TABLE_FOR_ENCODER && pair.first >= 0 && header->text_pair < 0 && pair.first != header->label &&
        pair.second != header->label) {
        header->text = pair.first;
        header->text_pair = pair.second;
        return;
    }
    header->text = find_usual_column(self, TEXT_NAMES, header->label);
    if (header->text < 0 && (use != TABLE_FOR_ANY_MODEL || header->text_pair >= 0))
        header->text = only_other_column(self, header);
    else if (header->text < 0)
        take_other_columns(self, header);
}

static void choose_columns(const column_index *self, const table_request *request, table_header *header)
{
    const mr_dataset_table_options *wanted = &request->columns;
    for (size_t i = 0; wanted->features && wanted->features[i] && object_ready(self->source); i++)
        (void)LIST_PUSH(&self->source->base.memory, &header->features, take_input(self, wanted->features[i]));
    header->text = wanted->text ? take_input(self, wanted->text) : -1;
    header->text_pair = wanted->text_pair ? take_input(self, wanted->text_pair) : -1;
    header->label = choose_label(self, wanted->label, request->needs_label);
    if (header->text < 0 && (!header->features.count || header->text_pair >= 0))
        choose_inputs(self, request->use, header);
    if (request->use == TABLE_FOR_LANGUAGE_MODEL)
        header->label = -1;
}

/* A column that is taken unasked may be a row number, or the label under another name. */
static void announce_features(mr_dataset *source, const csv_row *names, const table_header *header)
{
    enum {
        MOST_SHOWN = 8
    };
    text list = {.memory = &source->base.memory};
    for (size_t i = 0; i < header->features.count && i < MOST_SHOWN; i++)
        text_append(&list, "%s%.40s", i ? ", " : "", names->fields[header->features.items[i]]);
    mr_log(source->base.context, MR_LOG_INFO, "%s: the features are %s%s, and %s%s", source->name,
           text_string(&list), header->features.count > MOST_SHOWN ? ", ..." : "",
           header->label < 0 ? "there is no label" : "the label is ", csv_field(names, header->label));
}

static void remember_columns(mr_dataset *source, char *const *names, const table_header *header)
{
    const char **features =
        arena_allocate(&source->base.memory, header->features.count + 1, sizeof *features);
    for (size_t i = 0; features && i < header->features.count; i++)
        features[i] = names[header->features.items[i]];
    dataset_remember(source, json_pack("{ss so ss* ss* ss*}", "stage", "table", "features",
                                       json_strings(features, features ? header->features.count : 0), "text",
                                       header->text < 0 ? NULL : names[header->text], "text_pair",
                                       header->text_pair < 0 ? NULL : names[header->text_pair], "label",
                                       header->label < 0 ? NULL : names[header->label]));
}

bool table_header_read(mr_dataset *source, csv_file *file, const table_request *request, table_header *header)
{
    const mr_dataset_table_options *wanted = &request->columns;
    arena memory = {.error = dataset_error(source)};
    column_index columns = {source, file, .exact.memory = &memory};
    if (find_header(source, file, wanted) && index_columns(&columns))
        choose_columns(&columns, request, header);
    arena_free(&memory);
    if (object_ready(source) && header->features.count && !(wanted->features && wanted->features[0]))
        announce_features(source, &file->header, header);
    if (object_ready(source))
        pair_report(source, &file->header, (column_pair){header->text, header->text_pair},
                    wanted->text_pair != NULL);
    if (object_ready(source))
        remember_columns(source, file->header.fields, header);
    return object_ready(source);
}
