/* Names, such as those of classes, columns or words: comparing them, and finding one quickly in a list. */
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

/* Besides ASCII, the letters of Latin-1, Greek and Cyrillic. Returns the character, and moves past it. */
static int next_folded(const char **text)
{
    int character = (uint8_t) * (*text)++;
    if (character >> 5 == 6 && **text)
        character = 0x100 + ((character & 31) << 6 | (*(*text)++ & 63));
    int code = character - 0x100;
    bool is_capital = (character >= 'A' && character <= 'Z') || (code >= 0xc0 && code <= 0xde) ||
                      (code >= 0x391 && code <= 0x3a9) || (code >= 0x410 && code <= 0x42f);
    return is_capital ? character + 32 : character;
}

static bool is_gap(char character)
{
    return character == ' ' || character == '_' || character == '-';
}

bool names_match(const char *a, const char *b)
{
    a += *a == ' ' ? strspn(a, " ") : 0;
    b += *b == ' ' ? strspn(b, " ") : 0;
    while (*a && *b) {
        bool both_gaps = is_gap(*a) && is_gap(*b);
        if (next_folded(&a) != next_folded(&b) && !both_gaps)
            return false;
    }
    return !a[strspn(a, " ")] && !b[strspn(b, " ")];
}
