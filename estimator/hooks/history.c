/* The history of a run as a CSV file, with a row for each epoch and each evaluation.
 *
 * A run that begins drops the rows after its step, and later leaves out any row that the file has already. It
 * knows its own file by the first row, and keeps a copy of any other before it drops rows from that. */
#include "estimator/hooks/hook.h"

#include "core/base/text/byte_order_mark.h"
#include "core/context/context.h"
#include "core/storage/csv.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define FIRST_COLUMNS "step,epoch,phase,learning_rate"

enum {
    LARGEST_FILE = 1 << 30
};

typedef enum phase {
    TRAIN,
    VALIDATION,
    PHASES
} phase;

static const char *const phase_names[PHASES] = {"train", "validation"};

typedef struct row_key {
    int64_t step, epoch;
} row_key;

typedef struct history {
    mr_hook hook;
    const char *path;
    int descriptor;
    arena memory;      /* lasts for a run */
    name_list columns; /* the scores' names, as the header spells them */
    row_key last[PHASES];
    uint64_t first_row; /* the hook's state: a hash, or 0 before there is one */
    bool takes_any;     /* the run has no such state, so the file may be its own */
} history;

static void close_file(history *self)
{
    if (self->descriptor >= 0)
        close(self->descriptor);
    self->descriptor = -1;
}

static void destroy_history(void *handle)
{
    history *self = handle;
    close_file(self);
    arena_free(&self->memory);
}

/* Returns where the rows start, or NULL. */
static const char *read_header(history *self, const char *at)
{
    at = after_byte_order_mark(at);
    if (!*at)
        return at;
    if (strncmp(at, FIRST_COLUMNS, strlen(FIRST_COLUMNS)) != 0) {
        error_set(self->memory.error, MR_BAD_DATA,
                  "%s: this file is not a history, so it is left as it is; give another path", self->path);
        return NULL;
    }
    for (at += strlen(FIRST_COLUMNS); *at == ',';) {
        const char *start = ++at;
        for (bool is_quoted = false; *at && (is_quoted || !strchr(",\r\n", *at)); at++)
            is_quoted ^= *at == '"';
        const char *name = arena_format(&self->memory, "%.*s", (int)(at - start), start);
        if (!name || !LIST_PUSH(&self->memory, &self->columns, name))
            return NULL;
    }
    return at + strspn(at, "\r\n");
}

/* Columns that are added later do not change it. */
static uint64_t hash_first_row(const char *rows)
{
    size_t length = strcspn(rows, "\r\n");
    while (length && rows[length - 1] == ',')
        length--;
    return length ? XXH3_64bits(rows, length) | 1 : 0;
}

/* Before its state has a row, a run can have written only those that follow its checkpoint. */
static bool is_own(const history *self, const char *rows, int64_t step)
{
    return self->first_row ? self->first_row == hash_first_row(rows)
                           : self->takes_any || strtoll(rows, NULL, 10) >= step;
}

/* Copies the whole rows up to `last_step`, each with `new_cells` more cells, and notes the last ones. Returns
 * whether it left any out. */
static bool copy_rows(history *self, const char *row, int64_t last_step, size_t new_cells, text *out)
{
    bool has_dropped = false;
    self->last[TRAIN] = self->last[VALIDATION] = (row_key){-1, 0};
    for (size_t length; row[length = strcspn(row, "\r\n")]; row += length + strspn(row + length, "\r\n")) {
        char *at;
        row_key key = {.step = strtoll(row, &at, 10)};
        if (*at != ',' || key.step > last_step) {
            has_dropped = true;
            continue;
        }
        key.epoch = strtoll(at + 1, &at, 10);
        self->last[*at && at[1] == *phase_names[VALIDATION] ? VALIDATION : TRAIN] = key;
        text_append_bytes(out, row, length);
        for (size_t i = 0; i < new_cells; i++)
            text_append(out, ",");
        text_append(out, "\n");
    }
    return has_dropped;
}

/* As history-1.csv, or under the next number that is free. */
static void keep_copy(history *self, const char *bytes, size_t size)
{
    int stem = (int)strlen(self->path) - (file_has_suffix(self->path, ".csv") ? (int)strlen(".csv") : 0);
    const char *path;
    int number = 1;
    do
        path = arena_format(&self->memory, "%.*s-%d%s", stem, self->path, number++, self->path + stem);
    while (path && file_exists(path));
    if (path && file_replace(self->memory.error, path, bytes, size))
        mr_log(self->hook.base.context, MR_LOG_INFO,
               "%s held the history of an earlier run, which is now in %s", self->path, path);
}

static size_t column_of(const history *self, const char *name)
{
    size_t index = 0;
    while (index < self->columns.count && !text_equal(self->columns.items[index], name))
        index++;
    return index;
}

/* Replaces the file by its rows up to `last_step`, with a column for each of `names`, and opens it. */
static bool rewrite(history *self, int64_t last_step, const char *const *names, size_t count)
{
    error_state *error = self->memory.error;
    close_file(self);
    arena_free(&self->memory);
    self->columns = (name_list){0};
    size_t size = 0;
    char *old = file_exists(self->path) ? file_read(error, self->path, LARGEST_FILE, &size) : NULL;
    const char *rows = error->code ? NULL : read_header(self, old ? old : "");
    bool starts_afresh = rows && !count && (last_step == 0 || !is_own(self, rows, last_step));
    if (starts_afresh)
        self->columns.count = 0;
    size_t known = self->columns.count;
    for (size_t i = 0; i < count; i++)
        if (column_of(self, names[i]) == self->columns.count)
            (void)LIST_PUSH(&self->memory, &self->columns, arena_string(&self->memory, names[i]));
    arena scratch = {.error = error};
    text out = {.memory = &scratch};
    if (rows && !error->code) {
        text_append(&out, FIRST_COLUMNS);
        for (size_t i = 0; i < self->columns.count; i++)
            text_append(&out, ",%s", self->columns.items[i]);
        text_append(&out, "\n");
        bool is_known = self->first_row && self->first_row == hash_first_row(rows);
        size_t header_length = out.length;
        if (copy_rows(self, rows, starts_afresh ? -1 : last_step, self->columns.count - known, &out) &&
            !is_known)
            keep_copy(self, old, size);
        self->first_row = hash_first_row(text_string(&out) + (error->code ? 0 : header_length));
    }
    if (!error->code && file_replace(error, self->path, out.bytes, out.length))
        self->descriptor = file_open_to_append(error, self->path);
    arena_free(&scratch);
    memory_free(old);
    return !error->code;
}

/* The scores' names as the header spells them, once each has its column. NULL on failure. */
static const char **provide_columns(history *self, const mr_scores *scores, arena *memory)
{
    const char **names = arena_allocate(memory, scores->count, sizeof *names);
    bool has_all = true;
    for (size_t i = 0; names && i < scores->count; i++) {
        text cell = {.memory = memory};
        csv_append_text(&cell, scores->names[i]);
        names[i] = text_string(&cell);
        has_all &= column_of(self, names[i]) < self->columns.count;
    }
    return !memory->error->code && (has_all || rewrite(self, INT64_MAX, names, scores->count)) ? names : NULL;
}

static void append_number(text *row, double value)
{
    text_append(row, isnan(value) ? "," : ",%.7g", value);
}

static void write_row(history *self, const mr_run *run, phase kind, int64_t epoch, const mr_scores *scores)
{
    row_key last = self->last[kind];
    if (run->global_step == last.step && (kind == VALIDATION || epoch <= last.epoch))
        return;
    arena scratch = {.error = self->memory.error};
    text row = {.memory = &scratch};
    const char **names = provide_columns(self, scores, &scratch);
    text_append(&row, "%" PRId64 ",%" PRId64 ",%s", run->global_step, epoch, phase_names[kind]);
    append_number(&row, (float)run->learning_rate);
    for (size_t column = 0; names && column < self->columns.count; column++) {
        mr_scores spelled = {.count = scores->count, .names = names, .values = scores->values};
        append_number(&row, mr_score(&spelled, self->columns.items[column]));
    }
    text_append(&row, "\n");
    if (!scratch.error->code &&
        file_append(scratch.error, self->path, self->descriptor, row.bytes, row.length))
        self->last[kind] = (row_key){run->global_step, epoch};
    self->first_row = self->first_row ? self->first_row : hash_first_row(text_string(&row));
    arena_free(&scratch);
}

static void begin(mr_run *run, void *user_data)
{
    history *self = user_data;
    self->takes_any = run_lacks_origin(run);
    if (run_check_output(run, self->path))
        rewrite(self, run->global_step, NULL, 0);
}

static void after_epoch(mr_run *run, void *user_data)
{
    write_row(user_data, run, TRAIN, run->epoch + 1, run->metrics);
}

static void after_evaluation(mr_run *run, void *user_data)
{
    write_row(user_data, run, VALIDATION, run_epochs_begun(run), run->evaluation);
}

static void end(mr_run *run, void *user_data)
{
    history *self = user_data;
    file_sync(&run->context->error, self->path, self->descriptor);
    close_file(self);
}

mr_hook *mr_csv_history_ex(const mr_csv_history_options *given)
{
    mr_csv_history_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_context *mr = options.context;
    if (!options.path || !*options.path)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "a CSV history needs the path of its file");
    history *self = hook_new(mr, "csv_history", sizeof *self, NULL);
    if (!self)
        return NULL;
    self->descriptor = -1;
    self->memory.error = &mr->error;
    self->hook.base.destroy = destroy_history; /* only now, since 0 is a descriptor too */
    self->path = arena_string(&self->hook.base.memory, options.path);
    self->hook.outlasts_round = true;
    self->hook.state = &self->first_row;
    self->hook.state_size = sizeof self->first_row;
    self->hook.callbacks[BEGIN] = begin;
    self->hook.callbacks[AFTER_EPOCH] = after_epoch;
    self->hook.callbacks[AFTER_EVALUATION] = after_evaluation;
    self->hook.callbacks[END] = end;
    return self->path ? &self->hook : NULL;
}
