/* Turning new tokens into a stream of text.
 *
 * All of them are decoded each time, since a token's text may depend on its neighbours. That is little beside
 * running the model. */
#include "estimator/generation/transcript.h"

#include <stdio.h>
#include <string.h>

static const char replacement_character[] = "\xef\xbf\xbd";

/* Some tokenizers drop the spaces in these, so their beginnings may yet change. */
static const char *const contractions[] = {" n't", " 've", " 're", " ' "};

static void cut_text(transcript *self, size_t length)
{
    if (length < self->whole.length)
        self->whole.bytes[length] = '\0';
    self->whole.length = length;
}

static void cut_at_stop_string(transcript *self)
{
    size_t end = self->whole.length;
    const char *bytes = text_string(&self->whole);
    for (size_t i = 0; i < self->stop_count; i++) {
        const char *found = memmem(bytes + self->settled, self->whole.length - self->settled, self->stops[i],
                                   strlen(self->stops[i]));
        if (found && (size_t)(found - bytes) < end)
            end = (size_t)(found - bytes);
    }
    self->has_stop_string = end < self->whole.length;
    cut_text(self, end);
}

static bool begins_any(const char *const *strings, size_t count, const char *start, size_t length)
{
    for (size_t i = 0; i < count; i++)
        if (strnlen(strings[i], length) == length && memcmp(strings[i], start, length) == 0)
            return true;
    return false;
}

/* Where the text may still change: at a character that lacks bytes, or at what may become a stop string. */
static size_t settled_end(const transcript *self)
{
    const size_t size = strlen(replacement_character);
    const char *bytes = text_string(&self->whole);
    size_t end = self->whole.length;
    while (end >= self->settled + size && memcmp(bytes + end - size, replacement_character, size) == 0)
        end -= size;
    size_t place = self->settled;
    while (place < end && !begins_any(self->stops, self->stop_count, bytes + place, end - place) &&
           !begins_any(contractions, COUNT_OF(contractions), bytes + place, end - place))
        place++;
    return place;
}

/* A run of tokens such as <0xC3> is decoded as one, so a later byte can spoil characters that were whole. */
static bool ends_in_bytes(const transcript *self, token_list tokens)
{
    size_t count = tokens.count;
    while (count && token_is_hidden(self->tokenizer, self->whole.memory, tokens.items[count - 1]))
        count--;
    for (unsigned byte = 0; count && byte <= UINT8_MAX; byte++) {
        char name[sizeof "<0xFF>"];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        if (tokenizer_find(self->tokenizer, name) == tokens.items[count - 1])
            return true;
    }
    return false;
}

static bool hand_on(transcript *self, size_t end)
{
    size_t first = self->settled;
    self->settled = end;
    if (end == first || !self->on_text)
        return true;
    char following = self->whole.bytes[end];
    self->whole.bytes[end] = '\0';
    self->is_interrupted = !self->on_text(self->whole.bytes + first, end - first, self->user_data);
    self->whole.bytes[end] = following;
    return !self->whole.memory->error->code;
}

bool token_is_hidden(const tokenizer *words, arena *memory, int32_t token)
{
    text shown = {.memory = memory};
    text all = {.memory = memory};
    return tokenizer_decode(words, &token, 1, true, &shown) && !shown.length &&
           tokenizer_decode(words, &token, 1, false, &all) && all.length;
}

bool transcript_update(transcript *self, token_list tokens)
{
    cut_text(self, 0);
    if (!tokenizer_decode(self->tokenizer, tokens.items, tokens.count, true, &self->whole))
        return false;
    if (self->settled > self->whole.length)
        self->settled = self->whole.length;
    cut_at_stop_string(self);
    return self->has_stop_string || ends_in_bytes(self, tokens) || hand_on(self, settled_end(self));
}

bool transcript_finish(transcript *self)
{
    if (self->is_interrupted)
        cut_text(self, self->settled);
    return hand_on(self, self->whole.length);
}
