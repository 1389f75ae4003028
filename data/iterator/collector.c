/* The collector: it takes prefetched rows in order, acts on dropped and bad ones, and forms batches. */
#include "data/iterator/collector.h"

#include "core/context/context.h"
#include "data/iterator/stack.h"

#include <stdio.h>
#include <string.h>

/* A dataset that repeats counts as empty after a whole epoch without an element, once either is reached. */
enum {
    MOST_UNPRODUCTIVE_ROWS = 1000,
    MOST_UNPRODUCTIVE_EPOCHS = 100,
};

/* Where an epoch may never end, dropping too many rows in a row is an error. */
enum {
    LEAST_PATIENCE = 100000, /* rows */
    PATIENT_ROUNDS = 32,     /* over the sources; a shuffle buffer can hold an example back for several */
    UNKNOWN_ROUND = 1 << 19, /* rows, for a source that does not tell */
};

/* At most this many rows pass before each example of each source has come once. */
static int64_t rows_in_a_round(const mr_dataset *dataset)
{
    if (dataset->is.size >= 0 || !dataset->inputs.count)
        return dataset->is.size >= 0 ? dataset->is.size : UNKNOWN_ROUND;
    int64_t longest = 0;
    for (size_t i = 0; i < dataset->inputs.count; i++) {
        int64_t rows = rows_in_a_round(dataset->inputs.items[i]);
        longest = rows > longest ? rows : longest;
    }
    return longest < INT64_MAX / (int64_t)dataset->inputs.count ? longest * (int64_t)dataset->inputs.count
                                                                : INT64_MAX;
}

static int64_t most_dropped(const mr_dataset *dataset)
{
    int64_t round = rows_in_a_round(dataset);
    if (dataset->is.size >= 0 || round > INT64_MAX / PATIENT_ROUNDS)
        return INT64_MAX;
    return PATIENT_ROUNDS * round > LEAST_PATIENCE ? PATIENT_ROUNDS * round : LEAST_PATIENCE;
}

bool collector_open(collector *self, const mr_dataset *dataset, reading how,
                    const mr_dataset_batch_options *batching)
{
    if (batching)
        self->batching = *batching;
    self->log = how.is_quiet ? NULL : how.context;
    self->shortfalls = (shortfall_counts){.dataset = dataset, .log = self->log};
    if (dataset->is.has_subwords) {
        self->batching.padded = true;
        self->batching.pad_value = 0;
    }
    self->most_dropped = most_dropped(dataset);
    self->prefetcher = prefetcher_open(dataset, how, self->batching.batch_size);
    return self->prefetcher != NULL;
}

void collector_close(collector *self)
{
    shortfalls_report(&self->shortfalls);
    prefetcher_close(self->prefetcher);
    scratch_free(&self->element.memory);
    scratch_free(&self->parts.memory);
    memory_free(self->origins);
}

void collector_seek(collector *self, slot_position from, int64_t end_epoch)
{
    prefetcher_seek(self->prefetcher, from, end_epoch);
    self->after = from;
    self->block = NULL;
    self->has_ended = false;
}

static void warn_of_skip(collector *self, const char *message)
{
    uint64_t hash = hash_string(0, message);
    uint64_t *seen = &self->warned[hash % COUNT_OF(self->warned)];
    if (self->log && *seen != hash) {
        char warning[sizeof self->log->error.message + sizeof "skipped "];
        snprintf(warning, sizeof warning, "skipped %s", message);
        context_warn_from_any_rank(self->log, warning);
    }
    *seen = hash;
    self->skipped++;
}

static bool deliver(collector *self, const origin *origins, int64_t rows)
{
    self->has_batch_due = false;
    self->element.origins = origins;
    self->element.rows = rows;
    self->element.epoch = self->after.epoch;
    self->delivered = self->after;
    self->delivered_skipped = self->skipped;
    return true;
}

static bool is_a_batch(const collector *self, const block *rows)
{
    if (!self->batching.batch_size || self->gathered || !rows->count || rows->is_irregular ||
        rows->follows_skips)
        return false;
    return rows->count == self->batching.batch_size ||
           (rows->ends_run && !rows->skipped_at_end && !self->batching.drop_remainder);
}

static void count_shortfalls(collector *self, const block_row *rows, int64_t count)
{
    const traits *is = &self->shortfalls.dataset->is;
    for (int64_t i = 0; (is->most_tokens || is->vocabulary_size) && i < count; i++)
        shortfalls_count(&self->shortfalls, rows[i].after.epoch, rows[i].shortfalls);
}

static bool deliver_block(collector *self)
{
    const block *rows = self->block;
    self->row = rows->count;
    count_shortfalls(self, rows->rows, rows->count);
    self->ticket = rows->rows[0].plan.ticket;
    self->after = rows->rows[rows->count - 1].after;
    return block_view(rows, WHOLE_BLOCK, &self->element) && deliver(self, rows->origins, rows->count);
}

static bool deliver_gathered(collector *self)
{
    const mr_dataset_batch_options *batching = &self->batching;
    mr_optional padding = {batching->padded, batching->pad_value};
    return stack_rows(&self->parts, self->origins, self->gathered, padding, &self->element) &&
           deliver(self, self->origins, self->gathered);
}

/* Copies a row out of its block, which may be gone before the batch is full. */
static bool gather(collector *self, int64_t row)
{
    error_state *error = self->element.error;
    if (self->gathered == self->origin_capacity) {
        int64_t capacity = 2 * self->origin_capacity + 32;
        origin *origins = memory_resize(error, self->origins, (size_t)capacity, sizeof *origins);
        if (!origins)
            return false;
        self->origins = origins;
        self->origin_capacity = capacity;
    }
    self->origins[self->gathered] = self->block->origins[row];
    bool added = block_view(self->block, row, &self->element) &&
                 stack_add_row(&self->parts, self->origins, self->gathered, &self->element);
    self->gathered++;
    self->element.count = 0;
    return added;
}

typedef enum progress {
    GO_ON,
    DELIVERED,
    STOPPED,
} progress;

static progress outcome(bool delivered)
{
    return delivered ? DELIVERED : STOPPED;
}

static bool is_unproductive(const collector *self, int64_t epoch)
{
    int64_t whole_epochs = epoch - self->productive_epoch - 1;
    return whole_epochs > 0 &&
           (self->unproductive_rows >= MOST_UNPRODUCTIVE_ROWS || whole_epochs >= MOST_UNPRODUCTIVE_EPOCHS);
}

/* The rows gathered so far are a short batch, or a remainder to drop. */
static progress end_run(collector *self)
{
    if (self->gathered && !self->batching.drop_remainder)
        return outcome(deliver_gathered(self));
    self->productive_epoch = self->gathered ? self->delivered.epoch : self->productive_epoch;
    self->gathered = 0;
    element_reset(&self->parts);
    return GO_ON;
}

/* The place goes back to the last element, so that a cursor from here leads to the same end. */
static progress give_up(collector *self)
{
    self->block = NULL;
    self->has_ended = true;
    progress result = end_run(self);
    self->after = self->delivered;
    self->skipped = self->delivered_skipped;
    return result;
}

static progress take_row(collector *self)
{
    int64_t index = self->row++;
    const block_row *row = &self->block->rows[index];
    if (is_unproductive(self, row->after.epoch))
        return give_up(self);
    self->skipped += row->plan.skipped;
    self->unproductive_rows++;
    if (row->status == ELEMENT_FAILED)
        return outcome(FAIL(self->element.error, row->code, "%s", row->message));
    if (row->status == ELEMENT_SKIPPED)
        warn_of_skip(self, row->message);
    self->after = row->after;
    self->dropped_in_a_row = row->status == ELEMENT_MADE ? 0 : self->dropped_in_a_row + 1;
    if (self->dropped_in_a_row > self->most_dropped)
        return outcome(FAIL(self->element.error, MR_INVALID_ARGUMENT,
                            "over %" PRId64
                            " examples in a row were dropped from a dataset that may never end; "
                            "check its filter, split or skip_bad, or put that stage before the repeat",
                            self->most_dropped));
    if (row->status != ELEMENT_MADE)
        return GO_ON;
    count_shortfalls(self, row, 1);
    if (!self->gathered)
        self->ticket = row->plan.ticket;
    if (!self->batching.batch_size)
        return outcome(block_view(self->block, index, &self->element) &&
                       deliver(self, &self->block->origins[index], 1));
    if (!gather(self, index))
        return STOPPED;
    self->productive_epoch = row->after.epoch;
    return self->gathered == self->batching.batch_size ? outcome(deliver_gathered(self)) : GO_ON;
}

static progress leave_block(collector *self)
{
    const block *rows = self->block;
    if (self->has_batch_due && !rows->failure)
        return outcome(self->gathered ? deliver_gathered(self) : deliver(self, NULL, 0));
    self->block = NULL;
    if (rows->failure)
        return outcome(error_adopt(self->element.error, rows->failure));
    if (is_unproductive(self, rows->end.epoch))
        return give_up(self);
    self->skipped += rows->skipped_at_end;
    if (!rows->ends_run)
        return GO_ON;
    progress result = end_run(self);
    self->after = rows->end;
    return result;
}

static progress enter_block(collector *self)
{
    self->block = self->has_ended ? NULL : prefetcher_next(self->prefetcher, self->element.error);
    self->row = 0;
    if (!self->block)
        return STOPPED;
    self->has_batch_due = self->block->is_assigned;
    if (!self->block->is_unmade)
        return is_a_batch(self, self->block) ? outcome(deliver_block(self)) : GO_ON;
    self->row = self->block->count;
    self->after = self->row ? self->block->rows[self->row - 1].after : self->after;
    return GO_ON;
}

bool collector_next(collector *self, error_state *error)
{
    element_reset(&self->element);
    element_reset(&self->parts);
    self->element.error = error;
    self->parts.error = error;
    self->gathered = 0;
    self->delivered = self->after;
    self->delivered_skipped = self->skipped;
    self->productive_epoch = self->after.epoch;
    self->unproductive_rows = 0;
    self->dropped_in_a_row = 0;
    progress state = GO_ON;
    while (state == GO_ON) {
        if (!self->block)
            state = enter_block(self);
        else
            state = self->row < self->block->count ? take_row(self) : leave_block(self);
    }
    if (state == STOPPED && !error->code)
        shortfalls_report(&self->shortfalls);
    return state == DELIVERED;
}
