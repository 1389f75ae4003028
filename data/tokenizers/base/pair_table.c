/* A hash table from two numbers to two numbers. */
#include "data/tokenizers/base/pair_table.h"

bool pair_table_reserve(error_state *error, pair_table *self, size_t count)
{
    if (count + count / 2 < self->capacity)
        return true;
    pair_table grown = {.count = self->count, .capacity = 16};
    while (count + count / 2 >= grown.capacity)
        grown.capacity *= 2;
    grown.entries = memory_allocate(error, grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < self->capacity; i++)
        if (self->entries[i].key)
            *pair_table_place(&grown, self->entries[i].key) = self->entries[i];
    pair_table_free(self);
    *self = grown;
    return true;
}

pair_entry *pair_table_add(error_state *error, pair_table *self, int32_t first, int32_t second)
{
    if (!pair_table_reserve(error, self, self->count + 1))
        return NULL;
    pair_entry *entry = pair_table_place(self, pair_key(first, second));
    self->count += !entry->key;
    entry->key = pair_key(first, second);
    return entry;
}

void pair_table_free(pair_table *self)
{
    memory_free(self->entries);
    *self = (pair_table){0};
}
