/* Memory that is handed out piecemeal and taken back all at once, to be used again without allocating. */
#include "data/engine/scratch.h"

#include "core/base/poison.h"

#include <stdalign.h>
#include <string.h>

enum {
    ALIGNMENT = alignof(max_align_t),
    SMALLEST_BLOCK = 512,
    LARGEST_KEPT = 256 << 20, /* one giant example must not set the footprint for good */
};

typedef struct scratch_block {
    struct scratch_block *older;
    size_t size;
    alignas(ALIGNMENT) char bytes[];
} scratch_block;

static bool add_block(error_state *error, scratch *memory, size_t bytes)
{
    /* Room for all that was taken so far, so that the next round fits in one block. */
    size_t size = memory->taken + memory->taken / 4 + bytes + bytes / 4 + SMALLEST_BLOCK;
    scratch_block *block = memory_resize(error, NULL, 1, sizeof *block + size);
    if (!block)
        return false;
    block->older = memory->newest;
    block->size = size;
    POISON(block->bytes, size);
    memory->newest = block;
    memory->used = 0;
    return true;
}

void *scratch_take(error_state *error, scratch *memory, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        error_set(error, MR_OUT_OF_MEMORY, "out of memory: %zu items of %zu bytes were needed", count, size);
        return NULL;
    }
    bytes = (bytes + POISON_GAP + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if ((!memory->newest || bytes > memory->newest->size - memory->used) && !add_block(error, memory, bytes))
        return NULL;
    void *piece = memory->newest->bytes + memory->used;
    UNPOISON(piece, count * size);
    memory->used += bytes;
    memory->taken += bytes;
    return piece;
}

void *scratch_copy(error_state *error, scratch *memory, const void *bytes, size_t size)
{
    void *copy = scratch_take(error, memory, size, 1);
    if (copy && size)
        memcpy(copy, bytes, size);
    return copy;
}

void scratch_rewind(scratch *memory, scratch earlier)
{
    /* After a new block the count stays, so that any next block is larger and repeating this settles down. */
    scratch kept = memory->newest == earlier.newest ? earlier : (scratch){memory->newest, 0, memory->taken};
    if (memory->newest)
        POISON(memory->newest->bytes + kept.used, memory->used - kept.used);
    *memory = kept;
}

static void free_blocks(scratch_block **first)
{
    while (*first) {
        scratch_block *block = *first;
        *first = block->older;
        memory_free(block);
    }
}

void scratch_reset(scratch *memory)
{
    if (memory->newest)
        free_blocks(memory->newest->size > LARGEST_KEPT ? &memory->newest : &memory->newest->older);
    if (memory->newest)
        POISON(memory->newest->bytes, memory->used);
    memory->used = 0;
    memory->taken = 0;
}

void scratch_free(scratch *memory)
{
    free_blocks(&memory->newest);
    *memory = (scratch){0};
}
