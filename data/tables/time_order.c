/* Putting a table's rows into series, and each series into the order of time. */
#include "data/tables/time_order.h"

#include "core/context/context.h"
#include "data/tables/time_columns.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct moment {
    int64_t series, row;
    double time, finer;
    uint64_t contents; /* a hash of the row */
} moment;

typedef struct timeline {
    mr_dataset *source;
    const table *table;
    moment *rows;
    int64_t count;
} timeline;

/* How the time moves from each row of a series to the next. */
typedef struct trend {
    int64_t rises, falls, repeats;
    int64_t copies; /* repeats of a whole row */
} trend;

static int compare_rows(const void *a, const void *b)
{
    const moment *first = a, *second = b;
    if (first->series != second->series)
        return first->series < second->series ? -1 : 1;
    return (first->row > second->row) - (first->row < second->row);
}

static double time_between(const moment *earlier, const moment *later)
{
    return later->time != earlier->time ? later->time - earlier->time : later->finer - earlier->finer;
}

static int compare_times(const void *a, const void *b)
{
    const moment *first = a, *second = b;
    if (first->series != second->series || time_between(first, second) == 0)
        return compare_rows(a, b);
    return time_between(first, second) > 0 ? -1 : 1;
}

static void sort(timeline *self, int (*compare)(const void *, const void *))
{
    qsort(self->rows, (size_t)self->count, sizeof *self->rows, compare);
}

static bool is_copy(const moment *earlier, const moment *later)
{
    return earlier->series == later->series && earlier->contents == later->contents;
}

static trend trend_of(const timeline *self)
{
    trend found = {0};
    for (const moment *row = self->rows + 1; row < self->rows + self->count; row++) {
        if (row->series != row[-1].series)
            continue;
        double step = time_between(row - 1, row);
        found.rises += step > 0;
        found.falls += step < 0;
        found.repeats += step == 0;
        found.copies += is_copy(row - 1, row);
    }
    return found;
}

static uint64_t hash_fields(const csv_row *row, const int *columns, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_string(hash, csv_field(row, columns ? columns[i] : (int)i));
    return hash;
}

/* Series are numbered as they appear. A time that cannot be read is NaN, unless it is ambiguous. */
static bool read_moment(const timeline *self, const csv_row *row, const table_column *time,
                        name_index *series, moment *out)
{
    const table_header *header = &self->table->header;
    error_state *error = series->memory->error;
    char name[sizeof(uint64_t) * 2 + 1];
    snprintf(name, sizeof name, "%" PRIx64, hash_fields(row, header->series.items, header->series.count));
    out->series = name_index_add(series, name, strlen(name));
    out->contents = hash_fields(row, NULL, (size_t)self->table->file.width);
    if (out->series < 0 || !time || column_read(error, time, csv_field(row, header->time), &out->time))
        return out->series >= 0;
    if (error->code == MR_BAD_DATA)
        error_clear(error);
    error_prefix(error, "%s line %" PRId64, self->source->name, row->line);
    return !error->code;
}

/* A row without a time has that of its neighbour. */
static void fill_times(timeline *self)
{
    moment *rows = self->rows;
    for (int64_t i = 1; i < self->count; i++)
        if (isnan(rows[i].time) && rows[i].series == rows[i - 1].series)
            rows[i].time = rows[i - 1].time;
    for (int64_t i = self->count; i-- > 0;)
        if (isnan(rows[i].time))
            rows[i].time = i + 1 < self->count ? rows[i + 1].time : 0;
}

/* Gives the rows by series, in the file's order. */
static bool read_moments(timeline *self, const table_column *time)
{
    arena memory = {.error = dataset_error(self->source)};
    name_index series = {.memory = &memory};
    finer_columns finer =
        time ? finer_columns_of(&self->table->file, self->table->header.time) : (finer_columns){0};
    scratch fields = {0};
    csv_row row;
    for (int64_t i = 0; i < self->count && table_read_example(self->table, i, memory.error, &fields, &row);
         i++) {
        self->rows[i] = (moment){.row = i, .finer = finer_time(&finer, &row)};
        if (!read_moment(self, &row, time, &series, &self->rows[i]))
            break;
        scratch_reset(&fields);
    }
    scratch_free(&fields);
    arena_free(&memory);
    if (!object_ready(self->source))
        return false;
    sort(self, compare_rows);
    fill_times(self);
    return true;
}

/* Dates in doubt still tell the order of the rows, if in some reading they only rise or only fall. */
static bool read_in_any_order(timeline *self, const table_column *time)
{
    for (date_order order = 0; time->has_doubtful_dates && time->order == DATE_ORDERS && order < DATE_ORDERS;
         order++) {
        table_column tried = *time;
        tried.order = order;
        if (!(column_likely_orders(time) >> order & 1) || !read_moments(self, &tried))
            continue;
        trend found = trend_of(self);
        if (!found.rises || !found.falls)
            return true;
    }
    return read_moments(self, time);
}

/* Finer columns are known only by their names, and a fiscal year's months or a weekday would mislead. So they
 * do not count where they nearly agree with a file whose times never go back. */
static void doubt_finer_times(timeline *self)
{
    trend found = trend_of(self);
    bool goes_back = false;
    for (const moment *row = self->rows + 1; row < self->rows + self->count; row++)
        goes_back |= row->series == row[-1].series && row->time < row[-1].time;
    for (int64_t i = 0; found.falls && !goes_back && found.rises > 4 * found.falls && i < self->count; i++)
        self->rows[i].finer = (double)i;
}

/* As when exports overlap. Where the times repeat anyway, two rows may be equal by chance. */
static void drop_copies(timeline *self, trend found)
{
    if (!found.copies || 100 * (found.repeats - found.copies) > self->count)
        return;
    int64_t kept = 1;
    for (int64_t i = 1; i < self->count; i++)
        if (!is_copy(&self->rows[kept - 1], &self->rows[i]))
            self->rows[kept++] = self->rows[i];
    mr_log(self->source->base.context, MR_LOG_WARNING,
           "%s: left out the copies of rows that occur twice at one time: %" PRId64, self->source->name,
           self->count - kept);
    self->count = kept;
}

static void arrange(timeline *self, const table_column *time)
{
    mr_context *mr = self->source->base.context;
    const char *path = self->source->name;
    doubt_finer_times(self);
    trend written = trend_of(self);
    if (!time_column_is_certain(&self->table->file, self->table->header.time) &&
        (written.rises || written.repeats))
        return;
    if (written.falls)
        sort(self, compare_times);
    drop_copies(self, trend_of(self));
    int64_t repeats = trend_of(self).repeats;
    if (written.falls && 4 * repeats > self->count)
        error_set(&mr->error, MR_BAD_DATA,
                  "%s: the times in \"%s\" repeat and go back, so the order of the rows is open; if they are "
                  "of several series, name the columns that tell those apart with --series, or else sort the "
                  "file from the oldest row to the newest",
                  path, time->name);
    else if (repeats && (time->type == COLUMN_DATES || 4 * repeats <= self->count))
        mr_log(mr, MR_LOG_WARNING,
               "%s: %" PRId64
               " rows repeat a time in \"%s\"; if they are of several series, name the columns "
               "that tell those apart with --series",
               path, repeats, time->name);
    if (written.falls && object_ready(mr))
        mr_log(mr, MR_LOG_INFO, "%s: the rows are taken in the order of \"%s\"", path, time->name);
}

static void adopt_order(const timeline *self)
{
    table *rows = self->source->settings;
    arena *memory = &self->source->base.memory;
    bool has_moved = false;
    for (int64_t i = 0; i < self->count; i++) {
        has_moved |= self->rows[i].row != i;
        if (i && self->rows[i].series != self->rows[i - 1].series)
            (void)LIST_PUSH(memory, &rows->series_starts, i);
    }
    int64_t *order = has_moved ? arena_allocate(memory, (size_t)self->count, sizeof *order) : NULL;
    for (int64_t i = 0; order && i < self->count; i++)
        order[i] = self->rows[i].row;
    rows->order = order;
    self->source->is.size = self->count;
}

bool table_order_by_time(mr_dataset *source)
{
    const table *rows = source->settings;
    const table_column *time = rows->header.time < 0 ? NULL : &rows->columns[rows->header.time];
    time = time && time->type != COLUMN_WORDS ? time : NULL;
    if (!time && !rows->header.series.count)
        return true;
    timeline self = {source, rows, .count = source->is.size};
    self.rows = memory_allocate(dataset_error(source), (size_t)self.count, sizeof *self.rows);
    if (self.rows && (time ? read_in_any_order(&self, time) : read_moments(&self, NULL))) {
        if (time)
            arrange(&self, time);
        adopt_order(&self);
    }
    memory_free(self.rows);
    return object_ready(source);
}
