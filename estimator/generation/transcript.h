/* A transcript: turns new tokens into text, watches for stop strings, and hands on what can no longer change.
 */
#ifndef ESTIMATOR_GENERATION_TRANSCRIPT_H
#define ESTIMATOR_GENERATION_TRANSCRIPT_H

#include "data/tokenizers/tokenizer.h"

#include <millrace/generate.h>

/* Start one with its first fields, and an arena for `whole`. */
typedef struct transcript {
    const tokenizer *tokenizer;
    const char *const *stops;
    size_t stop_count;
    mr_text_fn *on_text; /* may be NULL */
    void *user_data;

    text whole;     /* of all the tokens so far, up to any stop string */
    size_t settled; /* bytes of it that have been handed on */
    bool has_stop_string, is_interrupted;
} transcript;

/* Whether the token is a special one, which never shows in a transcript. */
bool token_is_hidden(const tokenizer *words, arena *memory, int32_t token);

/* `tokens` are all the new ones, and have one more than the last time. */
bool transcript_update(transcript *self, token_list tokens);

/* Hands on the rest, unless `on_text` has asked for no more; the text then ends with its last piece. */
bool transcript_finish(transcript *self);

#endif
