/* Telling which of a table's columns hold the time of a series. */
#include "data/tables/time_columns.h"

#include "data/tables/fields/date.h"
#include "data/tables/fields/number.h"

#include <math.h>

#define CERTAIN_NAMES MR_NAMES("timestamp", "datetime", "date", "year", "yr")
#define LIKELY_NAMES MR_NAMES("period", "time", "month", "quarter", "week", "day", "step", "t")

/* NaN if the field is no date or time. */
static double seconds_in(const char *field)
{
    written_date date = date_parse(field);
    return date.orders ? date.seconds[__builtin_ctz(date_likely_orders(date))] : NAN;
}

static bool is_day(const char *field)
{
    return fabs(seconds_in(field)) > DAY_SECONDS;
}

static bool is_time_of_day(const char *field)
{
    return fabs(seconds_in(field)) <= DAY_SECONDS;
}

/* As in 202401 and 20240131. */
static bool is_date_in_digits(const char *field)
{
    double value = number_parse(field).value;
    double month = value > 1e7 ? floor(value / 100) : value;
    return month > 180000 && month < 220000 && fmod(month, 100) >= 1 && fmod(month, 100) <= 12;
}

static bool holds_mostly(csv_sample sample, int column, bool (*test)(const char *field))
{
    int count = 0;
    for (int row = 0; row < sample.count; row++)
        count += test(csv_field(&sample.rows[row], column));
    return 2 * count > sample.count;
}

static int rate_dates(csv_sample sample, int column, bool is_id, bool is_set_aside)
{
    int rises = 0, falls = 0;
    for (int row = 1; row < sample.count; row++) {
        double step = seconds_in(csv_field(&sample.rows[row], column)) -
                      seconds_in(csv_field(&sample.rows[row - 1], column));
        rises += step > 0;
        falls += step < 0;
    }
    bool is_in_order = rises > 4 * falls || falls > 4 * rises;
    return (4 * is_id + 2 * is_in_order + !is_set_aside) * (sample.count + 1) + rises + falls;
}

static int find_numbers(const csv_file *file, const char *const *names)
{
    int column = csv_find_any(&file->header, names);
    return column >= 0 && sample_is_mostly(file->sample, column, FIELD_NUMBER) ? column : -1;
}

int time_column_of(const csv_file *file, int id, const bool *is_set_aside)
{
    int best = -1, best_rating = -1;
    for (int column = 0; column < file->width; column++) {
        int rating = holds_mostly(file->sample, column, is_day)
                         ? rate_dates(file->sample, column, column == id, is_set_aside[column])
                         : -1;
        best = rating > best_rating ? column : best;
        best_rating = rating > best_rating ? rating : best_rating;
    }
    best = best < 0 ? find_numbers(file, CERTAIN_NAMES) : best;
    return best < 0 ? find_numbers(file, LIKELY_NAMES) : best;
}

bool time_column_is_certain(const csv_file *file, int column)
{
    return csv_name_is_among(file->header.fields[column], CERTAIN_NAMES) ||
           holds_mostly(file->sample, column, is_day) ||
           holds_mostly(file->sample, column, is_date_in_digits);
}

static void add_finer(finer_columns *finer, int column, double weight)
{
    finer->columns[finer->count] = column;
    finer->weights[finer->count] = weight;
    finer->count += column >= 0;
}

finer_columns finer_columns_of(const csv_file *file, int time)
{
    static const struct {
        const char *names[3];
        double weight;
    } parts[] = {{{"quarter"}, 1e13},    {{"month", "mnth"}, 1e11}, {{"week"}, 1e9},
                 {{"day"}, DAY_SECONDS}, {{"hour", "hr"}, 3600},    {{"minute"}, 60}};
    bool is_year = csv_name_is_among(file->header.fields[time], MR_NAMES("year", "yr"));
    finer_columns finer = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (is_year || parts[i].weight < DAY_SECONDS)
            add_finer(&finer, csv_find_any(&file->header, parts[i].names), parts[i].weight);
    int clock = 0;
    while (clock < file->width && !holds_mostly(file->sample, clock, is_time_of_day))
        clock++;
    add_finer(&finer, clock < file->width ? clock : -1, 1);
    return finer;
}

double finer_time(const finer_columns *finer, const csv_row *row)
{
    double sum = 0;
    for (int i = 0; i < finer->count; i++) {
        const char *field = csv_field(row, finer->columns[i]);
        written_number number = number_parse(field);
        double value = number.is_number        ? number.value
                       : is_time_of_day(field) ? seconds_in(field)
                                               : date_month_named(field);
        sum += isfinite(value) ? value * finer->weights[i] : 0;
    }
    return sum;
}
