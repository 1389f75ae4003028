/* A hash table from two numbers to two numbers, for merges and for the edges of a trie. */
#ifndef DATA_TOKENIZERS_BASE_PAIR_TABLE_H
#define DATA_TOKENIZERS_BASE_PAIR_TABLE_H

#include "core/base/memory.h"

#include <stdint.h>

typedef struct pair_entry {
    uint64_t key; /* 0 where the place is free */
    int32_t number, id;
} pair_entry;

/* Start one as {0}. */
typedef struct pair_table {
    pair_entry *entries;
    size_t count, capacity;
} pair_table;

static inline uint64_t pair_key(int32_t first, int32_t second)
{
    return ((uint64_t)first << 32 | (uint32_t)second) + 1;
}

/* The key's entry, or the free one where it belongs. */
static inline pair_entry *pair_table_place(const pair_table *self, uint64_t key)
{
    size_t mask = self->capacity - 1;
    size_t place = (key ^ key >> 29) * 0x9E3779B97F4A7C15u >> 32 & mask;
    while (self->entries[place].key && self->entries[place].key != key)
        place = (place + 1) & mask;
    return &self->entries[place];
}

/* NULL if the pair is not there. Neither number is negative. */
static inline const pair_entry *pair_table_find(const pair_table *self, int32_t first, int32_t second)
{
    const pair_entry *entry = self->count ? pair_table_place(self, pair_key(first, second)) : NULL;
    return entry && entry->key ? entry : NULL;
}

/* The pair's entry, whose numbers are 0 if it is new. It lasts until the next is added. */
pair_entry *pair_table_add(error_state *error, pair_table *self, int32_t first, int32_t second);
bool pair_table_reserve(error_state *error, pair_table *self, size_t count);
void pair_table_free(pair_table *self);

#endif
