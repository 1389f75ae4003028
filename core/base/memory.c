/* Allocation: the one seam that all of it passes through, and arenas. */
#include "core/base/memory.h"

#include "core/base/cache_line.h"
#include "core/base/poison.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    SMALLEST_BLOCK = 1 << 10,
};

/* Of an arena. Tests set it to 0, so that each allocation from an arena can fail. */
#ifndef LARGEST_BLOCK
#define LARGEST_BLOCK (1 << 18)
#endif

typedef struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) char bytes[];
} arena_block;

/* Never 0, so that NULL always means failure. */
static bool count_bytes(error_state *error, size_t count, size_t size, size_t *bytes)
{
    if (__builtin_mul_overflow(count, size, bytes) || *bytes > (size_t)1 << 46)
        return FAIL(error, MR_OUT_OF_MEMORY, "out of memory: %zu items of %zu bytes were needed", count,
                    size);
    *bytes += *bytes == 0;
    return true;
}

static void *checked(error_state *error, void *memory, size_t bytes)
{
    if (!memory)
        error_set(error, MR_OUT_OF_MEMORY, "out of memory: %zu more bytes were needed", bytes);
    return memory;
}

void *memory_allocate(error_state *error, size_t count, size_t size)
{
    size_t bytes;
    return count_bytes(error, count, size, &bytes) ? checked(error, calloc(1, bytes), bytes) : NULL;
}

void *memory_resize(error_state *error, void *memory, size_t count, size_t size)
{
    size_t bytes;
    return count_bytes(error, count, size, &bytes) ? checked(error, realloc(memory, bytes), bytes) : NULL;
}

void *memory_allocate_aligned(error_state *error, size_t count, size_t size)
{
    size_t bytes;
    if (!count_bytes(error, count, size, &bytes))
        return NULL;
    bool huge = bytes >= 2 * (size_t)HUGE_PAGE;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE_BYTES, bytes) != 0)
        return checked(error, NULL, bytes);
    if (huge)
        madvise(memory, bytes, MADV_HUGEPAGE); /* only a hint */
    return memory;
}

void memory_free(void *memory)
{
    free(memory);
}

static bool add_block(arena *memory, size_t least)
{
    size_t size = memory->blocks ? 2 * memory->blocks->size : SMALLEST_BLOCK;
    size = size > LARGEST_BLOCK ? LARGEST_BLOCK : size;
    size = size > least ? size : least;
    arena_block *block = memory_allocate(memory->error, 1, sizeof *block + size);
    if (!block)
        return false;
    block->older = memory->blocks;
    block->size = size;
    POISON(block->bytes, size);
    memory->blocks = block;
    memory->next = block->bytes;
    memory->left = size;
    return true;
}

void *arena_allocate(arena *memory, size_t count, size_t size)
{
    size_t bytes;
    if (!count_bytes(memory->error, count, size, &bytes))
        return NULL;
    bytes = (bytes + POISON_GAP + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (bytes > memory->left && !add_block(memory, bytes))
        return NULL;
    void *result = memory->next;
    UNPOISON(result, count * size);
    memory->next += bytes;
    memory->left -= bytes;
    return result;
}

void *arena_copy(arena *memory, const void *items, size_t count, size_t size)
{
    void *copy = arena_allocate(memory, count, size);
    if (copy && count)
        memcpy(copy, items, count * size);
    return copy;
}

char *arena_string(arena *memory, const char *string)
{
    return string ? arena_copy(memory, string, strlen(string) + 1, 1) : NULL;
}

char *arena_format(arena *memory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *result = arena_allocate(memory, size, 1);
    if (!result)
        return NULL;
    va_start(arguments, format);
    vsnprintf(result, size, format, arguments);
    va_end(arguments);
    return result;
}

bool arena_reserve(arena *memory, void *items_address, size_t *capacity, size_t count, size_t size)
{
    if (count <= *capacity)
        return true;
    size_t larger = count > 2 * *capacity + 4 ? count : 2 * *capacity + 4;
    void *grown = arena_allocate(memory, larger, size);
    if (!grown)
        return false;
    void *items;
    memcpy(&items, items_address, sizeof items);
    if (items)
        memcpy(grown, items, *capacity * size);
    memcpy(items_address, &grown, sizeof grown);
    *capacity = larger;
    return true;
}

void arena_free(arena *memory)
{
    while (memory->blocks) {
        arena_block *block = memory->blocks;
        memory->blocks = block->older;
        memory_free(block);
    }
    *memory = (arena){.error = memory->error};
}
