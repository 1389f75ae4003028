/* Shuffling: a keyed permutation of the slots where any can be reached, and else a buffer of plans. */
#include "core/base/integers.h"
#include "core/base/threads/processor.h"
#include "data/engine/reader.h"

#include <string.h>

enum {
    USUAL_BUFFER_SIZE = 10000,
    USUAL_BUFFER_BYTES = 128 << 20,
    FEISTEL_ROUNDS = 6,
    SMALL_SIZE = 64,
    RUN_SLOTS = 128,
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

/* A Feistel network on the bits that hold `size`. */
static inline __attribute__((always_inline)) void encipher_all(uint64_t key, int64_t size, uint64_t *values,
                                                               int count)
{
    int bits = 64 - __builtin_clzll((uint64_t)size - 1);
    int low_bits = bits / 2;
    uint64_t low_mask = ((uint64_t)1 << low_bits) - 1;
    uint64_t high_mask = ((uint64_t)1 << (bits - low_bits)) - 1;
    for (uint64_t round = 0; round < FEISTEL_ROUNDS; round += 2) {
        for (int i = 0; i < count; i++) {
            uint64_t low = values[i] & low_mask;
            uint64_t high = ((values[i] >> low_bits) + random_mix(key + round, low)) & high_mask;
            values[i] = high << low_bits | ((low + random_mix(key + round + 1, high)) & low_mask);
        }
    }
}

#ifdef __x86_64__
/* The first instruction set that multiplies vectors of 64-bit numbers. */
__attribute__((target("avx512dq"))) static void encipher_avx512(uint64_t key, int64_t size, uint64_t *values,
                                                                int count)
{
    encipher_all(key, size, values, count);
}
#endif

static void encipher(uint64_t key, int64_t size, uint64_t *values, int count)
{
#ifdef __x86_64__
    if (processor_offers(PROCESSOR_AVX512_DQ)) {
        encipher_avx512(key, size, values, count);
        return;
    }
#endif
    encipher_all(key, size, values, count);
}

/* Permutes up to RUN_SLOTS slots from `first` on, by enciphering each until it is in range. Many are much
 * cheaper together, since none waits for another and no branch depends on them. */
static void permute_run(uint64_t key, int64_t size, int64_t first, int count, int64_t *slots)
{
    uint64_t values[RUN_SLOTS];
    int places[RUN_SLOTS];
    for (int i = 0; i < count; i++) {
        values[i] = (uint64_t)(first + i);
        places[i] = i;
        slots[i] = size <= SMALL_SIZE ? permute_small(key, size, first + i) : 0;
    }
    for (int left = 0; size > SMALL_SIZE && count; count = left, left = 0) {
        encipher(key, size, values, count);
        for (int i = 0; i < count; i++) {
            slots[places[i]] = (int64_t)values[i];
            places[left] = places[i];
            values[left] = values[i];
            left += values[i] >= (uint64_t)size;
        }
    }
}

static int64_t permute(uint64_t key, int64_t size, int64_t slot)
{
    permute_run(key, size, slot, 1, &slot);
    return slot;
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

/* The consecutive slots that were permuted last. */
typedef struct permuted_run {
    int64_t epoch, first;
    int count;
    int64_t slots[RUN_SLOTS];
} permuted_run;

static bool fetch_permuted(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const traits *is = &self->inputs[0]->dataset->is;
    permuted_run *run = self->state;
    if (epoch != run->epoch || slot < run->first || slot >= run->first + run->count) {
        uint64_t key = random_mix(self->key, (uint64_t)epoch);
        bool is_in_order = slot == run->first + run->count && !is->chunk_rows;
        run->count = is_in_order ? (int)smaller(is->size - slot, RUN_SLOTS) : 1;
        run->epoch = epoch;
        run->first = slot;
        if (is->chunk_rows)
            *run->slots = permute_by_chunks(key, is->size, is->chunk_rows, slot);
        else
            permute_run(key, is->size, slot, run->count, run->slots);
    }
    return reader_fetch(self->inputs[0], epoch, run->slots[slot - run->first], out);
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

static const dataset_kind permutation_kind = {
    .name = "shuffle",
    .fetch = fetch_permuted,
    .state_size = sizeof(permuted_run),
};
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
