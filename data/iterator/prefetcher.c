/* The prefetcher: it writes plans ahead, has the pool run them, and hands the rows back in order. */
#include "data/iterator/prefetcher.h"

#include "core/base/cache_line.h"
#include "core/base/integers.h"
#include "core/context/context.h"
#include "data/engine/row_cache.h"
#include "data/iterator/jobs.h"
#include "data/iterator/layout.h"
#include "data/iterator/stack.h"

#include <string.h>

enum {
    MOST_ROWS = 1 << 14,      /* in a block; a larger batch is gathered from several */
    MOST_SINGLE_ROWS = 64,    /* in a block of elements that are not batched, */
    SINGLE_BYTES = 256 << 10, /* and its size */
    SMALL_DEPTH = 8,          /* blocks, as long as they fit in a core's cache, */
    SMALL_BYTES = 1 << 20,    /* which is about this */
    USUAL_BYTES = 256 << 20,  /* bounds a depth that many threads ask for, */
    MOST_BYTES = 1 << 30,     /* and one that the user does */
    SLICE_BYTES = 2 << 10,    /* of rows that are only copied. A kernel may have to wait for one slice */
    SLICES_AHEAD = 2,         /* that are on their way into the cache meanwhile */
    UNSHARED_BYTES = 8 << 10, /* a block of so few is not worth another thread */
};

struct prefetcher {
    /* These do not change while jobs run. */
    layout layout;
    int64_t capacity; /* the rows that a block has room for */
    stopwatch *watch;
    int64_t slice_rows; /* if not 0, rows are only copied from memory, so many at a time */

    reader *input;
    error_state error; /* of planning */
    row_caches caches;
    job_queue *jobs;
    int threads;
    bool is_batching;
    int64_t rows; /* that a block is filled with */
    int depth, prefetch;
    size_t apart_bytes; /* of the largest element that did not fit the layout */
    slot_position next;
    int64_t end_epoch;
    bool has_ended;
    block *first, *last; /* `first` may be with the consumer */
    block *unused[2];    /* by whether they were left unmade, so that those need no room for values */
    int queued;          /* not counting those of other ranks */
    bool first_is_lent;

    bool blocks_are_batches;
    batch_share own;
    int64_t least_rows, assigned;
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value > most ? (most > least ? most : least) : value < least ? least : value;
}

static bool store(const block *self, int64_t row, mr_element *element)
{
    return layout_store(&self->owner->layout, self->values, row, element, self->owner->watch);
}

/* A row that goes well is not written to, so that its cache lines stay with the thread that plans. */
static void make_row(block *self, int64_t index, mr_element *element)
{
    block_row *row = &self->rows[index];
    element_reset(element);
    element->epoch = row->after.epoch;
    element->origins = &self->origins[index];
    element_status result = element_plan_run(&row->plan, element);
    if (element->shortfalls)
        row->shortfalls = element->shortfalls;
    if (result == ELEMENT_MADE && layout_fits(&self->owner->layout, element) && store(self, index, element))
        return;
    self->is_irregular = true;
    element_reset(&row->own);
    row->own.error = element->error;
    row->is_apart = result == ELEMENT_MADE && !element->error->code && element_materialize(element) &&
                    element_append_copies(&row->own, element);
    row->status = result == ELEMENT_MADE && !row->is_apart ? ELEMENT_FAILED : result;
    error_state *error = element->error;
    if (!error->code)
        return;
    row->code = error->code;
    row->message = scratch_copy(error, &row->own.memory, error->message, strlen(error->message) + 1);
    row->message = row->message ? row->message : "out of memory";
    error_clear(error);
}

static void gather_slice(block *self, int64_t slice)
{
    const prefetcher *owner = self->owner;
    int64_t first = slice * owner->slice_rows;
    int64_t coming = slice ? first + SLICES_AHEAD * owner->slice_rows : 0;
    int64_t end = smaller(first + (SLICES_AHEAD + 1) * owner->slice_rows, self->count);
    if (coming < end)
        self->origins->source->kind->prefetch(self->origins->source, self->origins + coming, end - coming);
    layout_gather(&owner->layout, self->values, self->origins, first,
                  smaller(owner->slice_rows, self->count - first), owner->watch);
}

static void make_part(void *subject, int64_t part, mr_element *workspace)
{
    block *self = subject;
    if (self->owner->slice_rows)
        gather_slice(self, part);
    else
        make_row(self, part, workspace);
}

/* Whether each element is a row of one source in memory, which no transform changes. */
static bool only_selects_rows(const reader *input)
{
    for (; input->inputs; input = input->inputs[0])
        if (input->dataset->inputs.count > 1 || input->dataset->kind->apply || input->dataset->kind->next)
            return false;
    return input->dataset->kind->gather && !input->numbering && !input->numbered;
}

static void choose_depth(prefetcher *self)
{
    int64_t bytes =
        (int64_t)self->layout.bytes + self->rows * (int64_t)(sizeof(block_row) + self->apart_bytes);
    int64_t for_threads = clamp(4 * self->threads / self->rows + 1, 2, USUAL_BYTES / bytes);
    if (self->threads == 1 || self->prefetch < 0 || self->slice_rows >= self->rows)
        self->depth = 1;
    else if (self->prefetch)
        self->depth = (int)clamp((int64_t)self->prefetch + 1, 2, MOST_BYTES / bytes);
    else
        self->depth = (int)clamp(SMALL_BYTES / bytes, for_threads, SMALL_DEPTH);
}

static bool set_layout(prefetcher *self, const mr_element *example)
{
    if (self->is_batching && !stack_has_room(&self->error, example))
        return false;
    size_t row_bytes = 1;
    for (int i = 0; i < example->count; i++)
        row_bytes += array_bytes(&example->arrays[i]);
    if (!self->is_batching && self->prefetch >= 0)
        self->rows = clamp(SINGLE_BYTES / (int64_t)row_bytes, 1, MOST_SINGLE_ROWS);
    if (!layout_set(&self->error, &self->layout, example, self->rows))
        return false;
    if (only_selects_rows(self->input))
        self->slice_rows = self->rows <= UNSHARED_BYTES / (int64_t)row_bytes + 1
                               ? self->rows
                               : SLICE_BYTES / larger((int64_t)row_bytes, CACHE_LINE_BYTES) + 1;
    choose_depth(self);
    return true;
}

static bool give_columns(prefetcher *self, block *fresh)
{
    if (self->layout.columns && !fresh->values)
        fresh->values = memory_allocate_aligned(&self->error, self->layout.bytes, 1);
    return !self->layout.columns || fresh->values;
}

/* Makes rows on this thread until one has set the layout. `done` is how many that took. */
static bool learn_layout(prefetcher *self, block *fresh, int64_t *done)
{
    while (!self->layout.columns && *done < fresh->count) {
        int64_t index = (*done)++;
        job_queue_run(self->jobs, fresh->jobs, index, 1);
        block_row *row = &fresh->rows[index];
        if (!row->is_apart)
            continue;
        if (!set_layout(self, &row->own) || !give_columns(self, fresh) || !store(fresh, index, &row->own))
            return false;
        row->is_apart = false;
        fresh->is_irregular = index > 0;
    }
    return true;
}

static bool start_jobs(prefetcher *self, block *fresh)
{
    int64_t done = 0;
    if (!give_columns(self, fresh) || !learn_layout(self, fresh, &done))
        return false;
    if (!self->slice_rows)
        job_queue_start(self->jobs, fresh->jobs, done, fresh->count - done);
    else if (self->slice_rows < self->rows)
        job_queue_start(self->jobs, fresh->jobs, 0, divide_up(fresh->count, self->slice_rows));
    else
        gather_slice(fresh, 0);
    return true;
}

/* Returns whether the block goes on into the next epoch. */
static bool turn_epoch(prefetcher *self, block *fresh)
{
    int64_t run = self->input->dataset->is.epochs;
    bool was_empty = self->next.slot == 0;
    self->next = (slot_position){self->next.epoch + 1, 0};
    self->has_ended = self->next.epoch == self->end_epoch;
    fresh->ends_run = self->has_ended || (run != MR_FOREVER && self->next.epoch % run == 0);
    return !fresh->ends_run && !was_empty && !fresh->skipped_at_end;
}

static void write_plans(prefetcher *self, block *fresh)
{
    int64_t size = self->input->dataset->is.size;
    /* Where the size is known, a full block also takes the end of its epoch along. */
    while (fresh->count < self->rows || self->next.slot == size) {
        if (self->next.slot != size) {
            block_row *row = &fresh->rows[fresh->count];
            element_plan_reset(&row->plan);
            row_caches_advance(&self->caches, self->input, self->next.epoch, self->next.slot);
            if (reader_fetch(self->input, self->next.epoch, self->next.slot, &row->plan)) {
                row->after = (slot_position){self->next.epoch, ++self->next.slot};
                row->status = ELEMENT_MADE;
                row->shortfalls = 0;
                row->is_apart = false;
                fresh->follows_skips |= row->plan.skipped > 0;
                fresh->origins[fresh->count++] = row->plan.from;
                continue;
            }
            fresh->skipped_at_end = row->plan.skipped;
        }
        if (self->error.code || !turn_epoch(self, fresh))
            break;
    }
    fresh->end = self->next;
}

static void free_block(const prefetcher *self, block *old)
{
    for (int64_t row = 0; old->rows && row < self->capacity; row++) {
        element_plan_free(&old->rows[row].plan);
        scratch_free(&old->rows[row].own.memory);
    }
    memory_free(old->rows);
    memory_free(old->origins);
    job_set_free(old->jobs);
    memory_free(old->values);
    memory_free(old);
}

static block *take_block(prefetcher *self, error_state *error)
{
    block **unused = &self->unused[!share_has(self->own, self->assigned)];
    block *fresh = *unused;
    if (fresh) {
        *unused = fresh->next;
        return fresh;
    }
    fresh = memory_allocate(error, 1, sizeof *fresh);
    if (!fresh)
        return NULL;
    fresh->owner = self;
    fresh->rows = memory_allocate(error, (size_t)self->capacity, sizeof *fresh->rows);
    fresh->origins = memory_allocate(error, (size_t)self->capacity, sizeof *fresh->origins);
    fresh->jobs = job_set_new(error, fresh);
    if (fresh->rows && fresh->origins && fresh->jobs)
        return fresh;
    free_block(self, fresh);
    return NULL;
}

static bool is_foreign(const block *rows)
{
    return rows->is_assigned && rows->is_unmade;
}

static void assign_to_rank(prefetcher *self, block *fresh)
{
    fresh->is_assigned = self->own.period && fresh->count >= self->least_rows && !self->error.code;
    fresh->is_unmade = self->own.period && !(fresh->is_assigned && share_has(self->own, self->assigned));
    self->assigned += fresh->is_assigned;
    self->queued += !is_foreign(fresh);
}

static bool add_block(prefetcher *self, error_state *error)
{
    block *fresh = take_block(self, error);
    if (!fresh)
        return false;
    fresh->count = 0;
    fresh->follows_skips = false;
    fresh->is_irregular = false;
    fresh->ends_run = false;
    fresh->skipped_at_end = 0;
    fresh->next = NULL;
    *(self->first ? &self->last->next : &self->first) = fresh;
    self->last = fresh;
    write_plans(self, fresh);
    assign_to_rank(self, fresh);
    if (!fresh->is_unmade && !start_jobs(self, fresh))
        fresh->count = 0;
    fresh->failure = self->error.code ? &self->error : NULL;
    self->has_ended |= fresh->failure != NULL;
    return true;
}

/* Elements that are larger than the first take more room than was planned, so fewer are read ahead. */
static void notice_sizes(prefetcher *self, const block *ready)
{
    for (const block_row *row = ready->rows; row < ready->rows + ready->count; row++) {
        if (!row->is_apart || row->own.memory.taken <= self->apart_bytes)
            continue;
        self->apart_bytes = row->own.memory.taken;
        if (!self->is_batching)
            self->rows = clamp(SINGLE_BYTES / (int64_t)self->apart_bytes, 1, self->rows);
        choose_depth(self);
    }
}

static void retire_first(prefetcher *self)
{
    block *old = self->first;
    self->first = old->next;
    old->next = self->unused[is_foreign(old)];
    self->unused[is_foreign(old)] = old;
    self->queued -= !is_foreign(old);
    self->first_is_lent = false;
}

const block *prefetcher_next(prefetcher *self, error_state *error)
{
    if (self->first_is_lent)
        retire_first(self);
    while (self->queued < self->depth && !self->has_ended)
        if (!add_block(self, error))
            return NULL;
    block *ready = self->first;
    if (!ready)
        return NULL;
    job_queue_finish(self->jobs, ready->jobs);
    if (ready->is_irregular)
        notice_sizes(self, ready);
    self->first_is_lent = true;
    return ready;
}

void prefetcher_share(prefetcher *self, batch_share own, int64_t least_rows)
{
    self->own = self->blocks_are_batches ? own : (batch_share){0};
    self->least_rows = least_rows;
}

void prefetcher_seek(prefetcher *self, slot_position from, int64_t end_epoch)
{
    if (self->first)
        job_queue_drop(self->jobs);
    while (self->first) {
        job_queue_finish(self->jobs, self->first->jobs);
        retire_first(self);
    }
    row_caches_restart(&self->caches);
    error_clear(&self->error);
    self->next = from;
    self->assigned = 0;
    self->end_epoch = end_epoch;
    self->has_ended = end_epoch != MR_FOREVER && from.epoch >= end_epoch;
}

bool block_view(const block *self, int64_t row, mr_element *element)
{
    const layout *columns = &self->owner->layout;
    bool is_whole = row == WHOLE_BLOCK;
    const mr_element *apart = !is_whole && self->rows[row].is_apart ? &self->rows[row].own : NULL;
    for (int i = 0; i < (apart ? apart->count : columns->example.count); i++) {
        mr_array view = apart ? apart->arrays[i] : layout_view(columns, self->values, is_whole ? 0 : row, i);
        view.shape = is_whole ? shape_with_first(self->count, view.shape) : view.shape;
        if (!element_append(element, &view))
            return false;
    }
    return true;
}

prefetcher *prefetcher_open(const mr_dataset *dataset, reading how, int64_t rows)
{
    prefetcher *self = arena_allocate(how.memory, 1, sizeof *self);
    if (!self)
        return NULL;
    int64_t in_run = size_times(dataset->is.size, dataset->is.epochs);
    bool is_sparing = how.spares_live_source && dataset_live_source(dataset);
    bool goes_by_rows = is_sparing && dataset->is.has_holes; /* a block would hold rows of the next batch */
    how.prefetch = is_sparing ? -1 : how.prefetch;
    self->is_batching = rows > 0;
    self->blocks_are_batches = rows > 0 && rows <= MOST_ROWS && !goes_by_rows;
    rows = goes_by_rows ? 1 : rows;
    self->rows = clamp(rows, 1, in_run >= 0 && in_run < MOST_ROWS ? in_run : MOST_ROWS);
    self->capacity = self->is_batching ? self->rows : MOST_SINGLE_ROWS;
    self->depth = 1;
    self->threads = how.context->threads;
    self->jobs = job_queue_new(how.context, make_part);
    how.error = &self->error;
    self->input = object_ready(how.context) ? reader_open(dataset, how) : NULL;
    if (!self->input || !row_caches_open(&self->caches, self->input)) {
        prefetcher_close(self);
        return NULL;
    }
    for (const reader *transform = self->input; transform;
         transform = transform->inputs ? transform->inputs[0] : NULL)
        self->prefetch = transform->how.prefetch;
    self->watch = self->is_batching ? stopwatch_new(how.memory, how.profile, "batch") : NULL;
    return self;
}

void prefetcher_close(prefetcher *self)
{
    if (!self)
        return;
    prefetcher_seek(self, (slot_position){0}, 0);
    for (size_t i = 0; i < COUNT_OF(self->unused); i++)
        while (self->unused[i]) {
            block *old = self->unused[i];
            self->unused[i] = old->next;
            free_block(self, old);
        }
    job_queue_free(self->jobs);
    row_caches_close(&self->caches);
    scratch_free(&self->layout.example.memory);
    reader_close(self->input);
}
