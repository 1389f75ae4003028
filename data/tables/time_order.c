/* Putting a table's rows into series, and each series into the order of time. */
#include "data/tables/time_order.h"

#include "core/context/context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct moment {
    int64_t series, row;
    double time;
} moment;

/* How the time moves from each row of a series to the next. */
typedef struct trend {
    int64_t rises, falls, repeats;
} trend;

int time_column_of(const csv_file *file)
{
    for (int column = 0; column < file->width; column++) {
        int dates = 0;
        for (int row = 0; row < file->sample.count; row++) {
            written_date date = date_parse(csv_field(&file->sample.rows[row], column));
            dates += date.orders && fabs(date.seconds[__builtin_ctz(date.orders)]) > DAY_SECONDS;
        }
        if (2 * dates > file->sample.count)
            return column;
    }
    int named = csv_find_any(&file->header, MR_NAMES("timestamp", "datetime", "date", "year", "time"));
    return named >= 0 && sample_is_mostly(file->sample, named, FIELD_NUMBER) ? named : -1;
}

static int compare_rows(const void *a, const void *b)
{
    const moment *first = a, *second = b;
    if (first->series != second->series)
        return first->series < second->series ? -1 : 1;
    return (first->row > second->row) - (first->row < second->row);
}

static int compare_times(const void *a, const void *b)
{
    const moment *first = a, *second = b;
    if (first->series != second->series || first->time == second->time)
        return compare_rows(a, b);
    return first->time < second->time ? -1 : 1;
}

static trend trend_of(const moment *rows, int64_t count)
{
    trend found = {0};
    for (int64_t i = 1; i < count; i++) {
        if (rows[i].series != rows[i - 1].series)
            continue;
        found.rises += rows[i].time > rows[i - 1].time;
        found.falls += rows[i].time < rows[i - 1].time;
        found.repeats += rows[i].time == rows[i - 1].time;
    }
    return found;
}

/* Gives the rows by series, in the file's order. One without a time has that of its neighbour. */
static bool read_moments(mr_dataset *source, const table_column *time, moment *rows)
{
    const table *self = source->settings;
    arena memory = {.error = dataset_error(source)};
    name_index names = {.memory = &memory};
    scratch fields = {0};
    int64_t count = source->is.size;
    for (int64_t i = 0; i < count && !memory.error->code; i++, scratch_reset(&fields)) {
        csv_row row;
        if (!table_read_example(self, i, memory.error, &fields, &row))
            break;
        const char *name = csv_field(&row, self->header.series);
        rows[i] = (moment){name_index_add(&names, name, strlen(name)), i, 0};
        if (time && !column_read(memory.error, time, csv_field(&row, self->header.time), &rows[i].time))
            error_prefix(memory.error, "%s line %" PRId64, source->name, row.line);
    }
    scratch_free(&fields);
    arena_free(&memory);
    if (!object_ready(source))
        return false;
    qsort(rows, (size_t)count, sizeof *rows, compare_rows);
    for (int64_t i = 1; i < count; i++)
        if (isnan(rows[i].time) && rows[i].series == rows[i - 1].series)
            rows[i].time = rows[i - 1].time;
    for (int64_t i = count; i-- > 0;)
        if (isnan(rows[i].time))
            rows[i].time = i + 1 < count ? rows[i + 1].time : 0;
    return true;
}

/* Dates in doubt still tell the order of the rows, if in some reading they only rise or only fall. */
static bool read_in_any_order(mr_dataset *source, moment *rows)
{
    const table *self = source->settings;
    if (self->header.time < 0 || self->columns[self->header.time].type == COLUMN_WORDS)
        return read_moments(source, NULL, rows);
    table_column time = self->columns[self->header.time];
    for (date_order order = 0; time.has_doubtful_dates && time.order == DATE_ORDERS && order < DATE_ORDERS;
         order++) {
        table_column tried = time;
        tried.order = order;
        if (time.refuted_orders >> order & 1 || !read_moments(source, &tried, rows))
            continue;
        trend found = trend_of(rows, source->is.size);
        if (!found.rises || !found.falls)
            return true;
    }
    return read_moments(source, &time, rows);
}

static void reverse_each_series(moment *rows, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        rows[i].row = -rows[i].row;
    qsort(rows, (size_t)count, sizeof *rows, compare_rows);
    for (int64_t i = 0; i < count; i++)
        rows[i].row = -rows[i].row;
}

/* A number such as a year may be only a part of the time, so it can tell no more than the direction. */
static void arrange(mr_dataset *source, moment *rows)
{
    const table *self = source->settings;
    mr_context *mr = source->base.context;
    int64_t count = source->is.size;
    const table_column *time = &self->columns[self->header.time];
    trend found = trend_of(rows, count);
    bool is_reversed = found.falls && !found.rises;
    bool is_mixed = found.falls && found.rises && time->type == COLUMN_DATES;
    if (is_reversed)
        reverse_each_series(rows, count);
    if (is_mixed)
        qsort(rows, (size_t)count, sizeof *rows, compare_times);
    bool repeats = time->type == COLUMN_DATES && 4 * trend_of(rows, count).repeats > count;
    if (repeats && is_mixed)
        error_set(
            &mr->error, MR_BAD_DATA,
            "%s: the dates in \"%s\" repeat and go back, as those of several series do; name the column "
            "that tells those apart with --series",
            source->name, time->name);
    else if (repeats)
        mr_log(
            mr, MR_LOG_WARNING,
            "%s: the dates in \"%s\" repeat; if the rows are of several series, name the column that tells "
            "those apart with --series",
            source->name, time->name);
    if ((is_reversed || is_mixed) && object_ready(mr))
        mr_log(mr, MR_LOG_INFO, "%s: the rows are taken in the order of \"%s\"", source->name, time->name);
}

static void adopt_order(mr_dataset *source, const moment *rows)
{
    table *self = source->settings;
    arena *memory = &source->base.memory;
    bool has_moved = false;
    for (int64_t i = 0; i < source->is.size; i++) {
        has_moved |= rows[i].row != i;
        if (i && rows[i].series != rows[i - 1].series)
            (void)LIST_PUSH(memory, &self->series_starts, i);
    }
    int64_t *order = has_moved ? arena_allocate(memory, (size_t)source->is.size, sizeof *order) : NULL;
    for (int64_t i = 0; order && i < source->is.size; i++)
        order[i] = rows[i].row;
    self->order = order;
}

bool table_order_by_time(mr_dataset *source)
{
    const table *self = source->settings;
    if (self->header.time < 0 && self->header.series < 0)
        return true;
    moment *rows = memory_allocate(dataset_error(source), (size_t)source->is.size, sizeof *rows);
    if (rows && read_in_any_order(source, rows)) {
        if (self->header.time >= 0)
            arrange(source, rows);
        adopt_order(source, rows);
    }
    memory_free(rows);
    return object_ready(source);
}
