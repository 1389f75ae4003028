/* Normalizers, pre-tokenizers and decoders, each read into a flat list of simple steps. */
#ifndef DATA_TOKENIZERS_STEPS_STEP_H
#define DATA_TOKENIZERS_STEPS_STEP_H

#include "data/tokenizers/base/fields.h"
#include "data/tokenizers/steps/character_map.h"
#include "data/tokenizers/unicode/pattern.h"

enum {
    MOST_STEPS = 24
};

typedef struct text_step text_step;
typedef LIST(text_span) span_list;

/* What one thread needs for one step. */
typedef struct step_state {
    text out;
    pattern_search search;
} step_state;

/* What a cut does with its matches. Parts that it does not join are pieces of their own. */
typedef struct cut_behavior {
    const char *name;
    bool removes;
    bool joins[2][2]; /* by whether a part matched, and whether the next did */
} cut_behavior;

/* It rewrites a text, cuts it, or decodes a list of tokens. Failures are left in the state's arena. */
struct text_step {
    /* Appends to the state's text. */
    void (*rewrite)(const text_step *self, text_span source, step_state *state);
    /* Changes the list in place. New texts go in the state's arena. */
    void (*decode)(const text_step *self, span_list *tokens, step_state *state);
    const cut_behavior *cut;

    unsigned traits; /* of the characters that a cut matches; 0 if it has a pattern */
    pattern pattern;
    bool inverts;
    text_span content;
    size_t left, right; /* how much to strip */
    unsigned form;
    character_map map;

    bool is_for_first_piece; /* it passes over all but the piece that starts the text */
    bool sees_across_spaces; /* so a text cannot be rewritten a few words at a time */
    bool may_drop_start;
};

typedef struct step_list {
    text_step items[MOST_STEPS];
    size_t count;
} step_list;

/* A "type" of tokenizer.json, and how it adds its steps. */
typedef struct step_kind {
    const char *name;
    bool (*read)(arena *memory, const json_t *part, step_list *steps);
    text_step step; /* of a kind that has no fields, and so no reader */
} step_kind;

/* Each takes NULL for a tokenizer that lacks the part. Free the steps after a failure too. */
bool normalizer_read(arena *memory, const json_t *part, step_list *steps);
bool pre_tokenizer_read(arena *memory, const json_t *part, step_list *steps);
bool token_decoder_read(arena *memory, const json_t *part, step_list *steps);
void steps_free(step_list *steps);

/* For those readers. */
bool steps_add(arena *memory, step_list *steps, text_step step);
bool steps_add_kind(arena *memory, const json_t *part, step_list *steps, const step_kind *kind); /* or NULL */
bool steps_add_with_pattern(arena *memory, const json_t *part, step_list *steps, text_step step);
bool steps_add_each(arena *memory, const json_t *part, const char *key, step_list *steps,
                    bool (*read)(arena *, const json_t *, step_list *));
void step_replace(const text_step *self, text_span source, step_state *state);

/* Room for `length` more bytes at the end of the state's text; NULL if memory ran out. */
static inline char *step_room(step_state *state, size_t length)
{
    text *out = &state->out;
    size_t needed = out->length + length + 1;
    bool fits = needed <= out->capacity || arena_reserve(out->memory, &out->bytes, &out->capacity, needed, 1);
    return fits ? out->bytes + out->length : NULL;
}

/* Where a Metaspace puts its mark before a piece. NULL after an error. */
typedef struct prepend_scheme {
    const char *name;
    bool prepends, is_for_first_piece;
} prepend_scheme;
const prepend_scheme *prepend_scheme_read(arena *memory, const json_t *part);

/* A state for each step, in the arena. */
step_state *step_states_new(arena *memory, const step_list *steps);

/* Fails if a text of `original` bytes has grown as only a damaged tokenizer makes it. */
bool step_check_growth(arena *memory, size_t original, size_t grown);

/* Replaces the text by its normal form, which lasts until the states are used again. */
bool normalizer_apply(const step_list *steps, step_state *states, text_span *subject);

typedef struct word_receiver {
    bool (*take)(void *context, text_span word); /* false ends the work */
    void *context;
} word_receiver;

/* Hands over the words in order. False if the receiver ended the work, or after an error. */
bool pre_tokenizer_apply(const step_list *steps, step_state *states, text_span piece, bool is_first,
                         word_receiver receiver);

bool token_decoder_apply(const step_list *steps, arena *memory, span_list *tokens);

/* Takes out the spaces that decoding leaves before punctuation and in contractions. */
text_span clean_up_spaces(arena *memory, text_span source, bool contracts_do_not);

#endif
