/* The rows of a list or a table that are no examples. */
#include "data/tables/ignored_rows.h"

#include "data/tables/fields/number.h"

#include <inttypes.h>
#include <stdlib.h>

static bool starts_as_number(const char *field)
{
    return *field == '-' || (*field >= '0' && *field <= '9');
}

static bool is_name(const csv_row *header, const char *field, int column)
{
    if (!header->count || (starts_as_number(field) && !starts_as_number(csv_field(header, column))))
        return false; /* which settles most rows quickly */
    return csv_find(header, field) >= 0 || csv_name_is_among(field, LABEL_NAMES) ||
           csv_name_is_among(field, TEXT_NAMES);
}

bool row_repeats_header(error_state *error, const csv_file *file, const csv_row *row)
{
    const csv_row *header = &file->header;
    if (file->has_no_header)
        return false;
    int words = 0;
    for (int i = 0; i < row->count; i++) {
        if (*row->fields[i] && !is_name(header, row->fields[i], i))
            return false;
        words += *row->fields[i] && !number_parse(row->fields[i]).is_number;
    }
    if (words && csv_rows_match(row, header))
        return true;
    for (int i = 0; words > 1 && i < row->count; i++)
        if (sample_has_value(file->sample, i, row->fields[i], row) && *row->fields[i])
            return false;
    return words > 1 &&
           FAIL(error, MR_BAD_DATA,
                "%s line %" PRId64 ": this is a second header, with other columns than line %" PRId64
                "; give all rows the same columns in the same order, and remove it",
                file->text.path, row->line, header->line);
}

static int compare_lines(const void *a, const void *b)
{
    int64_t first = ((const ignored_row *)a)->line;
    int64_t second = ((const ignored_row *)b)->line;
    return (first > second) - (first < second);
}

void ignored_rows_report(mr_context *mr, const csv_file *file, ignored_row_list *ignored)
{
    enum {
        MOST_NAMED = 20
    };
    if (ignored->count)
        qsort(ignored->items, ignored->count, sizeof *ignored->items, compare_lines);
    for (size_t i = 0; i < ignored->count && i < MOST_NAMED; i++)
        mr_log(mr, MR_LOG_WARNING, "%s line %" PRId64 ": left out this row, which %s", file->text.path,
               ignored->items[i].line, ignored->items[i].reason);
    if (ignored->count > MOST_NAMED)
        mr_log(mr, MR_LOG_WARNING, "%s: left out %zu more such rows, from line %" PRId64 " to line %" PRId64,
               file->text.path, ignored->count - MOST_NAMED, ignored->items[MOST_NAMED].line,
               ignored->items[ignored->count - 1].line);
}
