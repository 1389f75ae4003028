/* A list of names, such as classes or words, in which one is found quickly. */
#include "data/engine/names.h"

#include "data/engine/dataset.h"

#include <stdlib.h>
#include <string.h>

/* The bucket that holds a name, or the empty one where it belongs. */
static uint32_t *bucket_of(const name_index *index, const char *name, size_t length)
{
    for (uint64_t probe = hash_bytes(0, name, length);; probe++) {
        uint32_t *bucket = &index->buckets[probe & (index->bucket_count - 1)];
        const char *held = *bucket ? index->names.items[*bucket - 1] : NULL;
        if (!held || (strnlen(held, length + 1) == length && memcmp(held, name, length) == 0))
            return bucket;
    }
}

static void enter(name_index *index, size_t first)
{
    for (size_t i = first; i < index->names.count; i++) {
        uint32_t *bucket = bucket_of(index, index->names.items[i], strlen(index->names.items[i]));
        *bucket = *bucket ? *bucket : (uint32_t)i + 1;
    }
}

int64_t name_index_find(const name_index *index, const char *name, size_t length)
{
    return index->buckets ? (int64_t)*bucket_of(index, name, length) - 1 : -1;
}

bool name_index_append(name_index *index, const char *name, size_t length)
{
    if (index->names.count >= INT32_MAX)
        return FAIL(index->memory->error, MR_UNSUPPORTED, "there are more than %d different names",
                    INT32_MAX);
    if (2 * index->names.count >= index->bucket_count) {
        size_t count = index->bucket_count ? 4 * index->bucket_count : 16;
        uint32_t *buckets = arena_allocate(index->memory, count, sizeof *buckets);
        if (!buckets)
            return false;
        index->buckets = buckets;
        index->bucket_count = count;
        enter(index, 0);
    }
    char *copy = arena_allocate(index->memory, length + 1, 1);
    if (!copy || !LIST_PUSH(index->memory, &index->names, memcpy(copy, name, length)))
        return false;
    enter(index, index->names.count - 1);
    return true;
}

int64_t name_index_add(name_index *index, const char *name, size_t length)
{
    int64_t place = name_index_find(index, name, length);
    return place < 0 && name_index_append(index, name, length) ? (int64_t)index->names.count - 1 : place;
}

int names_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void name_index_sort(name_index *index)
{
    if (!index->names.count)
        return;
    qsort(index->names.items, index->names.count, sizeof *index->names.items, names_compare);
    memset(index->buckets, 0, index->bucket_count * sizeof *index->buckets);
    enter(index, 0);
}
