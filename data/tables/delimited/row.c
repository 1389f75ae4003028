/* A row of fields, and what some rows show of their columns. */
#include "data/tables/delimited/row.h"

#include "data/engine/names.h"
#include "data/sources/files.h"
#include "data/tables/fields/missing.h"
#include "data/tables/fields/number.h"

#include <string.h>

char *csv_trim(char *text, size_t length)
{
    for (size_t space; (space = strncmp(text, "\xc2\xa0", 2) == 0 ? 2 : *text == ' '); length -= space)
        text += space;
    while (length &&
           (text[length - 1] == ' ' || (length > 1 && strcmp(text + length - 2, "\xc2\xa0") == 0))) {
        length -= text[length - 1] == ' ' ? 1 : 2;
        text[length] = '\0';
    }
    return text;
}

int csv_count_filled(const csv_row *row)
{
    int filled = 0;
    for (int i = 0; i < row->count; i++)
        filled += (uint8_t)row->fields[i][0] > ' ' || row->fields[i][strspn(row->fields[i], " \t\x1a")];
    return filled;
}

int csv_find(const csv_row *header, const char *name)
{
    int found = -1;
    for (int i = header->count - 1; i >= 0; i--)
        if (names_match(header->fields[i], name) && (found < 0 || strcmp(header->fields[found], name) != 0))
            found = i;
    return found;
}

int csv_find_any(const csv_row *header, const char *const *names)
{
    int found = -1;
    for (; *names && found < 0; names++)
        found = csv_find(header, *names);
    return found;
}

bool csv_name_is_among(const char *name, const char *const *names)
{
    while (names && *names && !names_match(name, *names))
        names++;
    return names && *names;
}

bool csv_rows_match(const csv_row *a, const csv_row *b)
{
    for (int i = 0; i < a->count || i < b->count; i++)
        if (!names_match(csv_field(a, i), csv_field(b, i)))
            return false;
    return true;
}

field_kind field_kind_of(const char *field)
{
    if (number_parse(field).is_number || csv_name_is_among(field, MR_NAMES("true", "false")))
        return FIELD_NUMBER;
    if (number_is_missing(field))
        return FIELD_MISSING;
    return has_image_suffix(field) ? FIELD_FILE : strchr(field, ' ') ? FIELD_PHRASE : FIELD_WORD;
}

bool sample_is_mostly(csv_sample sample, int column, field_kind kind)
{
    int balance = 0;
    for (int i = 0; i < sample.count; i++) {
        field_kind other = field_kind_of(csv_field(&sample.rows[i], column));
        balance += other == kind ? 1 : -(other != FIELD_MISSING);
    }
    return balance > 0;
}

bool sample_has_value(csv_sample sample, int column, const char *field, const csv_row *except)
{
    for (const csv_row *row = sample.rows; row < sample.rows + sample.count; row++)
        if (row != except && strcmp(csv_field(row, column), field) == 0 &&
            !(except && csv_rows_match(row, except)))
            return true;
    return false;
}

int sample_rate_field(csv_sample sample, int column, const char *field, const csv_row *except)
{
    field_kind kind = field_kind_of(field);
    if (kind == FIELD_MISSING)
        return 0;
    if (sample_has_value(sample, column, field, except))
        return 1;
    int rating = 0;
    for (const csv_row *row = sample.rows; row < sample.rows + sample.count; row++) {
        field_kind other = field_kind_of(csv_field(row, column));
        if (other == FIELD_MISSING || (except && csv_rows_match(row, except)))
            continue;
        if (other == kind)
            return kind == FIELD_NUMBER || kind == FIELD_FILE;
        rating = -1;
    }
    return rating;
}
