/* Refuses the library's large allocations, since a huge size can be a sound one. The linker sends them here.
 */
#include <errno.h>
#include <stddef.h>

enum {
    LARGEST_ALLOCATION = 64 << 20
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__wrap_realloc(void *memory, size_t size);
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return count * size > LARGEST_ALLOCATION ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    return size > LARGEST_ALLOCATION ? NULL : __real_realloc(memory, size);
}

void *__wrap_malloc(size_t size)
{
    return size > LARGEST_ALLOCATION ? NULL : __real_malloc(size);
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    return size > LARGEST_ALLOCATION ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */
