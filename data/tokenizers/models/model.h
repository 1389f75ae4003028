/* A tokenizer's model: its vocabulary, and the rule by which a word becomes tokens. */
#ifndef DATA_TOKENIZERS_MODELS_MODEL_H
#define DATA_TOKENIZERS_MODELS_MODEL_H

#include "data/tokenizers/base/fields.h"
#include "data/tokenizers/base/trie.h"
#include "data/tokenizers/base/vocabulary.h"

/* One thread's ids so far, and the room in which its model works. */
typedef struct token_output {
    arena *memory;
    token_list ids;
    size_t enough; /* a model may stop within a word once there are this many */
    text spelling;
    void *room;
    size_t room_size;
} token_output;

typedef struct token_model token_model;

typedef struct token_model_kind {
    const char *name;
    bool (*read)(arena *memory, const json_t *part, token_model *self);
    bool (*encode)(const token_model *self, text_span word, token_output *out); /* the word is not empty */
} token_model_kind;

struct token_model {
    const token_model_kind *kind;
    token_vocabulary vocabulary;
    size_t size;         /* where the ids of added tokens start */
    text_span unknown;   /* empty if there is no token for what is unknown */
    int32_t unknown_id;  /* -1 if it is not in the vocabulary either */
    int32_t *byte_ids;   /* of <0x00> to <0xFF>, or -1; NULL unless it falls back on bytes */
    pair_table pairs;    /* merges, or a trie */
    const void *details; /* the kind's own */
};

extern const token_model_kind bpe_kind, unigram_kind, word_piece_kind;

/* Free it after a failure too. */
bool token_model_read(arena *memory, const json_t *part, token_model *self);
void token_model_free(token_model *self);

/* For the kinds. This reads a "vocab" that maps tokens to ids, and "unk_token". */
bool token_model_read_vocabulary(arena *memory, const json_t *part, token_model *self);
bool token_model_read_byte_ids(arena *memory, const json_t *part, token_model *self);
bool token_model_has_bytes(const token_model *self, text_span bytes);

/* Fails if the model has no token for what is unknown. */
bool token_model_check_unknown(const token_model *self, token_output *out);

static inline bool token_output_add(token_output *out, int32_t id)
{
    if (out->ids.count == out->ids.capacity)
        return LIST_PUSH(out->memory, &out->ids, id);
    out->ids.items[out->ids.count++] = id;
    return true;
}

/* Room for the model, which keeps what it held. NULL if memory ran out. */
static inline void *token_output_room(token_output *out, size_t size)
{
    bool fits = size <= out->room_size || arena_reserve(out->memory, &out->room, &out->room_size, size, 1);
    return fits ? out->room : NULL;
}

#endif
