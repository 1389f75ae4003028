/* Allocation: the one seam that all of it passes through, and arenas. */
#ifndef CORE_BASE_MEMORY_H
#define CORE_BASE_MEMORY_H

#include "core/base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Each sets MR_OUT_OF_MEMORY and returns NULL on failure, an overflow of count * size included. */
void *memory_allocate(error_state *error, size_t count, size_t size);             /* zeroed */
void *memory_resize(error_state *error, void *memory, size_t count, size_t size); /* keeps it on failure */
void *memory_allocate_aligned(error_state *error, size_t count, size_t size); /* for vectors; not zeroed */
void memory_free(void *memory);

/* Memory that is freed all at once. Start one as `arena scratch = {.error = error}`. */
typedef struct arena {
    error_state *error;
    struct arena_block *blocks;
    char *next;
    size_t left;
} arena;

void *arena_allocate(arena *memory, size_t count, size_t size); /* zeroed */
void *arena_copy(arena *memory, const void *items, size_t count, size_t size);
char *arena_string(arena *memory, const char *string); /* NULL stays NULL, without an error */
char *arena_format(arena *memory, const char *format, ...) PRINTF_LIKE(2);
void arena_free(arena *memory);

/* A list that grows in an arena: `LIST(int) numbers = {0}; LIST_PUSH(memory, &numbers, 7);`
 * LIST_PUSH returns false if memory ran out. */
#define LIST(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot be bracketed */ \
        size_t count, capacity; \
    }
#define LIST_PUSH(memory, list, ...) \
    (arena_reserve((memory), &(list)->items, &(list)->capacity, (list)->count + 1, sizeof *(list)->items) \
         ? ((list)->items[(list)->count] = (__VA_ARGS__), (list)->count++, true) \
         : false)

/* Grows the array whose pointer is at `items_address` to hold at least `count` items. */
bool arena_reserve(arena *memory, void *items_address, size_t *capacity, size_t count, size_t size);

#endif
