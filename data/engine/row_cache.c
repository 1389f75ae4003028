/* Caches of rows: short examples that stay in a file are read many at a time, in the file's order. */
#include "data/engine/row_cache.h"

#include "core/base/integers.h"
#include "data/engine/reader.h"

#include <string.h>

enum {
    PASSES = 16,             /* over a shuffled file in an epoch, */
    LEAST_BYTES = 8 << 20,   /* unless the copies would take less than this, */
    MOST_BYTES = 48 << 20,   /* or more than this */
    WIDEST_GAP = 4 << 10,    /* passing over so many bytes takes as long as reading one row alone */
    LONGEST_ROW = 512,       /* on average */
    MOST_ROWS = 1 << 27,     /* of a source, whose marks take a byte for every four */
    PIECE_BYTES = 128 << 10, /* read at once; it stays in a core's cache */
    LEAST_SLOTS = 4096,
    WORD_ROWS = 64,
    PREFETCH_STEP = 8, /* rows between the dependent loads that find a copy */
};

typedef struct mark_word {
    uint64_t bits;
    int64_t earlier; /* the marks in all words before it */
} mark_word;

struct row_cache {
    const mr_dataset *source;
    int64_t row_bytes; /* on average */
    bool is_listing;
    uint32_t *wanted; /* rows, in the order in which they will be fetched */
    int64_t wanted_count, served;
    mark_word *marks; /* a bit for each row that is wanted */
    int64_t lowest, highest;
    int64_t copied;    /* the first so many of the marked rows */
    uint32_t *offsets; /* of each copy, and of their end */
    char *copies;
    size_t capacity;
};

/* The part of some consecutive rows, as it was read. */
typedef struct piece {
    size_t offset;
    const char *bytes;
} piece;

static file_extent extent_of(const mr_dataset *source, int part, int64_t first, int64_t last)
{
    size_t start = source->kind->locate(source, part, first).offset;
    file_extent end = source->kind->locate(source, part, last);
    return (file_extent){start, end.offset + end.size - start};
}

/* The first marked row from `row` on, or one past the highest. */
static int64_t next_marked(const row_cache *self, int64_t row)
{
    for (; row <= self->highest; row = (row / WORD_ROWS + 1) * WORD_ROWS) {
        uint64_t bits = self->marks[row / WORD_ROWS].bits >> row % WORD_ROWS;
        if (bits)
            return row + __builtin_ctzll(bits);
    }
    return self->highest + 1;
}

static bool copy_row(row_cache *self, const piece *pieces, int64_t row)
{
    const mr_dataset *source = self->source;
    size_t end = self->offsets[self->copied];
    for (int part = 0; part < source->stored_parts; part++) {
        file_extent stored = source->kind->locate(source, part, row);
        if (stored.size > self->capacity - end)
            return false;
        memcpy(self->copies + end, pieces[part].bytes + (stored.offset - pieces[part].offset), stored.size);
        end += stored.size;
    }
    self->offsets[++self->copied] = (uint32_t)end;
    return true;
}

static bool copy_rows(row_cache *self, error_state *error, scratch *memory, int64_t first, int64_t last)
{
    const mr_dataset *source = self->source;
    piece *pieces = scratch_take(error, memory, (size_t)source->stored_parts, sizeof *pieces);
    for (int part = 0; pieces && part < source->stored_parts; part++) {
        file_extent stored = extent_of(source, part, first, last);
        char *bytes = scratch_take(error, memory, stored.size, 1);
        if (!bytes || (stored.size && !source->kind->read_stored(error, source, part, stored, bytes)))
            return false;
        pieces[part] = (piece){stored.offset, bytes};
    }
    for (int64_t row = first; pieces && row <= last; row = next_marked(self, row + 1))
        if (!copy_row(self, pieces, row))
            return false;
    return pieces != NULL;
}

static void mark_wanted_rows(row_cache *self)
{
    for (int64_t word = self->lowest / WORD_ROWS; word <= self->highest / WORD_ROWS; word++)
        self->marks[word].bits = 0;
    self->lowest = self->source->is.size;
    self->highest = 0;
    for (const uint32_t *row = self->wanted; row < self->wanted + self->wanted_count; row++) {
        self->marks[*row / WORD_ROWS].bits |= (uint64_t)1 << *row % WORD_ROWS;
        self->lowest = smaller(self->lowest, *row);
        self->highest = larger(self->highest, *row);
    }
    for (int64_t word = self->lowest / WORD_ROWS, earlier = 0; word <= self->highest / WORD_ROWS; word++) {
        self->marks[word].earlier = earlier;
        earlier += __builtin_popcountll(self->marks[word].bits);
    }
}

/* A failure only ends the copying: its row is read again in its turn, which is the place for the error. */
static void copy_wanted_rows(row_cache *self)
{
    self->is_listing = false;
    self->served = self->copied = 0;
    mark_wanted_rows(self);
    if ((self->highest - self->lowest) * self->row_bytes > self->wanted_count * WIDEST_GAP)
        return;
    error_state ignored = {0};
    scratch memory = {0};
    for (int64_t first = self->lowest, last; first <= self->highest; first = next_marked(self, last + 1)) {
        last = smaller(first + PIECE_BYTES / self->row_bytes, self->highest);
        if (!copy_rows(self, &ignored, &memory, first, last))
            break;
        scratch_reset(&memory);
    }
    scratch_free(&memory);
}

/* The number of a row's copy, or -1. */
static int64_t place_of(const row_cache *self, int64_t row)
{
    mark_word word = self->marks[row / WORD_ROWS];
    uint64_t bit = (uint64_t)1 << row % WORD_ROWS;
    int64_t place = word.earlier + __builtin_popcountll(word.bits & (bit - 1));
    return word.bits & bit && place < self->copied ? place : -1;
}

static void prefetch_coming_rows(row_cache *self)
{
    if (++self->served + 3 * PREFETCH_STEP >= self->wanted_count)
        return;
    const uint32_t *coming = self->wanted + self->served;
    __builtin_prefetch(&self->marks[coming[3 * PREFETCH_STEP] / WORD_ROWS]);
    __builtin_prefetch(&self->offsets[larger(place_of(self, coming[2 * PREFETCH_STEP]), 0)]);
    const char *copy = self->copies + self->offsets[larger(place_of(self, coming[PREFETCH_STEP]), 0)];
    __builtin_prefetch(copy);
    __builtin_prefetch(copy + smaller(self->row_bytes, self->copies + self->capacity - copy));
}

bool row_cache_serve(error_state *error, row_cache *self, element_plan *plan, invocation *load)
{
    if (self->is_listing) {
        self->wanted[self->wanted_count++] = (uint32_t)load->index;
        return true;
    }
    int64_t place = self->copied ? place_of(self, load->index) : -1;
    if (place < 0)
        return true;
    prefetch_coming_rows(self);
    load->stored_size = self->offsets[place + 1] - self->offsets[place];
    load->stored =
        scratch_copy(error, &plan->payload.memory, self->copies + self->offsets[place], load->stored_size);
    return load->stored != NULL;
}

void row_caches_restart(row_caches *self)
{
    self->countdown = LEAST_SLOTS;
}

void row_caches_advance(row_caches *self, reader *input, int64_t epoch, int64_t slot)
{
    if (!self->caches.count || --self->countdown > 0)
        return;
    for (size_t i = 0; i < self->caches.count; i++) {
        self->caches.items[i]->is_listing = true;
        self->caches.items[i]->wanted_count = 0;
    }
    for (self->countdown = 0; self->countdown < self->most_slots; self->countdown++) {
        element_plan_reset(&self->plan);
        if (!reader_fetch(input, epoch, slot + self->countdown, &self->plan))
            break;
    }
    error_clear(input->how.error); /* it comes again, at its own slot */
    for (size_t i = 0; i < self->caches.count; i++)
        copy_wanted_rows(self->caches.items[i]);
}

/* Whether fetching a slot leaves no trace. */
static bool is_arithmetic(const reader *self)
{
    const mr_dataset *dataset = self->dataset;
    bool is = !dataset->kind->next && (self->inputs || dataset_is_source(dataset));
    for (size_t i = 0; is && self->inputs && i < dataset->inputs.count; i++)
        is = is_arithmetic(self->inputs[i]);
    return is;
}

static bool add_caches(row_caches *self, reader *from)
{
    const mr_dataset *dataset = from->dataset;
    for (size_t i = 0; from->inputs && i < dataset->inputs.count; i++)
        if (!add_caches(self, from->inputs[i]))
            return false;
    int64_t rows = dataset->is.size;
    size_t bytes = 0;
    for (int part = 0; part < dataset->stored_parts; part++)
        bytes += extent_of(dataset, part, 0, rows - 1).size;
    if (!bytes || rows > MOST_ROWS || bytes > (size_t)rows * LONGEST_ROW)
        return true;
    row_cache fresh = {.source = dataset, .row_bytes = divide_up((int64_t)bytes, rows)};
    from->cache = arena_copy(from->how.memory, &fresh, 1, sizeof fresh);
    return from->cache && LIST_PUSH(from->how.memory, &self->caches, from->cache);
}

static int64_t choose_most_slots(const row_caches *self, bool is_shuffled)
{
    int64_t slot_bytes = 0, bytes = 0;
    for (size_t i = 0; i < self->caches.count; i++) {
        const row_cache *each = self->caches.items[i];
        slot_bytes += each->row_bytes + (int64_t)(sizeof *each->wanted + sizeof *each->offsets);
        bytes += each->row_bytes * each->source->is.size;
    }
    int64_t room = smaller(larger(bytes / PASSES, LEAST_BYTES), MOST_BYTES);
    return is_shuffled && slot_bytes ? room / slot_bytes + 1 : LEAST_SLOTS;
}

bool row_caches_open(row_caches *self, reader *input)
{
    error_state *error = input->how.memory->error;
    if (is_arithmetic(input) && !add_caches(self, input))
        return false;
    self->most_slots = choose_most_slots(self, input->dataset->is.is_shuffled);
    for (size_t i = 0; i < self->caches.count; i++) {
        row_cache *each = self->caches.items[i];
        each->capacity = (size_t)(self->most_slots * each->row_bytes / 8 * 9);
        each->copies = memory_allocate_aligned(error, each->capacity, 1);
        each->wanted = memory_allocate(error, (size_t)self->most_slots, sizeof *each->wanted);
        each->offsets = memory_allocate(error, (size_t)self->most_slots + 1, sizeof *each->offsets);
        each->marks =
            memory_allocate(error, (size_t)each->source->is.size / WORD_ROWS + 1, sizeof(mark_word));
    }
    return !error->code;
}

void row_caches_close(row_caches *self)
{
    for (size_t i = 0; i < self->caches.count; i++) {
        memory_free(self->caches.items[i]->copies);
        memory_free(self->caches.items[i]->wanted);
        memory_free(self->caches.items[i]->offsets);
        memory_free(self->caches.items[i]->marks);
    }
    element_plan_free(&self->plan);
}
