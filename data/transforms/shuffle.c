/* Shuffling: a keyed permutation of the slots where any can be reached, and else a buffer of plans. */
#include "data/engine/reader.h"

#include <string.h>

enum {
    USUAL_BUFFER_SIZE = 10000,
    USUAL_BUFFER_BYTES = 128 << 20,
    FEISTEL_ROUNDS = 6,
    SMALL_SIZE = 64,
};

/* Fisher and Yates's shuffle, for sizes at which a Feistel network favours some orders. */
static int64_t permute_small(uint64_t key, int64_t size, int64_t slot)
{
    for (int64_t last = 1; last < size; last++) {
        int64_t other = (int64_t)((random_mix(key, (uint64_t)last) >> 32) * (uint64_t)(last + 1) >> 32);
        slot = slot == last ? other : slot == other ? last : slot;
    }
    return slot;
}

/* A Feistel network on the bits that hold `size`, applied again until its result is in range. */
static int64_t permute(uint64_t key, int64_t size, int64_t slot)
{
    if (size <= SMALL_SIZE)
        return permute_small(key, size, slot);
    int bits = 64 - __builtin_clzll((uint64_t)size - 1);
    int low_bits = bits / 2;
    uint64_t low_mask = ((uint64_t)1 << low_bits) - 1;
    uint64_t high_mask = ((uint64_t)1 << (bits - low_bits)) - 1;
    uint64_t value = (uint64_t)slot;
    do {
        uint64_t low = value & low_mask;
        uint64_t high = value >> low_bits;
        for (uint64_t round = 0; round < FEISTEL_ROUNDS; round += 2) {
            high = (high + random_mix(key + round, low)) & high_mask;
            low = (low + random_mix(key + round + 1, high)) & low_mask;
        }
        value = high << low_bits | low;
    } while (value >= (uint64_t)size);
    return (int64_t)value;
}

/* Permutes the whole chunks, and then the rows within each group of them. A short chunk stays last. */
static int64_t permute_by_chunks(uint64_t key, int64_t size, int64_t chunk_rows, int64_t slot)
{
    int64_t group_rows = chunk_rows * SHUFFLED_CHUNKS;
    int64_t start = slot - slot % group_rows;
    int64_t rows = size - start < group_rows ? size - start : group_rows;
    int64_t row = start + permute(random_mix(key, (uint64_t)start), rows, slot - start);
    int64_t chunk = row / chunk_rows;
    int64_t whole_chunks = size / chunk_rows;
    return chunk < whole_chunks ? permute(key, whole_chunks, chunk) * chunk_rows + row % chunk_rows : row;
}

static bool fetch_permuted(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const traits *is = &self->inputs[0]->dataset->is;
    uint64_t key = random_mix(self->key, (uint64_t)epoch);
    slot = is->chunk_rows ? permute_by_chunks(key, is->size, is->chunk_rows, slot)
                          : permute(key, is->size, slot);
    return reader_fetch(self->inputs[0], epoch, slot, out);
}

typedef struct buffer {
    element_plan *plans;
    int64_t count, capacity;
    size_t bytes;
    int64_t fetched; /* from the input, in this epoch */
    int64_t skipped; /* before the plans that were fetched since the last one left */
    bool is_draining;
} buffer;

static bool make_room(error_state *error, buffer *held)
{
    if (held->count < held->capacity)
        return true;
    int64_t capacity = 2 * held->capacity + 16;
    element_plan *plans = memory_resize(error, held->plans, (size_t)capacity, sizeof *plans);
    if (!plans)
        return false;
    memset(plans + held->capacity, 0, (size_t)(capacity - held->capacity) * sizeof *plans);
    held->plans = plans;
    held->capacity = capacity;
    return true;
}

static bool has_room(const reader *self)
{
    const buffer *held = self->state;
    int64_t wanted = *(const int64_t *)self->dataset->settings;
    return wanted ? held->count < wanted
                  : held->count < USUAL_BUFFER_SIZE && held->bytes < USUAL_BUFFER_BYTES;
}

/* Leaves out what the payload's memory happens to cost, which must not decide the order. */
static size_t payload_bytes(const element_plan *held)
{
    size_t bytes = 0;
    for (int i = 0; i < held->payload.count; i++)
        bytes += array_bytes(&held->payload.arrays[i]);
    return bytes;
}

static bool fill_buffer(reader *self)
{
    buffer *held = self->state;
    while (!held->is_draining && has_room(self)) {
        if (!make_room(self->how.error, held))
            return false;
        element_plan *fresh = &held->plans[held->count];
        element_plan_reset(fresh);
        held->is_draining = !reader_fetch(self->inputs[0], self->epoch, held->fetched++, fresh);
        held->skipped += fresh->skipped;
        held->bytes += held->is_draining ? 0 : payload_bytes(fresh);
        held->count += !held->is_draining;
    }
    return !reader_failed(self);
}

static bool next_buffered(reader *self, element_plan *out)
{
    buffer *held = self->state;
    if (self->position == 0)
        *held = (buffer){.plans = held->plans, .capacity = held->capacity};
    bool has_plan = fill_buffer(self) && held->count;
    if (has_plan) {
        random_stream draw = {random_mix(self->key, (uint64_t)self->epoch), (uint64_t)self->position};
        element_plan *chosen = &held->plans[random_below(&draw, (uint64_t)held->count)];
        element_plan *last = &held->plans[--held->count];
        element_plan leaving = *chosen;
        *chosen = *last;
        *last = *out;
        leaving.next = out->next; /* a borrowed plan stays in its owner's list */
        *out = leaving;
        held->bytes -= payload_bytes(out);
    }
    out->skipped = held->skipped;
    held->skipped = 0;
    return has_plan;
}

static void free_buffer(reader *self)
{
    buffer *held = self->state;
    for (int64_t i = 0; i < held->capacity; i++)
        element_plan_free(&held->plans[i]);
    memory_free(held->plans);
}

static const dataset_kind permutation_kind = {.name = "shuffle", .fetch = fetch_permuted};
static const dataset_kind buffer_kind = {
    .name = "shuffle",
    .next = next_buffered,
    .state_size = sizeof(buffer),
    .close = free_buffer,
};

mr_dataset *mr_dataset_shuffle_ex(const mr_dataset_shuffle_options *options)
{
    mr_dataset_shuffle_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.buffer_size < 0)
        return dataset_refuse(given.dataset, "a shuffle's buffer_size cannot be %" PRId64, given.buffer_size);
    bool needs_buffer = given.dataset->is.is_stream || given.dataset->is.size < 0;
    mr_dataset *self = transform_new(given.dataset, needs_buffer ? &buffer_kind : &permutation_kind,
                                     &given.buffer_size, sizeof given.buffer_size);
    if (!self)
        return NULL;
    dataset_randomize(self, given.seed);
    dataset_note(self, "%" PRId64 " %" PRId64, needs_buffer ? given.buffer_size : -1, self->is.chunk_rows);
    self->is.is_stream = needs_buffer || self->is.chunk_rows;
    self->is.is_shuffled = true;
    return dataset_finish(self);
}
