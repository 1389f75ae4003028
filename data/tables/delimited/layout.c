/* Finding the separator and the header of delimited text. */
#include "data/tables/delimited/layout.h"

#include "core/context/context.h"
#include "data/tables/delimited/json_rows.h"

#include <inttypes.h>

enum {
    SAMPLED_ROWS = 200,
    TYPED_ROWS = 20,      /* that show which columns are numbers */
    KEPT_BYTES = 1 << 20, /* of the sample, for as long as the file is open */
};

typedef struct first_rows {
    csv_row rows[SAMPLED_ROWS];
    csv_place places[SAMPLED_ROWS];
    int count;
} first_rows;

/* A way to read the file. */
typedef struct layout {
    char separator;
    int width;
    bool has_header;
    csv_place start; /* of the header, or else of the first row */
    int rating;
    int numeric_columns;
    bool is_regular; /* nearly all rows have that width */
} layout;

static int count_as_wide(const first_rows *first, int from, int width)
{
    int count = 0;
    for (int i = from; i < first->count; i++)
        count += first->rows[i].count == width;
    return count;
}

/* How well a separator fits: a header counts most, then rows of one width, then having several columns. */
static layout rate_layout(const first_rows *first, char separator, csv_header_fn *is_header,
                          const void *wanted)
{
    int width = 1;
    int alike = 0;
    int filled = 0;
    for (const csv_row *row = first->rows; row < first->rows + first->count; row++) {
        int count = count_as_wide(first, 0, row->count);
        if (row->count > 1 && count >= alike) {
            filled = row->count == width && filled > csv_count_filled(row) ? filled : csv_count_filled(row);
            width = row->count;
            alike = count;
        }
    }
    for (int i = 0; i < first->count; i++) {
        const csv_row *row = &first->rows[i];
        bool is_full = csv_count_filled(row) >= (filled > 2 ? filled - 1 : filled);
        if (is_header(
                &(csv_candidate){row, {first->rows, first->count}, {row + 1, first->count - i - 1}, is_full},
                wanted))
            return (layout){separator, row->count, true, first->places[i],
                            .rating = 4 * SAMPLED_ROWS * (1 + (row->count > 1)) +
                                      count_as_wide(first, i, row->count)};
    }
    return (layout){separator, width, false, {.line = 1}, .rating = 2 * alike > first->count / 2 ? alike : 0};
}

static layout try_layout(const first_rows *first, char separator, csv_header_fn *is_header,
                         const void *wanted)
{
    layout tried = rate_layout(first, separator, is_header, wanted);
    int from = 0;
    while (tried.has_header && first->places[from++].offset < tried.start.offset)
        continue;
    csv_sample data = {first->rows + from, first->count - from};
    tried.is_regular = 10 * count_as_wide(first, from, tried.width) > 9 * data.count;
    data.count = data.count < TYPED_ROWS ? data.count : TYPED_ROWS;
    for (int i = 0; i < tried.width; i++)
        tried.numeric_columns += sample_is_mostly(data, i, FIELD_NUMBER);
    return tried;
}

/* Values of all kinds hold spaces, so those separate only where that brings out more columns of numbers. */
static bool is_better(layout tried, layout best)
{
    if (tried.separator != ' ')
        return tried.rating > best.rating;
    return tried.is_regular && tried.numeric_columns > best.numeric_columns &&
           tried.has_header >= best.has_header;
}

/* A fault is met again when the file is read for good, if this is its separator. */
static void read_first_rows(error_state *error, const csv_file *file, csv_place from, scratch *memory,
                            size_t most_bytes, first_rows *first)
{
    error_state fault = {0};
    csv_scanner scanner;
    csv_scan(&scanner, file, from, &fault, memory);
    most_bytes += memory->taken;
    for (first->count = 0; first->count < SAMPLED_ROWS && memory->taken < most_bytes; first->count++) {
        first->places[first->count] = scanner.place;
        if (!csv_next(&scanner, &first->rows[first->count]))
            break;
    }
    if (fault.code == MR_OUT_OF_MEMORY || fault.code == MR_UNSUPPORTED)
        error_adopt(error, &fault);
}

static void adopt_layout(error_state *error, csv_file *file, layout chosen, first_rows *first)
{
    file->separator = chosen.separator;
    csv_scanner scanner;
    csv_scan(&scanner, file, chosen.start, error, &file->memory);
    if (chosen.has_header && !csv_next(&scanner, &file->header))
        file->header.count = 0;
    file->data = scanner.place;
    read_first_rows(error, file, file->data, &file->memory, KEPT_BYTES, first);
    const csv_row *rows =
        scratch_copy(error, &file->memory, first->rows, (size_t)first->count * sizeof *first->rows);
    file->sample = (csv_sample){rows, rows ? first->count : 0};
    file->width = chosen.width;
}

bool csv_find_layout(error_state *error, csv_file *file, csv_header_fn *is_header, const void *wanted)
{
    first_rows *first = memory_allocate(error, 1, sizeof *first);
    scratch memory = {0};
    layout best = {.rating = -1};
    file->width = 0;
    for (const char *separator = CSV_SEPARATORS " "; first && *separator && !error->code; separator++) {
        file->separator = *separator;
        scratch_reset(&memory);
        read_first_rows(error, file, (csv_place){.line = 1}, &memory, CSV_LONGEST_ROW, first);
        layout tried = try_layout(first, *separator, is_header, wanted);
        best = is_better(tried, best) ? tried : best;
    }
    scratch_free(&memory);
    if (first && !error->code)
        adopt_layout(error, file, best, first);
    memory_free(first);
    return !error->code;
}

bool csv_find_keys(arena *memory, csv_file *file)
{
    scratch lines = {0};
    csv_scanner scanner;
    csv_scan(&scanner, file, (csv_place){.line = 1}, memory->error, &lines);
    file->keys.memory = memory;
    int64_t number;
    for (const char *line; !memory->error->code && (line = csv_next_line(&scanner, &number));
         scratch_reset(&lines))
        if (!json_row_add_keys(&file->keys, line))
            error_prefix(memory->error, "%s line %" PRId64, file->text.path, number);
    scratch_free(&lines);
    int width = (int)file->keys.names.count;
    if (!width)
        error_set(memory->error, MR_BAD_DATA, "%s: it holds no values; fetch it again", file->text.path);
    first_rows *first = memory->error->code ? NULL : memory_allocate(memory->error, 1, sizeof *first);
    if (first)
        adopt_layout(memory->error, file, (layout){CSV_JSON, width, .start.line = 1}, first);
    file->header = (csv_row){(char **)file->keys.names.items, width, .open_quote = -1};
    memory_free(first);
    return !memory->error->code;
}

bool csv_recurs(const csv_candidate *candidate, int column)
{
    const char *name = csv_field(candidate->row, column);
    field_kind kind = field_kind_of(name);
    return kind != FIELD_MISSING && kind != FIELD_NUMBER &&
           sample_has_value(candidate->all, column, name, candidate->row);
}

static bool is_data(const csv_file *file, const csv_row *row)
{
    int sum = 0;
    for (int i = 0; row->count == file->width && i < row->count; i++) {
        int rating = sample_rate_field(file->sample, i, row->fields[i], NULL);
        if (rating < 0)
            return false;
        sum += rating;
    }
    return sum > 0 && 2 * csv_count_filled(row) > file->width;
}

bool csv_check_above_header(mr_context *mr, const csv_file *file)
{
    scratch memory = {0};
    csv_scanner scanner;
    csv_scan(&scanner, file, (csv_place){.line = 1}, &mr->error, &memory);
    int64_t first = 0;
    int64_t last = 0;
    for (csv_row row; file->header.count && csv_next(&scanner, &row) && row.line < file->header.line;) {
        first = first ? first : row.line;
        last = row.line;
        /* Sentences alone cannot be told from a title, except that more of them lead up to it. */
        bool leads_up = file->width == 1 && last > first && last + 1 == file->header.line;
        if (leads_up || is_data(file, &row))
            error_set(&mr->error, MR_BAD_DATA,
                      "%s line %" PRId64 ": this is data, with no header above it; put a row that names the "
                      "columns first (line %" PRId64 " may be one)",
                      file->text.path, row.line, file->header.line);
    }
    scratch_free(&memory);
    if (first && !mr->error.code)
        mr_log(mr, MR_LOG_INFO, "%s line %" PRId64 ": left out %s, as the header is on line %" PRId64,
               file->text.path, first, last > first ? "this row and those that follow it" : "this row",
               file->header.line);
    return !mr->error.code;
}
