/* Finds the tokens that a text starts with. */
#ifndef DATA_TOKENIZERS_BASE_TRIE_H
#define DATA_TOKENIZERS_BASE_TRIE_H

#include "data/tokenizers/base/pair_table.h"
#include "data/tokenizers/base/span.h"

/* An edge leads from a node and a byte to the node `number`, where the token `id` ends (-1: none). */
typedef pair_table trie;

static inline bool trie_add(error_state *error, trie *self, text_span token, int32_t id)
{
    pair_entry *edge = NULL;
    for (size_t i = 0; i < token.length; i++) {
        edge = pair_table_add(error, self, edge ? edge->number : 0, (uint8_t)token.bytes[i]);
        if (!edge)
            return false;
        if (!edge->number)
            *edge = (pair_entry){edge->key, .number = (int32_t)self->count, .id = -1};
    }
    if (edge)
        edge->id = id;
    return true;
}

/* Start one as {0}. */
typedef struct trie_walk {
    int32_t node, id;
    size_t length;
} trie_walk;

/* Moves on to the next longer token that the text starts with, if there is one. */
static inline bool trie_next(const trie *self, text_span source, trie_walk *walk)
{
    int32_t node = walk->node;
    for (size_t i = walk->length; i < source.length; i++) {
        const pair_entry *edge = pair_table_find(self, node, (uint8_t)source.bytes[i]);
        if (!edge)
            return false;
        node = edge->number;
        if (edge->id >= 0) {
            *walk = (trie_walk){node, edge->id, i + 1};
            return true;
        }
    }
    return false;
}

#endif
