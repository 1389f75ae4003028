/* Finding the row that names a table's columns. */
#include "data/tables/header_row.h"

#include "core/base/text/text.h"
#include "data/tables/delimited/layout.h"
#include "data/tables/fields/missing.h"
#include "data/tables/fields/number.h"
#include "data/tables/pairs.h"

#include <string.h>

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

/* Of several labels, as in "a,b", the first stands for all. */
static int find_label(const csv_row *row, const char *label)
{
    if (!label)
        return csv_find_any(row, LABEL_NAMES);
    int whole = csv_find(row, label);
    char first[256] = "";
    size_t length = strcspn(label, ",");
    memcpy(first, label, length < sizeof first ? length : 0);
    return whole < 0 && *first ? csv_find(row, first) : whole;
}

/* One name is enough, so that a misspelt other is reported as that. */
static bool has_wanted_name(const csv_candidate *candidate, const void *options)
{
    const mr_dataset_table_options *wanted = options;
    const csv_row *row = candidate->row;
    int matches = names_column(candidate, find_label(row, wanted->label));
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

const char *quoted_names(arena *memory, const csv_row *names)
{
    text list = {.memory = memory};
    for (int i = 0; i < names->count && i < 30; i++)
        text_append(&list, "%s\"%.40s\"", i ? ", " : "", names->fields[i]);
    return text_string(&list);
}

static bool is_never_header(const csv_candidate *candidate, const void *options)
{
    (void)candidate;
    (void)options;
    return false;
}

static bool is_among_labels(const char *labels, const char *name)
{
    size_t length = strlen(name);
    for (const char *next = labels; next && (next = strstr(next, name)); next++)
        if ((next == labels || next[-1] == ',') && (!next[length] || next[length] == ','))
            return true;
    return false;
}

/* In a table that is narrower than the model's, the labels' columns are the ones that are missing. */
static bool number_columns(mr_dataset *source, csv_file *file, const table_request *request)
{
    arena *memory = &source->base.memory;
    char **names = arena_allocate(memory, (size_t)file->width, sizeof *names);
    int number = 0, count = 0, last = request->width ? request->width : file->width;
    while (names && number < last && count <= file->width && !memory->error->code) {
        char *name = arena_format(memory, "%d", ++number);
        if (!name || (file->width < last && is_among_labels(request->columns.label, name)))
            continue;
        if (count < file->width)
            names[count] = name;
        count++;
    }
    if (count != file->width)
        return FAIL(memory->error, MR_BAD_DATA,
                    "%s: it has %d columns, but the model's table had %d and no header; give the same ones, "
                    "with or without the label",
                    source->name, file->width, last);
    file->header = (csv_row){names, file->width, .open_quote = -1};
    file->has_no_header = true;
    return !memory->error->code;
}

bool header_row_find(mr_dataset *source, csv_file *file, const table_request *request)
{
    error_state *error = dataset_error(source);
    if (request->is_json)
        return csv_find_keys(&source->base.memory, file);
    if (request->columns.no_header)
        return csv_find_layout(error, file, is_never_header, NULL) && number_columns(source, file, request);
    if (csv_find_layout(error, file, has_wanted_name, &request->columns) && !file->header.count)
        csv_find_layout(error, file, is_mostly_words, NULL);
    if (error->code || file->header.count)
        return !error->code && csv_check_above_header(source->base.context, file);
    const csv_row *first = file->sample.count ? file->sample.rows : &file->header;
    return FAIL(error, MR_BAD_DATA,
                "%s: it has no header with the columns that are wanted (its first row is %s); choose among "
                "the names with --features, --text and --label, or if it has none, give --no-header and call "
                "the columns 1, 2 and so on",
                source->name, quoted_names(&source->base.memory, first));
}
