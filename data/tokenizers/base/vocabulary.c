/* Tokens and their ids, found either way. */
#include "data/tokenizers/base/vocabulary.h"

#include "data/tokenizers/base/fields.h"

#include <xxhash.h>

static text_span token_of(const vocabulary_entry *entry)
{
    return (text_span){entry->bytes, entry->length};
}

static vocabulary_entry *place_of(const token_vocabulary *self, text_span token)
{
    size_t mask = self->capacity - 1, place = XXH3_64bits(token.bytes, token.length) & mask;
    while (self->entries[place].bytes && !span_equal(token_of(&self->entries[place]), token))
        place = (place + 1) & mask;
    return &self->entries[place];
}

bool token_vocabulary_reserve(arena *memory, token_vocabulary *self, size_t count)
{
    if (count + count / 2 < self->capacity)
        return true;
    token_vocabulary grown = *self;
    for (grown.capacity = 16; count + count / 2 >= grown.capacity;)
        grown.capacity *= 2;
    grown.entries = arena_allocate(memory, grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < self->capacity; i++)
        if (self->entries[i].bytes)
            *place_of(&grown, token_of(&self->entries[i])) = self->entries[i];
    *self = grown;
    return arena_reserve(memory, &self->tokens.items, &self->tokens.capacity, count, sizeof(text_span));
}

bool token_vocabulary_add(arena *memory, token_vocabulary *self, text_span token, int32_t id)
{
    if (token.length > LONGEST_FIELD)
        return DAMAGED(memory, "token %d has more than %d bytes", id, LONGEST_FIELD);
    if (id >= MOST_TOKEN_IDS)
        return DAMAGED(memory, "there are more than %d tokens", MOST_TOKEN_IDS);
    size_t ids = (size_t)id + 1;
    token.bytes = arena_copy(memory, token.bytes, token.length, 1);
    if (!token.bytes || !token_vocabulary_reserve(memory, self, self->count + 1) ||
        !arena_reserve(memory, &self->tokens.items, &self->tokens.capacity, ids, sizeof token))
        return false;
    vocabulary_entry *entry = place_of(self, token);
    self->count += !entry->bytes;
    *entry = (vocabulary_entry){token.bytes, (uint32_t)token.length, id};
    self->tokens.items[id] = token;
    self->tokens.count = ids > self->tokens.count ? ids : self->tokens.count;
    self->longest = token.length > self->longest ? token.length : self->longest;
    return true;
}

int32_t token_vocabulary_find(const token_vocabulary *self, text_span token)
{
    const vocabulary_entry *entry =
        self->count && token.length <= self->longest ? place_of(self, token) : NULL;
    return entry && entry->bytes ? entry->id : -1;
}
