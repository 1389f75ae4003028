/* Windows over a series. Its rows are kept once, array by array, and a window is a view of some. */
#include "core/base/text/text.h"
#include "data/engine/reader.h"
#include "data/engine/visit.h"
#include "data/preprocessing/remember.h"
#include "data/transforms/labeled.h"

#include <millrace/tables.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

/* One array of every row. */
typedef struct track {
    mr_array row; /* its data is not set */
    size_t row_bytes;
    bool is_label;
    char *values;
} track;

/* Rows that follow each other with no gap. */
typedef struct stretch {
    origin start;
    int64_t first_row, rows;
} stretch;

typedef struct windows {
    int64_t length, horizon, stride;
    LIST(track) tracks;
    bool *is_labeled; /* by row */
    int64_t rows, capacity;
    LIST(stretch) stretches;
    slot_list ends; /* of each stretch's windows */
} windows;

static void destroy(void *settings)
{
    windows *self = settings;
    for (size_t i = 0; i < self->tracks.count; i++)
        memory_free(self->tracks.items[i].values);
    memory_free(self->is_labeled);
}

/* `start` becomes the window's first row, within the stretch. */
static const stretch *find_window(const windows *self, int64_t index, int64_t *start)
{
    int64_t place = slots_up_to(&self->ends, index);
    *start = (index - (place ? self->ends.items[place - 1] : 0)) * self->stride;
    return &self->stretches.items[place];
}

static bool has_labels(const windows *self, const stretch *within, int64_t start)
{
    int64_t row = start + self->length, end = row + self->horizon;
    while (row < end && row < within->rows && self->is_labeled[within->first_row + row])
        row++;
    return row == end;
}

static bool add_label(const windows *self, const track *label, int64_t row, bool is_known,
                      mr_element *element)
{
    mr_array array = label->row;
    size_t count = (size_t)(self->horizon * mr_shape_size(array.shape));
    if (self->horizon > 1)
        array = (mr_array){array.name, MR_FLOAT32, MR_SHAPE((int64_t)count), NULL};
    void *values = element_add(element, array.name, array.dtype, array.shape);
    if (values && is_known)
        dtype_convert(values, array.dtype, label->values + (size_t)row * label->row_bytes, label->row.dtype,
                      count);
    else if (values)
        values_fill(values, array.dtype, count, 0);
    return values != NULL;
}

static bool load_window(const invocation *from, mr_element *element)
{
    const windows *self = from->settings;
    int64_t start;
    const stretch *within = find_window(self, from->index, &start);
    int64_t row = within->first_row + start;
    for (const track *next = self->tracks.items; next < self->tracks.items + self->tracks.count; next++) {
        mr_array view = {next->row.name, next->row.dtype, shape_with_first(self->length, next->row.shape),
                         next->values + (size_t)row * next->row_bytes};
        if (next->is_label
                ? !add_label(self, next, row + self->length, has_labels(self, within, start), element)
                : !element_append(element, &view))
            return false;
    }
    return true;
}

/* A window goes by the first row that it predicts. Past the end, that is "after" the last one. */
static origin predicted_row(const mr_dataset *dataset, int64_t index, origin_string *prefix)
{
    const windows *self = dataset->settings;
    int64_t start;
    const stretch *within = find_window(self, index, &start);
    bool is_past = start + self->length == within->rows;
    snprintf(prefix->text, sizeof prefix->text, "%s", is_past ? "after " : "");
    return (origin){within->start.source, .index = within->start.index + start + self->length - is_past};
}

static void append(origin_string *out, const origin_string *more)
{
    size_t length = strlen(out->text);
    snprintf(out->text + length, sizeof out->text - length, "%.*s", (int)(sizeof out->text - length - 1),
             more->text);
}

static void describe(const mr_dataset *dataset, int64_t index, origin_string *out)
{
    origin_string row = origin_text(predicted_row(dataset, index, out));
    append(out, &row);
}

static bool tell_id(const mr_dataset *dataset, int64_t index, origin_string *out)
{
    origin_string id;
    bool has_id = origin_id(predicted_row(dataset, index, out), &id);
    if (has_id)
        append(out, &id);
    return has_id;
}

static const dataset_kind window_kind = {
    .name = "window",
    .apply = load_window,
    .hides_inputs = true,
    .describe = describe,
    .tell_id = tell_id,
    .destroy = destroy,
};

static bool resize_track(error_state *error, track *self, int64_t rows, int64_t capacity)
{
    char *values = memory_resize(error, self->values, (size_t)capacity, self->row_bytes + !self->row_bytes);
    if (!values)
        return false;
    memset(values + (size_t)rows * self->row_bytes, 0, (size_t)(capacity - rows) * self->row_bytes);
    self->values = values;
    return true;
}

static bool make_room(error_state *error, windows *self)
{
    if (self->rows < self->capacity)
        return true;
    self->capacity += self->capacity / 2 + 1024;
    bool *is_labeled = memory_resize(error, self->is_labeled, (size_t)self->capacity, sizeof *is_labeled);
    self->is_labeled = is_labeled ? is_labeled : self->is_labeled;
    for (size_t i = 0; !error->code && i < self->tracks.count; i++)
        resize_track(error, &self->tracks.items[i], self->rows, self->capacity);
    return !error->code;
}

/* Labels may be missing from the first rows, so their track can start late. NULL on failure. */
static track *need_track(mr_dataset *dataset, mr_element *row, const mr_array *array)
{
    windows *self = dataset->settings;
    bool is_label = is_label_name(array->name);
    bool is_new = !self->rows || is_label;
    for (size_t i = 0; i < self->tracks.count; i++) {
        track *known = &self->tracks.items[i];
        if (arrays_alike(&known->row, array))
            return known;
        is_new &= strcmp(known->row.name, array->name) != 0;
    }
    if (!is_new || array->dtype == MR_BYTES || array->shape.rank == MR_MAX_RANK) {
        error_set(
            row->error, MR_BAD_DATA,
            "a window needs arrays of numbers that are alike in all rows, and \"%s\" is not; encode the "
            "columns first",
            array->name);
        return NULL;
    }
    arena *memory = &dataset->base.memory;
    track added = {{arena_string(memory, array->name), array->dtype, array->shape, NULL},
                   array_bytes(array),
                   is_label,
                   NULL};
    if (!added.row.name || !LIST_PUSH(memory, &self->tracks, added))
        return NULL;
    track *last = &self->tracks.items[self->tracks.count - 1];
    return resize_track(row->error, last, 0, self->capacity) ? last : NULL;
}

static bool has_gaps(const mr_array *label)
{
    for (int64_t i = 0; i < mr_shape_size(label->shape); i++)
        if (isnan(array_value(label, i)))
            return true;
    return false;
}

static bool extend_stretch(mr_dataset *dataset, origin from)
{
    windows *self = dataset->settings;
    stretch *last = self->stretches.count ? &self->stretches.items[self->stretches.count - 1] : NULL;
    if (!last || from.index != last->start.index + last->rows || !origins_share_series(from, last->start))
        return LIST_PUSH(&dataset->base.memory, &self->stretches, (stretch){from, self->rows, 1});
    last->rows++;
    return true;
}

static bool keep_row(mr_element *row, void *state)
{
    mr_dataset *dataset = state;
    windows *self = dataset->settings;
    if (!make_room(row->error, self))
        return false;
    bool has_label = false, lacks_value = false;
    for (const mr_array *array = row->arrays; array < row->arrays + row->count; array++) {
        track *kept = need_track(dataset, row, array);
        if (!kept)
            return false;
        if (kept->row_bytes)
            memcpy(kept->values + (size_t)self->rows * kept->row_bytes, array->data, kept->row_bytes);
        has_label |= kept->is_label;
        lacks_value |= kept->is_label && has_gaps(array);
    }
    self->is_labeled[self->rows] = has_label && !lacks_value;
    bool is_kept = extend_stretch(dataset, row->origins[0]);
    self->rows++;
    return is_kept;
}

/* In a table's series, a missing input is the one before it. With none, it is 0, which is the mean. */
static void fill_gaps(const track *inputs, const stretch *within)
{
    size_t width = inputs->row_bytes / sizeof(float);
    float *values = (float *)inputs->values + (size_t)within->first_row * width;
    for (size_t i = 0; i < (size_t)within->rows * width; i++)
        if (isnan(values[i]))
            values[i] = i < width ? 0 : values[i - width];
}

static void fill_all_gaps(const windows *self)
{
    for (size_t i = 0; i < self->tracks.count; i++) {
        const track *next = &self->tracks.items[i];
        for (size_t j = 0; !next->is_label && next->row.dtype == MR_FLOAT32 && j < self->stretches.count; j++)
            fill_gaps(next, &self->stretches.items[j]);
    }
}

/* Returns the windows whose labels are not all there, if the rows have labels at all. */
static slot_list count_windows(mr_dataset *dataset)
{
    windows *self = dataset->settings;
    arena *memory = &dataset->base.memory;
    bool has_label_track = false;
    for (size_t i = 0; i < self->tracks.count; i++)
        has_label_track |= self->tracks.items[i].is_label;
    slot_list unlabeled = {0};
    dataset->is.size = 0;
    for (size_t i = 0; i < self->stretches.count; i++) {
        const stretch *within = &self->stretches.items[i];
        for (int64_t start = 0; start + self->length <= within->rows;
             start += self->stride, dataset->is.size++)
            if (has_label_track && !has_labels(self, within, start))
                (void)LIST_PUSH(memory, &unlabeled, dataset->is.size);
        (void)LIST_PUSH(memory, &self->ends, dataset->is.size);
    }
    return unlabeled;
}

static void report_short_stretches(mr_dataset *dataset)
{
    const windows *self = dataset->settings;
    const stretch *longest = NULL;
    size_t count = 0;
    for (const stretch *next = self->stretches.items;
         next && next < self->stretches.items + self->stretches.count; next++) {
        count += next->rows < self->length;
        longest = next->rows < self->length && (!longest || next->rows > longest->rows) ? next : longest;
    }
    if (!dataset->is.size)
        error_set(dataset_error(dataset), MR_BAD_DATA,
                  "%s: a window needs %" PRId64 " rows of one series, and there are %" PRId64
                  " from here on; give more rows, a shorter --window, or another --validation-split",
                  longest ? origin_text(longest->start).text : dataset_first_source(dataset)->name,
                  self->length, longest ? longest->rows : 0);
    else if (longest)
        mr_log(dataset->base.context, MR_LOG_WARNING,
               "%s: left out this series, which is shorter than a window, and %zu more such",
               origin_text(longest->start).text, count - 1);
}

/* People add rows for the days that they want forecast, but nothing feeds a forecast back in. */
static void report_unlabeled_ends(mr_dataset *dataset)
{
    const windows *self = dataset->settings;
    for (size_t i = 0; dataset->inputs.items[0]->is.is_series && i < self->stretches.count; i++) {
        const stretch *within = &self->stretches.items[i];
        int64_t known = within->rows;
        while (known && !self->is_labeled[within->first_row + known - 1])
            known--;
        if (within->rows - known > 1) {
            mr_log(
                dataset->base.context, MR_LOG_WARNING,
                "%s: the series has no labels from here on, so later windows hold the last known value and "
                "give no true forecast; to see further ahead, train with --horizon",
                origin_text((origin){within->start.source, .index = within->start.index + known}).text);
            return;
        }
    }
}

static bool is_random_split(const mr_dataset *transform)
{
    return text_equal(transform->kind->name, "split") && !transform->is.is_split_by_time;
}

mr_dataset *mr_dataset_window_ex(const mr_dataset_window_options *options)
{
    mr_dataset_window_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    mr_dataset *input = given.dataset;
    if (given.length < 1 || given.horizon < 0 || given.stride < 0)
        return dataset_refuse(input,
                              "a window needs a length of at least 1, and no negative horizon or stride");
    if (input->is.is_shuffled || dataset_holds(input, is_random_split))
        return dataset_refuse(input, "windows need the rows in their order; shuffle after the window, and "
                                     "split with .by_time");
    if (given.horizon > 1 && input->is.class_count)
        return dataset_refuse(input, "a window can predict the class of only one row; leave out the horizon");
    windows settings = {given.length, given.horizon ? given.horizon : 1,
                        .stride = given.stride ? given.stride : 1};
    mr_dataset *self = array_transform_new(input, &window_kind, NULL, &settings, sizeof settings);
    if (!self || !dataset_visit(input, false, keep_row, self))
        return NULL;
    dataset_note(self, "%" PRId64, settings.stride);
    dataset_remember(self, json_pack("{ss si si}", "stage", "window", "length", given.length, "horizon",
                                     (int)settings.horizon));
    if (input->is.is_series)
        fill_all_gaps(self->settings);
    slot_list unlabeled = count_windows(self);
    report_short_stretches(self);
    report_unlabeled_ends(self);
    self->is.is_stream = self->is.has_holes = self->is.is_series = false;
    self->is.is_windowed = true;
    self->is.chunk_rows = 0;
    return dataset_without_unlabeled(self, unlabeled);
}
