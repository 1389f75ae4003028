/* Tokens and their ids, found either way. */
#ifndef DATA_TOKENIZERS_BASE_VOCABULARY_H
#define DATA_TOKENIZERS_BASE_VOCABULARY_H

#include "data/tokenizers/base/span.h"

typedef struct vocabulary_entry {
    const char *bytes; /* NULL where the place is free */
    uint32_t length;
    int32_t id;
} vocabulary_entry;

/* Start one as {0}. */
typedef struct token_vocabulary {
    vocabulary_entry *entries; /* a hash table */
    size_t count, capacity;
    LIST(text_span) tokens; /* by id, with NULL bytes in the gaps */
    size_t longest;         /* in bytes */
} token_vocabulary;

bool token_vocabulary_reserve(arena *memory, token_vocabulary *self, size_t count);

/* Copies the token. One that is there already takes the new id. */
bool token_vocabulary_add(arena *memory, token_vocabulary *self, text_span token, int32_t id);

/* -1 if it is not there. */
int32_t token_vocabulary_find(const token_vocabulary *self, text_span token);

/* Has NULL bytes if no token has the id. */
static inline text_span token_vocabulary_at(const token_vocabulary *self, int32_t id)
{
    return (size_t)id < self->tokens.count ? self->tokens.items[id] : (text_span){0};
}

#endif
