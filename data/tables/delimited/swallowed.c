/* Telling a field of several lines from rows that a stray quote has swallowed. */
#include "data/tables/delimited/swallowed.h"

#include "data/tables/fields/number.h"

#include <string.h>

/* What the lines of a quoted field would be, if they were rows. */
typedef struct swallowed {
    int64_t lines, misfits; /* which have too few or too many fields */
    int64_t rating;         /* of those fields that the other columns would get */
} swallowed;

/* Whether a comma is written as in a sentence or within a number, and not as between fields. */
static bool is_own_comma(const char *at)
{
    return *at == ',' && (at[1] == ' ' || (is_digit(at[-1]) && is_digit(at[1])));
}

static int rate_piece(const csv_file *file, const csv_row *row, int column, const char *piece, size_t length)
{
    char copy[128] = "";
    strncat(copy, piece, length < sizeof copy ? length : sizeof copy - 1);
    const char *value = csv_trim(copy, strlen(copy));
    if (*value && strcmp(value, csv_field(row, column)) == 0)
        return 1; /* a sorted file's sample may have shown no such value */
    return sample_rate_field(file->sample, column, value, NULL);
}

static swallowed study_lines(const csv_file *file, const csv_row *row, int quoted)
{
    const char ends[] = {file->separator, '\n', '\0'};
    swallowed found = {0};
    int column = quoted;
    int64_t rating = 0;
    for (const char *piece = row->fields[quoted];; piece++) {
        size_t length = strcspn(piece, ends);
        if (column != quoted && column < file->width && length) {
            int own = rate_piece(file, row, column, piece, length);
            const char *beside = column < quoted ? piece + length : piece - 1;
            rating += own > 0 && beside > row->fields[quoted] && is_own_comma(beside) ? 0 : own;
        }
        bool is_blank = !column && !length && *piece == '\n';
        piece += length;
        column++;
        if (*piece == file->separator)
            continue;
        bool fits = column + (*piece ? 0 : row->count - quoted - 1) == file->width;
        found.lines += !is_blank;
        found.misfits += !is_blank && !fits;
        found.rating += fits ? rating : 0;
        if (!*piece)
            return found;
        column = 0;
        rating = 0;
    }
}

/* A writer that puts quotes around separators hardly leaves any bare. */
static bool has_careful_quotes(const csv_file *file, int column)
{
    for (int i = 0; i < file->sample.count; i++) {
        const csv_row *row = &file->sample.rows[i];
        if (!row->spans_lines && strchr(csv_field(row, column), file->separator))
            return true;
    }
    return false;
}

/* Sentences often hold commas and seldom tabs, so with tabs it is enough that nothing speaks against it. */
bool csv_swallows_rows(const csv_file *file, const csv_row *row)
{
    for (int i = 0; i < row->count && i < file->width; i++) {
        if (!strchr(row->fields[i], '\n'))
            continue;
        swallowed found = study_lines(file, row, i);
        if (4 * found.misfits >= found.lines)
            continue;
        if (file->separator == '\t' ? found.rating >= 0
                                    : found.rating > (found.lines - 1) / 8 + has_careful_quotes(file, i))
            return true;
    }
    return false;
}
