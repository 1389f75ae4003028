/* SentencePiece's table of replacements, which tokenizer.json calls Precompiled. */
#ifndef DATA_TOKENIZERS_STEPS_CHARACTER_MAP_H
#define DATA_TOKENIZERS_STEPS_CHARACTER_MAP_H

#include "data/tokenizers/base/span.h"

typedef struct character_map {
    const uint8_t *units; /* a double-array trie of 32-bit units, little-endian */
    size_t unit_count;
    text_span replacements; /* each ends with a NUL */
} character_map;

bool character_map_read(arena *memory, text_span base64, character_map *out);
void character_map_apply(const character_map *self, text_span source, text *out);

#endif
